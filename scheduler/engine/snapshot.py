"""The cluster at one index, as far as placing depends on it. Every change gives a new one and shares the rest."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cluster.spec.allocation import Holding
from cluster.spec.node import Node
from cluster.spec.quota import Quota, Use
from cluster.spec.scopes import Namespace, NodePool, SchedulerConfig
from scheduler.engine.fleet import Fleet, Numbers, Positions, Row
from scheduler.engine.storage import Storage
from scheduler.engine.usage import Usage


@dataclass(frozen=True, eq=False)
class Snapshot:
    epoch: str = ""
    index: int = 0
    fleet: Fleet = field(default_factory=Fleet)
    usage: Usage = field(default_factory=Usage)
    namespaces: Mapping[str, Namespace] = field(default_factory=dict)
    pools: Mapping[str, NodePool] = field(default_factory=dict)
    quotas: Mapping[str, Quota] = field(default_factory=dict)
    config: SchedulerConfig = field(default_factory=SchedulerConfig)
    wait_for_reports: bool = False
    storage: Storage = field(default_factory=Storage)

    def free(self, row: Row) -> Numbers:
        free: Numbers = self.fleet.capacity[row] - self.usage.used[row]
        return free

    @cached_property
    def most_free(self) -> list[int]:
        """Of cpu, memory and disk, the most that any node has free."""
        return self.most_free_among(slice(None))

    def most_free_among(self, at: Positions | slice) -> list[int]:
        rows = slice(Row.DISK + 1)
        most: list[int] = (self.fleet.capacity[rows, at] - self.usage.used[rows, at]).max(axis=1, initial=0).tolist()
        return most

    def holdings_at(self, position: int) -> tuple[Holding, ...]:
        return self.usage.on_node[self.fleet.nodes[position].id]

    def quota_of(self, namespace: str) -> Quota | None:
        return self.quotas.get(self.namespaces[namespace].quota) if namespace in self.namespaces else None

    def namespaces_under(self, quota: str) -> list[str]:
        return [namespace.name for namespace in self.namespaces.values() if namespace.quota == quota]

    def use_of(self, quota: str) -> Use:
        return sum((self.usage.by_namespace.get(name, Use()) for name in self.namespaces_under(quota)), Use())

    def with_holdings(self, added: Sequence[Holding] = (), removed: Sequence[Holding] = ()) -> "Snapshot":
        return replace(self, usage=self.usage.changed(self.fleet, added, removed)) if added or removed else self

    def with_stored(self, added: Sequence[Holding] = (), removed: Sequence[Holding] = ()) -> "Snapshot":
        """For holdings that a write has changed, and not merely a plan: their volumes follow."""
        if not added and not removed:
            return self
        usage = self.usage.changed(self.fleet, added, removed)
        return replace(self, usage=usage, storage=self.storage.changed(added, removed))

    def with_nodes(self, nodes: Sequence[Node], ordinals: Sequence[int] | None = None) -> "Snapshot":
        fleet = self.fleet.with_nodes(nodes, ordinals)
        return replace(self, fleet=fleet, usage=self.usage.grown(fleet)) if nodes else self

    def narrowed(self, ids: Collection[str]) -> "Snapshot":
        """These nodes alone, with what they hold. Quotas keep their whole use."""
        fleet = Fleet().with_nodes([node for id in ids if (node := self.fleet.node(id))])
        holdings = [holding for node in fleet.nodes for holding in self.usage.on_node[node.id]]
        usage = Usage().grown(fleet).changed(fleet, holdings)
        return replace(self, fleet=fleet, usage=replace(usage, by_namespace=self.usage.by_namespace))

    def without_nodes(self, ids: Collection[str]) -> "Snapshot":
        gone = [self.fleet.position[id] for id in ids if id in self.fleet.position]
        if not gone:
            return self
        keep = np.ones(len(self.fleet), np.bool_)
        keep[gone] = False
        return replace(self, fleet=self.fleet.shrunk(keep), usage=self.usage.shrunk(keep))
