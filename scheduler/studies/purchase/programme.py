"""Buying as an integer programme, for HiGHS. It lets allocations be split, so no scheduler can do with less."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from scheduler.engine.ask import Ask
from scheduler.engine.fleet import UNLIMITED, Numbers, Row
from scheduler.studies.purchase.catalogue import Catalogue, Mix

ROWS = [Row.CPU, Row.MEMORY, Row.DISK, Row.CORES, Row.ALLOCATIONS, Row.DEVICES]
_PACKED = (0, 1)  # of those, the ones in which large allocations waste room
_MOST_VARIABLES = 4000
_COARSENESS = (1.02, 1.05, 1.1, 1.25, 1.5, 2, 4, 16)
_MOST_BRANCHES = 100
_OPTIONS = {
    "output_flag": False,
    "threads": 1,
    "mip_rel_gap": 0.001,
    "mip_max_nodes": _MOST_BRANCHES,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_allow_restart": False,
}


class Load(NamedTuple):
    """Allocations that ask the same. The places for them are the types, and then the case's groups of nodes."""

    number: int
    sizes: tuple[int, ...]  # by `ROWS`
    ports: frozenset[tuple[str, int]]
    each: Numbers  # how many fit on one node of a type, or in a whole group
    together: Numbers  # and on any number of nodes

    @classmethod
    def of(cls, ask: Ask, number: int, each: Numbers, together: Numbers) -> "Load":
        sizes = ask.cpu(0), ask.memory_mb, ask.disk_mb, ask.cores, 1, sum(request.count for request in ask.devices)
        fixed = (port for port, static in ask.ports() if static and not port.ignore_collision)
        return cls(number, sizes, frozenset((port.host_network, port.value) for port in fixed), each, together)


class Case(NamedTuple):
    """Loads that all need a place at once: as things are, or after one loss."""

    loads: list[Load]
    free: Sequence[Sequence[int]] = ()  # by `ROWS`, for each group of the nodes that the cluster has


class Solution(NamedTuple):
    mix: Mix | None
    bound: float  # no mix that has room costs less


