"""All nodes, as columns. A node is known by its position, which is the same in every column."""

from bisect import bisect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import compress, count
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from cluster.spec.node import Node
from cluster.spec.node_rules import port_ranges
from cluster.spec.targets import resolver

Mask = NDArray[np.bool_]
Numbers = NDArray[np.int64]
Positions = NDArray[np.intp]
V = TypeVar("V", bound=Hashable)
T = TypeVar("T")

UNLIMITED = 2**40
# Columns and results are keyed by what users write in jobs, so their number is bounded.
_COLUMNS_KEPT, _CELLS_CACHED = 256, 4_000_000


class Row(IntEnum):
    """The rows of a fleet's capacity, and of its usage."""

    CPU = 0
    MEMORY = 1
    DISK = 2
    CORES = 3
    ALLOCATIONS = 4
    PORTS = 5
    DEVICES = 6


@dataclass(frozen=True, slots=True)
class Column(Generic[V]):
    """One value for each node, stored as a code into the distinct values. Some of those may be no node's any more."""

    read: Callable[[Node], V]
    codes: Positions
    values: list[V]
    code_of: dict[V, int]

    def where(self, test: Callable[[V], object]) -> Mask:
        """Runs `test` once for each distinct value."""
        return np.array([bool(test(value)) for value in self.values], dtype=np.bool_)[self.codes]

    def counts(self, among: Mask | None = None) -> dict[V, int]:
        counts = np.bincount(self.codes if among is None else self.codes[among])
        return {self.values[code]: int(counts[code]) for code in np.flatnonzero(counts).tolist()}

    def patched(self, positions: Sequence[int], nodes: Iterable[Node], size: int) -> "Column[V]":
        read, values, code_of = list(map(self.read, nodes)), self.values, self.code_of
        if new := [value for value in dict.fromkeys(read) if value not in code_of]:
            values, code_of = values + new, code_of | dict(zip(new, count(len(values))))
        codes = _resized(self.codes, size)
        codes[positions] = [code_of[value] for value in read]
        return Column(self.read, codes, values, code_of)

    def shrunk(self, keep: Mask) -> "Column[V]":
        return Column(self.read, self.codes[keep], self.values, self.code_of)


def _resized(array: NDArray[Any], size: int) -> NDArray[Any]:
    """A copy, with zeros for added nodes."""
    grown = np.zeros((*array.shape[:-1], size), dtype=array.dtype)
    grown[..., : array.shape[-1]] = array
    return grown


def _capacity(node: Node) -> tuple[int, ...]:
    resources = node.node_resources
    low, high = resources.min_dynamic_port, resources.max_dynamic_port + 1
    # Ports that any one address reserves count too, so that every address has at least as many as are counted.
    by_address = (ports for address in resources.addresses for ports in port_ranges(address.reserved_ports))
    reserved = [*reserved_ports(node), *by_address]
    return (
        node.usable_cpu,
        node.usable_memory_mb,
        node.usable_disk_mb,
        len(node.usable_cores),
        node.node_max_allocs or UNLIMITED,
        high - low - sum(max(min(high, ports.stop) - max(low, ports.start), 0) for ports in reserved),
        sum(len(model.instances) for model in resources.devices),
    )


def reserved_ports(node: Node) -> tuple[range, ...]:
    return port_ranges(node.reserved_resources.networks.reserved_host_ports)


