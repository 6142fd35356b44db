"""What can be bought: each offer in the domains where it may stand, and the nodes that a mix of them comes to."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace as with_fields
from itertools import count, cycle, islice
from random import Random
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from cluster.spec.allocation import Holding
from cluster.spec.node import Node
from cluster.spec.node_rules import MAX_TEXT
from cluster.spec.scopes import PreemptionConfig
from cluster.spec.targets import resolver
from scheduler.core.world import World
from scheduler.engine.fleet import Mask, Numbers, Positions
from scheduler.engine.moment import Moment
from scheduler.engine.placer import Placer
from scheduler.engine.reconcile.changes import Changes
from scheduler.engine.snapshot import Snapshot
from scheduler.studies.losses import domains_of
from scheduler.studies.shapes.purchase import Offer

Mix = tuple[int, ...]  # how many nodes of each type
_DATACENTER = "${node.datacenter}"
_FEW_DOMAINS, _MOST_TYPES = 6, 60
_FIRST_SAMPLE = 99_998  # the number in its name, which no bought node has


class NodeType(NamedTuple):
    offer: Offer
    domains: tuple[str, ...] = ()  # its nodes go to these in turn; none, if they stay where the offer says


def types_of(world: World, offers: Sequence[Offer], by: str) -> list[NodeType]:
    """An offer that names no domain may stand in any. So may offers that all name the same one of the cluster's,
    since nodes there could never make up for its loss.
    """
    if "unique." in by or not (by == _DATACENTER or by.startswith(("${meta.", "${attr."))):
        return [NodeType(offer) for offer in offers]
    domains, named = domains_of(world, by), [resolver(by)(offer.node) for offer in offers]
    all_in_one = len(set(named)) == 1 and named[0] in domains
    smallest_first = tuple(sorted(domains, key=lambda value: sum(node.usable_memory_mb for node in domains[value])))
    few = 0 < len(domains) <= _FEW_DOMAINS and len(offers) * len(domains) <= _MOST_TYPES
    anywhere = [(value,) for value in smallest_first] if few else [smallest_first]
    return [
        NodeType(offer, where)
        for offer, own in zip(offers, named, strict=True)
        for where in (anywhere if all_in_one or not own else [()])
    ]


class Catalogue:
    """Two samples of each type, with their system jobs running, stand for all that might be bought of it."""

    def __init__(self, world: World, types: Sequence[NodeType], by: str) -> None:
        self.types, self.by = types, by
        self.prices = np.array([type.offer.price for type in types], np.float64)
        self._fleet = world.snapshot.fleet
        self.samples = [
            self._node(type, f"{_stem(type)}-{number}", f"sample {position}", domain)
            for position, type in enumerate(types)
            for number, domain in zip((_FIRST_SAMPLE, _FIRST_SAMPLE + 1), cycle(type.domains or [""]))
        ]
        self._system, self.too_small = self._run_system_jobs(world)
        alone = Snapshot().with_nodes(self.samples).with_holdings(self._system)
        self.free: Numbers = (alone.fleet.capacity - alone.usage.used)[:, ::2]  # by row and type

    def _run_system_jobs(self, world: World) -> tuple[list[Holding], dict[int, str]]:
        """Also gives the types that have no room for one of them, with its ID."""
        snapshot = world.snapshot.with_nodes(self.samples).narrowed([node.id for node in self.samples])
        calm = replace(snapshot.config, preemption_config=PreemptionConfig())
        placer = Placer(with_fields(snapshot, config=calm, quotas={}), Moment(world.now, Random(0)), detailed=False)
        too_small: dict[int, str] = {}
        for job in sorted(world.system_jobs(), key=lambda job: (-job.priority, job.key)):
            for group in job.task_groups:
                if failure := group.count and placer.cover(job, group, Changes()):
                    too_small = dict.fromkeys(np.flatnonzero(failure.survey.feasible[::2]).tolist(), job.id) | too_small
        return [placement.holding for placement in placer.placements], too_small

    def beside(self, snapshot: Snapshot) -> Snapshot:
        """With the samples, which come last."""
        return snapshot.with_nodes(self.samples).with_holdings(self._system)

    def positions(self, snapshot: Snapshot) -> Positions:
        """Of each type's first sample, in a snapshot from `beside`. The second is next to it."""
        return np.arange(len(snapshot.fleet) - len(self.samples), len(snapshot.fleet), 2)

    def domain_of(self, position: int) -> str:
        """Empty unless all nodes of the type lie in one."""
        first, second = (resolver(self.by)(node) for node in self.samples[2 * position : 2 * position + 2])
        return first if first and first == second else ""

    def outside(self, domain: str) -> Mask:
        """The types that can make up for its loss."""
        return np.array([not domain or self.domain_of(position) != domain for position in range(len(self.types))])

    def price(self, mix: Mix) -> float:
        return float(f"{self.prices @ mix:.12g}")

    def nodes(self, mix: Mix, draw: int = 0) -> list[list[Node]]:
        """By type. Ties between nodes go by their IDs, and each `draw` gives other IDs."""
        taken = {node.name for node in self._fleet.nodes}
        turns: dict[tuple[str, ...], Iterator[str]] = {}
        made = []
        for type, number in zip(self.types, mix, strict=True):
            stem, domains = _stem(type), turns.setdefault(type.domains, cycle(type.domains or [""]))
            names = list(islice((name for n in count(1) if (name := f"{stem}-{n}") not in taken), number))
            taken.update(names)
            made.append([self._node(type, name, f"draw {draw}", next(domains)) for name in names])
        return made

    def _node(self, type: NodeType, name: str, salt: str, domain: str) -> Node:
        ids = (str(uuid.uuid5(uuid.NAMESPACE_OID, f"{name} {salt} {number}")) for number in count())
        node = _fresh(type.offer.node, next(id for id in ids if id not in self._fleet.position), name)
        if self.by.startswith(("${meta.", "${attr.")) and "unique." in self.by:
            return _in_domain(node, self.by, name)
        return _in_domain(node, self.by, domain) if domain else node


def _stem(type: NodeType) -> str:
    return "-".join([type.offer.node.name, *(type.domains if len(type.domains) == 1 else ())])[: MAX_TEXT - 10]


def _fresh(model: Node, id: str, name: str) -> Node:
    """It takes work, and has nothing that was made on its model since that was set up."""
    return replace(
        model,
        id=id,
        name=name,
        status="ready",
        scheduling_eligibility="eligible",
        drain=False,
        drain_strategy=None,
        last_drain=None,
        http_addr="",
        attributes={**model.attributes, "unique.hostname": name},
        host_volumes={source: volume for source, volume in model.host_volumes.items() if not volume.id},
        csi_controller_plugins={},
        create_index=0,
        modify_index=0,
    )


def _in_domain(node: Node, by: str, value: str) -> Node:
    own = resolver(by)(node)
    if own and own != value and "unique." not in by:  # what it could attach from there is not known
        node = replace(node, csi_node_plugins={id: it for id, it in node.csi_node_plugins.items() if not it.zone})
    if by == _DATACENTER:
        return replace(node, datacenter=value)
    scope, _, key = by[2:-1].partition(".")
    if scope == "meta":
        return replace(node, meta={**node.meta, key: value})
    return replace(node, attributes={**node.attributes, key: value})