class Programme:
    def __init__(self, catalogue: Catalogue, cases: Sequence[Case]) -> None:
        import highspy  # only a worker that runs this study pays for loading it

        self._catalogue, self._types = catalogue, len(catalogue.types)
        self._upper: list[float] = [math.inf] * self._types  # the first variables count nodes, the others allocations
        self._rows: list[tuple[float, float, dict[int, float]]] = []
        for case in cases:
            self._add(_coarsened(case, _MOST_VARIABLES // len(cases)))
        self._highs = highspy.Highs()  # type: ignore[no-untyped-call]
        for name, value in _OPTIONS.items():
            self._highs.setOptionValue(name, value)
        self._counts = np.arange(self._types, dtype=np.int32)
        self._pass_model()

    @property
    def work(self) -> float:
        """Of `has_room`; see Budget."""
        return 0.3 + len(self._upper) / 200

    def solve(self) -> Solution:
        """Of equally dear mixes it leans to the smaller, so that what is free is not bought without end."""
        prices, highs = self._catalogue.prices, self._highs
        unit = prices.max() or 1.0
        highs.changeColsBounds(self._types, self._counts, np.zeros(self._types), np.full(self._types, math.inf))
        highs.changeColsIntegrality(self._types, self._counts, np.ones(self._types, np.uint8))
        highs.changeColsCost(self._types, self._counts, prices / unit)
        highs.run()
        bound = highs.getInfo().mip_dual_bound * unit
        if not prices.all():
            highs.changeColsCost(self._types, self._counts, prices / unit + 1e-4)
            highs.run()
        found = highs.getSolution()
        mix = tuple(round(number) for number in found.col_value[: self._types]) if found.value_valid else None
        return Solution(mix, max(float(f"{bound:.9g}"), 0.0) if mix and math.isfinite(bound) else 0.0)

    def has_room(self, mix: Mix) -> bool:
        """False only where the mix can't work."""
        import highspy

        numbers = np.array(mix, np.float64)
        self._highs.changeColsIntegrality(self._types, self._counts, np.zeros(self._types, np.uint8))
        self._highs.changeColsBounds(self._types, self._counts, numbers, numbers)
        self._highs.run()
        return self._highs.getModelStatus() != highspy.HighsModelStatus.kInfeasible

    def _add(self, case: Case) -> None:
        held: dict[int, dict[int, Load]] = defaultdict(dict)  # by place and variable
        for load in case.loads:
            variables = []
            for place in np.flatnonzero(load.each).tolist():
                variable, is_type = len(self._upper), place < self._types
                self._upper.append(min(load.number, int((load.together if is_type else load.each)[place])))
                held[place][variable] = load
                variables.append(variable)
                if is_type:
                    self._at_most({variable: 1}, place, min(int(load.each[place]), load.number))
            self._rows.append((load.number, load.number, dict.fromkeys(variables, 1.0)))
        for place, loads in held.items():
            if place < self._types:
                self._limit_type(place, loads)
                continue
            for row, free in enumerate(case.free[place - self._types]):
                shares = {variable: load.sizes[row] / max(free, 1) for variable, load in loads.items()}
                self._rows += [(-math.inf, 1, shares)] if free < UNLIMITED // 2 else []

    def _limit_type(self, place: int, loads: dict[int, Load]) -> None:
        for row, free in enumerate(self._catalogue.free[ROWS, place].tolist()):
            sizes = {variable: load.sizes[row] for variable, load in loads.items() if load.sizes[row]}
            if sizes and 0 < free < UNLIMITED // 2:
                for shares in _shares(sizes, free, parts=4 * (row in _PACKED)):
                    self._at_most(shares, place, 1)
        users = defaultdict(list)
        for variable, load in loads.items():
            for port in sorted(load.ports):
                users[port].append(variable)
        addresses = {address.address for address in self._catalogue.types[place].offer.node.node_resources.addresses}
        for variables in users.values():
            self._at_most(dict.fromkeys(variables, 1), place, max(len(addresses), 1))

    def _at_most(self, weights: dict[int, float], place: int, on_each_node: float) -> None:
        self._rows.append((-math.inf, 0, {**weights, place: -on_each_node}))

    def _pass_model(self) -> None:
        self._highs.addVars(len(self._upper), np.zeros(len(self._upper)), np.array(self._upper, np.float64))
        if not self._rows:
            return
        lower, upper, terms = zip(*self._rows, strict=True)
        starts = np.cumsum([0, *map(len, terms)], dtype=np.int32)
        variables = np.array([variable for some in terms for variable in some], np.int32)
        weights = np.array([weight for some in terms for weight in some.values()], np.float64)
        self._highs.addRows(len(terms), np.array(lower), np.array(upper), len(weights), starts[:-1], variables, weights)


def _shares(sizes: dict[int, int], free: int, parts: int) -> Iterator[dict[int, float]]:
    """Ways to count allocations as shares of a node, such that those which fit together never count for more than 1.

    Past the plain one, these are Fekete and Schepers' dual feasible functions: over a third counts as a half.
    """
    yield {variable: size / free for variable, size in sizes.items()}
    for k in range(1, parts + 1):
        rounded = {
            variable: size * (k + 1) // free / k if size * (k + 1) % free else size / free
            for variable, size in sizes.items()
        }
        if any(share > sizes[variable] / free for variable, share in rounded.items()):
            yield {variable: share for variable, share in rounded.items() if share}


def _coarsened(case: Case, most_variables: int) -> Case:
    """Like loads become one. While there are too many, sizes are rounded down, so the bound stays true."""
    loads = _merged(case.loads)
    for ratio in _COARSENESS:
        if sum(np.count_nonzero(load.each) for load in loads) <= most_variables:
            break
        loads = _merged(case.loads, ratio)
    return case._replace(loads=loads)


def _merged(loads: Iterable[Load], ratio: float = 0) -> list[Load]:
    alike: dict[Hashable, list[Load]] = defaultdict(list)
    for load in loads:
        if ratio:
            rounded = tuple(size and int(math.log(size, ratio)) for size in load.sizes[: len(_PACKED)])
            alike[rounded, (load.each > 0).tobytes() if ratio < 2 else None].append(load)
        else:
            alike[load.sizes, load.ports, load.each.tobytes()].append(load)
    return [
        Load(
            sum(load.number for load in some),
            tuple(map(min, zip(*(load.sizes for load in some), strict=True))),
            frozenset.intersection(*(load.ports for load in some)),
            np.sum([np.minimum(load.each, load.number) for load in some], axis=0),
            np.sum([np.minimum(load.together, load.number) for load in some], axis=0),
        )
        for some in alike.values()
    ]
