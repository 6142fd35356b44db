"""Prevents stranding with spare nodes: copies of those that the stranded work ran on, outside their domain."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from msgspec.structs import replace

from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.change import MAX_CHANGES, Change
from cluster.spec.instructions import client_config
from cluster.spec.node import Node
from cluster.spec.standing import counted
from cluster.spec.targets import NODE_TARGETS, resolver
from scheduler.core.budget import Budget, OverBudget, work_of
from scheduler.core.world import World
from scheduler.engine.ask import Ask
from scheduler.engine.fleet import Numbers, Row
from scheduler.engine.survey import Survey
from scheduler.engine.usage import amounts
from scheduler.explain.remedies.copies import copies_of
from scheduler.explain.wording import listed, quoted
from scheduler.studies.losses import Loss, domains_of, finished_loss, work_to_prove
from scheduler.studies.shapes.survival import Domain, Prevention
from scheduler.studies.start import after
from scheduler.studies.study import Progress
from scheduler.studies.survival import wording

_NEW_VALUES = ("new", "new-2", "new-3")
_OTHER_VALUES_TRIED, _MODELS_TRIED = 5, 20
_ROWS = [Row.CPU, Row.MEMORY, Row.DISK, Row.CORES, Row.ALLOCATIONS, Row.DEVICES]
_Group = tuple[JobKey, str]


@dataclass
class _Proof:
    nodes: list[Node] = field(default_factory=list)
    left: dict[str, int] = field(default_factory=dict)  # what is still stranded with them, for each domain tried


def more_nodes(world: World, by: str, domains: Sequence[Domain], progress: Progress) -> Iterator[Prevention]:
    hit = [domain for domain in domains if domain.stranded]
    if not hit:
        return
    proof = _Proof()
    with suppress(OverBudget):
        for proof in _proofs(world, by, hit, progress.budget(work_to_prove(hit[0].allocations))):
            progress.reach(len(proof.left) / len(hit))
    helped = [domain for domain in hit if proof.left.get(domain.value, domain.stranded) < domain.stranded]
    if proof.nodes and helped:
        yield Prevention(
            kind="nodes",
            text=_text(by, proof, helped) + wording.untried(by, len(hit) - len(proof.left)),
            change=Change(nodes=proof.nodes),
            domains=[domain.value for domain in helped],
            client_config=client_config([(None, node) for node in proof.nodes], [by.removeprefix("${attr.")[:-1]]),
        )


def _proofs(world: World, by: str, hit: Sequence[Domain], budget: Budget) -> Iterator[_Proof]:
    """Each is better than the last. Once nodes are added for one domain, all the others are tried anew."""
    proof, current = _Proof(), after(world, Change(), budget).world
    untried, hopeless = list(hit), set[str]()
    while untried:
        domain = untried.pop(0)
        loss = finished_loss(current, by, domain.value, budget)
        proof.left[domain.value] = loss.stranded
        yield proof
        while loss.stranded and domain.value not in hopeless:
            nodes = [*proof.nodes, *_spares_for(loss, by, domain.value, budget)]
            if len(proof.nodes) < len(nodes) <= MAX_CHANGES:
                grown = after(world, Change(nodes=nodes), budget).world
                if (lesser := finished_loss(grown, by, domain.value, budget)).stranded < loss.stranded:
                    proof, current, loss = _Proof(nodes, {domain.value: lesser.stranded}), grown, lesser
                    untried = [other for other in hit if other is not domain]
                    yield proof
                    continue
            hopeless.add(domain.value)


@dataclass
class _Spare:
    kind: int
    free: Numbers
    taken: Counter[_Group] = field(default_factory=Counter)


def _spares_for(loss: Loss, by: str, lost: str, budget: Budget) -> list[Node]:
    """A guess: the stranded allocations, largest first, packed into as few copies as it takes."""
    world = loss.simulation.world
    stranded = sorted(_stranded(loss), key=lambda old: (-old.allocated_resources.footprint.memory_mb, old.name))
    jobs = {job.key: job for job in world.jobs({old.job_key for old in stranded})}
    asks = {(key, group.name): Ask.of(job, group) for key, job in jobs.items() for group in job.task_groups}
    stranded = [old for old in stranded if (old.job_key, old.task_group) in asks]
    if not stranded:
        return []
    any_survey = Survey.of(world.snapshot, asks[stranded[0].job_key, stranded[0].task_group])
    models = _models(world, stranded)
    copies = {model.id: copies_of(model, any_survey) for model in models}
    kinds = [(model, value) for value in _values(world, by, lost) for model in models]
    probes = [
        replace(_set(next(copies_of(model, any_survey)), by, value), id=f"?{n}")
        for n, (model, value) in enumerate(kinds)
    ]
    snapshot = world.snapshot.with_nodes(probes)
    at = np.arange(len(world.snapshot.fleet), len(snapshot.fleet))
    room: dict[_Group, Numbers] = {}
    spares: list[_Spare] = []
    for old in stranded:
        group, needs = (old.job_key, old.task_group), np.array(amounts(old.allocated_resources.footprint))[_ROWS]
        if group not in room:
            budget.spend(work_of(snapshot, 0.2))
            survey = Survey.of(snapshot, replace(asks[group], index=old.index))
            room[group] = survey.room(at) * survey.fits[at]
        spare = next((s for s in spares if s.taken[group] < room[group][s.kind] and (s.free >= needs).all()), None)
        if spare is None and room[group].any():
            kind = int((room[group] > 0).argmax())
            spares.append(spare := _Spare(kind, _free_when_new(loss.simulation.before, kinds[kind][0])))
        if spare:
            spare.free, spare.taken[group] = spare.free - needs, spare.taken[group] + 1
    chosen = (kinds[spare.kind] for spare in spares)
    return [_set(new, by, value) for model, value in chosen for new in islice(copies[model.id], 1)]


def _stranded(loss: Loss) -> Iterator[Allocation]:
    changed = loss.simulation.world.changed_allocations()
    for job in loss.jobs:
        ran = {holding.id for holding in loss.simulation.before.snapshot.usage.of_job[job.key]} if job.stranded else ()
        displaced = (old for old in changed.get(job.key, ()) if old.id in ran and (old.unknown or not old.live))
        yield from islice((old for old in displaced if not old.next_allocation), job.stranded)


def _models(world: World, stranded: Sequence[Allocation]) -> list[Node]:
    """One of each kind of node that they ran on: first the kind that most did, so that like is replaced by like."""
    alike: dict[object, list[Node]] = {}
    for node in filter(None, (world.snapshot.fleet.node(old.node_id) for old in stranded)):
        kind = node.node_pool, node.node_class, node.datacenter, node.usable_cpu, node.usable_memory_mb
        alike.setdefault((*kind, *node.host_volumes), []).append(node)
    return [nodes[0] for nodes in sorted(alike.values(), key=len, reverse=True)[:_MODELS_TRIED]]


def _values(world: World, by: str, lost: str) -> list[str]:
    """For the spares, the best first. In a rack of their own they serve every other, but a datacenter is not made."""
    if "unique." in by:
        return [""]
    domains = domains_of(world, by)
    others = sorted(domains.keys() - {lost, *_NEW_VALUES}, key=lambda value: (len(domains[value]), value))
    others, new = others[:_OTHER_VALUES_TRIED], [value for value in _NEW_VALUES if value != lost]
    return [*others, *new] if by in NODE_TARGETS else [*new, *others]


def _set(node: Node, by: str, value: str) -> Node:
    scope, _, key = by[2:-1].partition(".")
    if not value:
        return node
    if scope == "node":
        return replace(node, **{NODE_TARGETS[by]: value})
    if scope == "meta":
        return replace(node, meta={**node.meta, key: value})
    return replace(node, attributes={**node.attributes, key: value})


def _free_when_new(world: World, model: Node) -> Numbers:
    system = {job.key for job in world.system_jobs()}
    free: Numbers = world.snapshot.fleet.capacity[:, world.snapshot.fleet.position[model.id]]
    for holding in world.holdings_on([model]):
        free = free - np.array(amounts(holding.footprint)) * (holding.job_key in system)
    return free[_ROWS]


def _text(by: str, proof: _Proof, helped: Sequence[Domain]) -> str:
    models = Counter(node.name.rpartition("-copy")[0] or node.name for node in proof.nodes)
    values = [] if "unique." in by else [quoted(resolver(by)(node)) for node in proof.nodes]
    some = listed(f"{counted(number, 'node')} like {name}" for name, number in models.most_common())
    sentences = [f"Add {some}" + f", with {by} set to {listed(values, joiner='or')}" * bool(values) + "."]
    if saved := [domain.name for domain in helped if not proof.left[domain.value]]:
        sentences.append(f"Then losing {listed(saved, joiner='or')} strands nothing.")
    if rest := [domain for domain in helped if proof.left[domain.value]]:
        left = counted(proof.left[rest[0].value], "allocation")
        sentences.append(f"Losing {rest[0].name} would still strand {left}, of {rest[0].stranded}.")
    if any(node.host_volumes for node in proof.nodes):
        sentences.append("Their host volumes would lack the lost nodes' data.")
    return " ".join(sentences)