@dataclass(frozen=True, eq=False)
class Fleet:
    nodes: list[Node] = field(default_factory=list)
    position: dict[str, int] = field(default_factory=dict)
    ordinals: Numbers = field(default_factory=lambda: np.zeros(0, np.int64))  # stable; 0 for a node on paper only
    by_id: Positions = field(default_factory=lambda: np.zeros(0, np.intp))  # the order that breaks ties
    capacity: Numbers = field(default_factory=lambda: np.zeros((len(Row), 0), np.int64))
    _columns: dict[Hashable, Column[Any]] = field(default_factory=dict)
    _results: dict[Hashable, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.nodes)

    def node(self, id: str) -> Node | None:
        return self.nodes[self.position[id]] if id in self.position else None

    def that(self, name: str, test: Callable[[Node], bool]) -> Mapping[str, Node]:
        """The few nodes that pass a test, in order of ID. `name` must determine `test`."""

        def find() -> dict[str, Node]:
            found = self.in_id_order(self.column(("nodes that", name), test).where(bool))
            return {self.nodes[at].id: self.nodes[at] for at in found.tolist()}

        return self.once(("nodes that", name), find)

    @property
    def silent(self) -> Mapping[str, Node]:
        return self.that("are silent", lambda node: node.silent)

    def silent_among(self, ids: Iterable[str]) -> set[str]:
        """Those that are gone count too."""
        silent = self.silent
        return {id for id in ids if id in silent or id not in self.position}

    def in_id_order(self, nodes: Mask) -> Positions:
        return self.by_id.compress(nodes.take(self.by_id))

    def column(self, key: Hashable, read: Callable[[Node], V]) -> Column[V]:
        """Encoded on first use, then kept up to date as nodes change. `key` must determine `read`."""
        if (found := self._columns.get(key)) is None:
            if len(self._columns) >= self.most_cached:
                self._columns.clear()
                self._results.clear()  # some go by a column's codes
            empty = Column(read, np.zeros(0, np.intp), [], {})
            found = self._columns[key] = empty.patched(range(len(self)), self.nodes, len(self))
        return found

    def target(self, target: str) -> Column[str | None]:
        return self.column(target, resolver(target))

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Remembers a result that depends on the nodes alone, until one changes or it is long unused."""
        found: T | None = self._results.pop(key, None)
        if found is None:
            if len(self._results) >= self.most_cached:
                for old in list(self._results)[: self.most_cached // 2]:
                    self._results.pop(old, None)
            found = compute()
        self._results[key] = found
        return found

    def with_nodes(self, changed: Sequence[Node], ordinals: Sequence[int] | None = None) -> "Fleet":
        """With these nodes added or replaced."""
        if not changed:
            return self
        nodes, position = self.nodes.copy(), self.position.copy()
        positions = [position.setdefault(node.id, len(position)) for node in changed]
        nodes += [changed[0]] * (len(position) - len(nodes))
        for at, node in zip(positions, changed, strict=True):
            nodes[at] = node
        size = len(nodes)
        capacity, numbers = _resized(self.capacity, size), _resized(self.ordinals, size)
        capacity[:, positions] = np.array([_capacity(node) for node in changed]).T
        if ordinals is not None:
            numbers[positions] = ordinals
        columns = {key: column.patched(positions, changed, size) for key, column in self._newest_columns()}
        return Fleet(nodes, position, numbers, self._ordered(nodes), capacity, columns)

    def shrunk(self, keep: Mask) -> "Fleet":
        nodes = list(compress(self.nodes, keep))
        shifted = np.cumsum(keep, dtype=np.intp) - 1
        return Fleet(
            nodes,
            {node.id: at for at, node in enumerate(nodes)},
            self.ordinals[keep],
            shifted[self.in_id_order(keep)],
            self.capacity[:, keep],
            {key: column.shrunk(keep) for key, column in self._newest_columns()},
        )

    def _ordered(self, nodes: list[Node]) -> Positions:
        def id_at(at: int) -> str:
            return nodes[at].id

        added = sorted(range(len(self), len(nodes)), key=id_at)
        places = np.array([bisect(self.by_id, id_at(at), key=id_at) for at in added], dtype=np.intp)
        return np.insert(self.by_id, places, added)

    @property
    def most_cached(self) -> int:
        return max(_CELLS_CACHED // max(len(self), _COLUMNS_KEPT), _COLUMNS_KEPT)

    def _newest_columns(self) -> list[tuple[Hashable, Column[Any]]]:
        return list(self._columns.items())[-_COLUMNS_KEPT:]
