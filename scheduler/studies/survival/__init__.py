"""Loses each domain in turn, in a dry run, and then seeks what would prevent the harm."""

import math
from collections.abc import Sequence
from typing import get_args

from msgspec.structs import replace

from cluster.spec.base import Document
from cluster.spec.errors import Invalid
from cluster.spec.node import Node
from cluster.spec.standing import counted
from scheduler.core.world import World
from scheduler.explain.answers import NamedJob
from scheduler.explain.stalls.base import why_unplaced
from scheduler.studies.losses import WORK_OF_A_LOSS, Loss, domains_of, loss_of, require_domains, try_loss
from scheduler.studies.sampling import short_of_room
from scheduler.studies.shapes.base import EACH_NODE
from scheduler.studies.shapes.survival import MAX_DOMAINS, Domain, Fate, Survival, SurvivalQuestion
from scheduler.studies.start import at_rest
from scheduler.studies.study import Part, Progress, Study
from scheduler.studies.survival import wording
from scheduler.studies.survival.spares import more_nodes
from scheduler.studies.survival.spreading import more_spread

_MOST_PARTS = 16
_LEAST_IN_A_PART = 500  # allocations; a part has to read its world first
_JOBS_SHOWN, _REASONS_GIVEN = 20, 3
_FATES = get_args(Fate)


class Found(Document, frozen=True):
    domains: list[Domain]


def split(world: World, question: SurvivalQuestion) -> list[Part]:
    values = list(require_domains(world, question.by))
    if len(values) > MAX_DOMAINS:
        raise Invalid(f"{question.by} has {len(values)} values, and a study may try {MAX_DOMAINS}: choose a wider one")
    work = len(values) + world.snapshot.usage.priorities.total()
    parts = min(len(values), _MOST_PARTS, math.ceil(work / _LEAST_IN_A_PART))
    return [values[first::parts] for first in range(parts)]


def run(world: World, question: SurvivalQuestion, part: Part, progress: Progress) -> Found:
    world, by = at_rest(world, progress).world, question.by
    nodes, domains = domains_of(world, by), list[Domain]()
    for value in filter(nodes.__contains__, part):
        domains.append(_judged(try_loss(world, by, value, progress.budget(WORK_OF_A_LOSS)), by, value, nodes[value]))
        progress.reach(len(domains) / len(part))
    return Found(domains)


def _judged(loss: Loss, by: str, value: str, nodes: list[Node]) -> Domain:
    before, after, fate = loss.simulation.before, loss.simulation.world, _fate(loss)
    name = nodes[0].name if by == EACH_NODE else value
    stranded = [job for job in loss.jobs if job.stranded] if loss.simulation.at_rest else []
    return Domain(
        value=value,
        name=name,
        fate=fate,
        summary=wording.of_loss(name, loss),
        nodes=len(nodes),
        allocations=sum(not holding.stopping for holding in before.holdings_on(nodes)),
        stranded=sum(job.stranded for job in stranded),
        moved=sum(job.moved for job in loss.jobs),
        interrupted=[NamedJob(id, namespace) for namespace, id in sorted(loss.simulation.uptime.interrupted)],
        jobs=[
            replace(job, reason=why_unplaced(after, job.key)) if position < _REASONS_GIVEN else job
            for position, job in enumerate(stranded[:_JOBS_SHOWN])
        ],
        change=loss_of(by, value),
        short_of_room=short_of_room(after, loss.jobs)[:_JOBS_SHOWN],
    )


def _fate(loss: Loss) -> Fate:
    if not loss.simulation.at_rest:
        return "unknown"
    if loss.stranded:
        return "stranded"
    return "dark" if loss.dark else "restarts" if loss.simulation.uptime.interrupted else "fine"


def join(world: World, question: SurvivalQuestion, found: Sequence[Found], progress: Progress) -> Survival:
    by, start = question.by, at_rest(world, progress)
    domains = sorted(
        (domain for some in found for domain in some.domains),
        key=lambda domain: (_FATES.index(domain.fate), -domain.stranded, -len(domain.interrupted), domain.name),
    )
    preventions = [
        *more_nodes(world, by, domains, progress.between(0, 0.5)),
        *more_spread(world, by, domains, progress.between(0.5, 1)),
    ]
    within = {node.id for nodes in domains_of(world, by).values() for node in nodes}
    without = [node for node in world.all_nodes() if node.status != "down" and node.id not in within]
    waiting = {entry.key for entry in start.world.queue.blocked.values()}
    summary = wording.of_all(by, domains)
    if waiting:
        summary += f" {counted(len(waiting), 'job')} {'waits' if len(waiting) == 1 else 'wait'} to be placed already."
    return Survival(
        summary=summary,
        notes=[*wording.notes(by, domains, preventions, without, world.source.is_mirror), *start.notes],
        by=by,
        survives=all(domain.fate in ("fine", "restarts") for domain in domains),
        domains=domains,
        preventions=preventions,
        nodes_without=len(without),
    )


SURVIVAL = Study(split, run, Found, join)
