"""What allocations hold: summed by node, and indexed by node, job and port."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Generic, TypeVar

import numpy as np

from cluster.spec.allocation import Footprint, Holding
from cluster.spec.base import JobKey
from cluster.spec.quota import Use
from scheduler.engine.fleet import Fleet, Mask, Numbers, Row

K = TypeVar("K", bound=Hashable)
_SHARDS = 128


@dataclass(frozen=True, slots=True, eq=False)
class Lookup(Generic[K]):
    """An immutable map from keys to holdings. It is sharded, so that a change copies a small part of it."""

    keys_of: Callable[[Holding], Iterable[K]]
    shards: Sequence[Mapping[K, tuple[Holding, ...]]] = ({},) * _SHARDS

    def __getitem__(self, key: K) -> tuple[Holding, ...]:
        return self.shards[hash(key) % _SHARDS].get(key, ())

    def items(self) -> Iterator[tuple[K, tuple[Holding, ...]]]:
        return chain.from_iterable(shard.items() for shard in self.shards)

    def changed(self, added: Sequence[Holding], removed: Sequence[Holding]) -> "Lookup[K]":
        gone = {holding.id for holding in removed}
        touched: dict[K, list[Holding]] = {key: [] for holding in removed for key in self.keys_of(holding)}
        for holding in added:
            for key in self.keys_of(holding):
                touched.setdefault(key, []).append(holding)
        if not touched:
            return self
        copies: dict[int, dict[K, tuple[Holding, ...]]] = {}
        for key, new in touched.items():
            number = hash(key) % _SHARDS
            if number not in copies:
                copies[number] = dict(self.shards[number])
            old = copies[number].pop(key, ())
            if holdings := (*([holding for holding in old if holding.id not in gone] if gone else old), *new):
                copies[number][key] = holdings
        shards = list(self.shards)
        for number, shard in copies.items():
            shards[number] = shard
        return Lookup(self.keys_of, shards)


_BY_NODE = Lookup(lambda holding: (holding.node_id,))
_BY_JOB = Lookup(lambda holding: (holding.job_key,))
_BY_PORT = Lookup(lambda holding: {port for _, port in holding.footprint.ports})
_STOPPING = Lookup(lambda holding: (holding.id,))


def amounts(footprint: Footprint) -> tuple[int, ...]:
    """In the order of `Row`."""
    held = footprint
    return held.cpu, held.memory_mb, held.disk_mb, len(held.cores), 1, len(held.ports), len(held.devices)


@dataclass(frozen=True, eq=False)
class Usage:
    used: Numbers = field(default_factory=lambda: np.zeros((len(Row), 0), np.int64))  # laid out as a fleet's capacity
    on_node: Lookup[str] = _BY_NODE
    of_job: Lookup[JobKey] = _BY_JOB
    on_port: Lookup[int] = _BY_PORT
    by_namespace: Mapping[str, Use] = field(default_factory=dict)
    priorities: Counter[int] = field(default_factory=Counter)
    stopping: Lookup[str] = _STOPPING  # by ID: those that were told to stop, and have not reported their end

    def find(self, node_id: str, id: str) -> Holding | None:
        for holding in self.on_node[node_id]:
            if holding.id == id:
                return holding
        return None

    def changed(self, fleet: Fleet, added: Sequence[Holding] = (), removed: Sequence[Holding] = ()) -> "Usage":
        """Each of `removed` must be held. A holding whose node is not in the fleet still counts for its quota."""
        if not added and not removed:
            return self
        used, by_namespace, priorities = self.used.copy(), dict(self.by_namespace), self.priorities.copy()
        for sign, holdings in ((1, added), (-1, removed)) if removed else ((1, added),):
            _add(used, fleet, holdings, sign)
            footprints: dict[str, list[Footprint]] = {}
            for holding in holdings:
                footprints.setdefault(holding.namespace, []).append(holding.footprint)
                priorities[holding.priority] += sign
            for namespace, some in footprints.items():
                by_namespace[namespace] = by_namespace.get(namespace, Use()).plus(some, sign)
        return Usage(
            used,
            self.on_node.changed(added, removed),
            self.of_job.changed(added, removed),
            self.on_port.changed(added, removed),
            by_namespace,
            +priorities,
            self.stopping.changed([new for new in added if new.stopping], [old for old in removed if old.stopping]),
        )

    def grown(self, fleet: Fleet) -> "Usage":
        """For a fleet that gained nodes. Their allocations may have been seen first."""
        known = self.used.shape[1]
        used = np.zeros_like(fleet.capacity)
        used[:, :known] = self.used
        _add(used, fleet, [holding for node in fleet.nodes[known:] for holding in self.on_node[node.id]], 1)
        return replace(self, used=used)

    def shrunk(self, keep: Mask) -> "Usage":
        return replace(self, used=self.used[:, keep])


def _add(used: Numbers, fleet: Fleet, holdings: Sequence[Holding], sign: int) -> None:
    placed = [holding for holding in holdings if holding.node_id in fleet.position]
    if len(placed) == 1:  # as in each step of a drain, where `add.at` takes several times as long
        used[:, fleet.position[placed[0].node_id]] += [sign * amount for amount in amounts(placed[0].footprint)]
    elif placed:
        positions = [fleet.position[holding.node_id] for holding in placed]
        np.add.at(used.T, positions, sign * np.array([amounts(holding.footprint) for holding in placed]))
