"""How many nodes the work can do without, by sums alone. A wave that exceeds the slack fails; one within it may."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from cluster.spec.node import Node
from scheduler.core.world import World
from scheduler.engine.ask import Ask
from scheduler.engine.checks import OF_NODES_ALONE, devices, distinct, networks
from scheduler.engine.fleet import Mask, Numbers, Row
from scheduler.engine.scores import Floats
from scheduler.engine.snapshot import Snapshot
from scheduler.engine.usage import amounts

_CHECKS = (*OF_NODES_ALONE, devices.installed, networks.modes, networks.host_networks)
_ROWS = [Row.CPU, Row.MEMORY, Row.DISK, Row.CORES, Row.DEVICES, Row.ALLOCATIONS]
_RANGES_WEIGHED, _SIZES_WEIGHED = 64, 8
_FULL = 1 + 1e-9
_Size = tuple[int, ...]


@dataclass
class _Range:
    """The nodes that suit some groups, and what those groups run there."""

    nodes: Mask
    sizes: Counter[_Size] = field(default_factory=Counter)
    apart: int = 0  # the most allocations that each need a node of their own


class Slack:
    """Each row is something that can run out. For each node it holds the share of what is spare that goes with it."""

    def __init__(self, world: World) -> None:
        ranges, usable = _demand(world)
        self._position = world.snapshot.fleet.position
        self._pinned = {int(span.nodes.argmax()) for span in ranges if span.nodes.sum() == 1}
        rows = [np.minimum(has / max(has.sum() - needed, 1e-9), 2) for has, needed in _limits(ranges, usable)]
        binding = [row for row in rows if row.sum() > _FULL]
        self._shares = np.unique(np.array([np.zeros(len(self._position)), *binding]), axis=0).T

    def is_needed(self, node: Node) -> bool:
        """The work does not seem to fit without it."""
        at = self._position[node.id]
        return at in self._pinned or bool(self._shares[at].max() > _FULL)

    def allows(self, nodes: Sequence[Node]) -> bool:
        return bool(self._of(nodes).sum(axis=0).max() <= _FULL)

    def fewest_waves(self, nodes: Sequence[Node]) -> int:
        return max(math.ceil(self._of(nodes).sum(axis=0).max() / _FULL), 1) if nodes else 0

    def heaviest_first(self, nodes: Sequence[Node]) -> list[Node]:
        return [nodes[at] for at in np.argsort(-self._of(nodes).max(axis=1), kind="stable").tolist()]

    def divided(self, nodes: Sequence[Node]) -> list[list[Node]]:
        """Into few waves, and evenly if that takes no more. Of like nodes, those that come first go first."""
        nodes = self.heaviest_first(nodes)
        shares, fewest = self._of(nodes), self.fewest_waves(nodes)
        numbers = _packed(shares, fewest, evenly=True)
        if max(numbers) >= fewest:
            tight = _packed(shares, fewest, evenly=False)
            numbers = min(_packed(shares, max(tight) + 1, evenly=True), tight, numbers, key=max)
        alike: dict[bytes, list[int]] = {}
        for at, share in enumerate(shares):
            alike.setdefault(share.tobytes(), []).append(at)
        waves: dict[int, list[Node]] = {}
        for some in alike.values():
            for at, number in zip(some, sorted(numbers[at] for at in some), strict=True):
                waves.setdefault(number, []).append(nodes[at])
        return [waves[number] for number in sorted(waves)]

    def _of(self, nodes: Sequence[Node]) -> Floats:
        shares: Floats = np.minimum(self._shares[[self._position[node.id] for node in nodes]], 1)
        return shares


def _packed(shares: Floats, waves: int, *, evenly: bool) -> list[int]:
    """Each node's wave: the one that it burdens least, or else the first with room. A new one only if none has."""
    loads, sizes, numbers = np.zeros((waves, shares.shape[1])), np.zeros(waves), []
    for share in shares:
        burden = (loads + share)[:, share > 0].max(axis=1, initial=0)
        number = int((burden + 1e-12 * sizes).argmin() if evenly else (burden <= _FULL).argmax())
        if burden[number] > _FULL:
            loads, sizes, number = np.vstack([loads, np.zeros_like(share)]), np.append(sizes, 0), len(sizes)
        loads[number] += share
        sizes[number] += 1
        numbers.append(number)
    return numbers


def _demand(world: World) -> tuple[list[_Range], Numbers]:
    """With what each node has beside the jobs on every node, which go with it."""
    snapshot, position = world.snapshot, world.snapshot.fleet.position
    usable, ranges = snapshot.fleet.capacity.copy(), dict[bytes, _Range]()
    for job in sorted(world.jobs([key for key, _ in snapshot.usage.of_job.items()]), key=lambda job: job.key):
        held = [
            holding
            for holding in snapshot.usage.of_job[job.key]
            if not holding.stopping and holding.node_id in position
        ]
        for holding in held if job.type == "system" else ():
            usable[:, position[holding.node_id]] -= amounts(holding.footprint)
        for group in job.task_groups if not job.on_every_node else ():
            ask = Ask.of(job, group)
            nodes = _suiting(snapshot, ask)
            own = [holding for holding in held if holding.group == group.name and nodes[position[holding.node_id]]]
            if own:
                found = ranges.setdefault(nodes.tobytes(), _Range(nodes))
                found.sizes.update(tuple(amounts(holding.footprint)[row] for row in _ROWS) for holding in own)
                if any(distinct.hosts(snapshot, ask)):
                    found.apart = max(found.apart, len({holding.node_id for holding in own}))
    return list(ranges.values()), np.maximum(usable[_ROWS], 0)


def _suiting(snapshot: Snapshot, ask: Ask) -> Mask:
    ask = replace(ask, volumes=[volume for volume in ask.volumes if not volume.per_alloc])
    suited = np.ones(len(snapshot.fleet), np.bool_)
    for check in _CHECKS:
        for finding in check(snapshot, ask):
            suited &= finding.passed
    return suited


def _limits(ranges: Sequence[_Range], usable: Numbers) -> Iterator[tuple[Numbers, float]]:
    """What each node has of something, and how much of it the work needs."""
    if not ranges:
        return
    masks = np.array([span.nodes for span in ranges])
    busiest = sorted(ranges, key=lambda span: -span.sizes.total())[:_RANGES_WEIGHED]
    yield from (
        (span.nodes.astype(np.int64), span.apart)
        for span in sorted(ranges, key=lambda span: -span.apart)[:_RANGES_WEIGHED]
    )
    for nodes in (masks.any(axis=0), *(span.nodes for span in busiest)):
        within = Counter[_Size]()
        for at in np.flatnonzero(~(masks & ~nodes).any(axis=1)).tolist():
            within.update(ranges[at].sizes)
        sizes, counts = np.array(list(within)).T, np.array(list(within.values()), np.float64)
        yield from zip(usable * nodes, (sizes @ counts).tolist(), strict=True)
        # Room comes in whole allocations. A larger one takes the place of several.
        common = [size for size, _ in within.most_common(_SIZES_WEIGHED)]
        for size in dict.fromkeys([*common, max(within), max(within, key=lambda size: size[1])]):
            yield _times(usable, size) * nodes, float(_times(sizes, size) @ counts)


def _times(has: Numbers, size: _Size) -> Numbers:
    """How often it goes into each column."""
    times: Numbers = np.min([has[row] // amount for row, amount in enumerate(size) if amount], axis=0)
    return times
