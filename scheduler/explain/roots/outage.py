"""Nodes that went down or were drained. They are blamed only for jobs that still lack what they lost there."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from cluster.spec.allocation import Allocation
from cluster.spec.base import MINUTE, SECOND
from cluster.spec.change import Change
from cluster.spec.node import Node
from cluster.spec.targets import resolver
from cluster.spec.times import unix_ns
from scheduler.engine.fleet import Fleet
from scheduler.explain.checks.availability import eligible
from scheduler.explain.roots.base import DOWN, DRAINED, Root, Undoing
from scheduler.explain.wording import listed, quoted

_TOGETHER = 5 * MINUTE  # nodes that went this soon after one another went for one reason
_MOST_VALUES = 3
_PLACES = ("rack", "zone", "row", "room", "region", "site")  # in the key of a node's meta or attribute
_OWN = {"${node.datacenter}": "in datacenter", "${node.pool}": "in pool", "${node.class}": "of class"}


class _Trait(NamedTuple):
    target: str
    values: list[str]
    gone: list[Node]
    among: int  # all nodes that have it


def outages(fleet: Fleet, vacancies: Sequence[Allocation]) -> list[Root]:
    """`vacancies` are stopped, and nothing has taken their place. The outage that blocks the most comes first."""
    lost, moved = list[Allocation](), list[Allocation]()
    for allocation in vacancies:
        node = fleet.node(allocation.node_id)
        if node and allocation.client_status == "lost" and node.status == "down":
            lost.append(allocation)
        elif node and allocation.desired_transition.migrate and node.scheduling_eligibility != "eligible":
            moved.append(allocation)
    roots = [_outage(fleet, cause, found) for cause, found in ((DOWN, lost), (DRAINED, moved)) if found]
    return sorted(roots, key=lambda root: -len(root.jobs))


def _outage(fleet: Fleet, cause: str, vacancies: Sequence[Allocation]) -> Root:
    ids, since = (
        {alloc.node_id for alloc in vacancies},
        min(allocation.modify_time for allocation in vacancies),
    )
    hosts = [node for id in ids if (node := fleet.node(id))]
    times = [time for node in hosts if (time := _gone_at(node, cause))]
    first, last = min(times, default=since), max(times, default=since)
    others = (node for node in fleet.nodes if node.id not in ids)
    alike = [node for node in others if first - _TOGETHER <= _gone_at(node, cause) <= last + _TOGETHER]
    trait = max(_traits(fleet, hosts, alike), key=_aptness, default=None)
    nodes = sorted(trait.gone if trait else hosts, key=lambda node: node.name)
    names, several = _named(nodes, trait), len(nodes) > 1
    if cause == DOWN:
        happened, text = "went down", f"Bring {names} back up"
        back = [replace(node, status="ready", status_description="") for node in nodes]
    else:
        draining, is_down = any(node.drain_strategy for node in nodes), any(node.status == "down" for node in nodes)
        happened = f"{'are' if several else 'is'} draining" if draining else f"{'were' if several else 'was'} drained"
        text = f"Cancel the drain of {names}" if draining and not is_down else f"Put {names} back to work"
        back = [replace(eligible(node), status="ready") if node.status == "down" else eligible(node) for node in nodes]
    jobs = {allocation.job_key for allocation in vacancies}
    return Root(
        cause, f"{names[0].upper()}{names[1:]} {happened}", first, jobs, [Undoing(text, Change(nodes=back))], nodes
    )


def _gone_at(node: Node, cause: str) -> int:
    """0 if it did not go that way, or the time is not known."""
    if cause == DOWN:
        return node.status_updated_at * SECOND if node.status == "down" else 0
    if node.drain_strategy:
        return unix_ns(node.drain_strategy.started_at)
    return 0


def _traits(fleet: Fleet, hosts: Sequence[Node], alike: Sequence[Node]) -> Iterator[_Trait]:
    """What sets the hosts apart. Nodes that went with them count if they have it too."""
    meta = [f"${{meta.{key}}}" for key in sorted(hosts[0].meta)]
    attributes = [f"${{attr.{key}}}" for key in sorted(hosts[0].attributes) if _is_place(key)]
    for target in (*_OWN, *meta, *attributes):
        read = resolver(target)
        values = set(map(read, hosts))
        if len(values) > _MOST_VALUES or not all(values):
            continue
        gone = [*hosts, *(node for node in alike if read(node) in values)]
        among = sum(read(node) in values for node in fleet.nodes)
        sets_apart = among < len(fleet) and len(gone) > len(values)
        if sets_apart and (2 * len(gone) > among or (len(values) == 1 and len(hosts) > 1 and 2 * among <= len(fleet))):
            yield _Trait(target, sorted(filter(None, values)), gone, among)


def _is_place(key: str) -> bool:
    return any(place in key.lower() for place in _PLACES)


def _aptness(trait: _Trait) -> tuple[float, int, int, bool]:
    return len(trait.gone) / trait.among, -len(trait.values), len(trait.gone), _is_place(trait.target)


def _named(nodes: Sequence[Node], trait: _Trait | None) -> str:
    if trait is None:
        return f"{'nodes' if len(nodes) > 1 else 'node'} {listed(node.name for node in nodes)}"
    key = trait.target.partition(".")[2].removesuffix("}")
    link = _OWN.get(trait.target) or (f"in {key.rpartition('.')[2]}" if _is_place(key) else f"with {key}")
    some = f"the {len(nodes)}" if len(nodes) == trait.among else f"{len(nodes)} of the {trait.among}"
    return f"{some} nodes {link} {listed(map(quoted, trait.values))}"
