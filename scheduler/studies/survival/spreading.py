"""Keeps a service from going dark: a spread over the domains, and half of its allocations moved."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.change import Change
from cluster.spec.errors import Refusal
from cluster.spec.hcl.writing import written
from cluster.spec.instructions import stop_command
from cluster.spec.job import Job, Spread
from cluster.spec.patches.edits import Hunk, as_hcl, edits_between
from cluster.spec.standing import counted
from cluster.spec.targets import resolver
from scheduler.core.budget import Budget, OverBudget
from scheduler.core.world import World
from scheduler.explain.previews import Baseline
from scheduler.explain.remedies.offers import can_be_submitted
from scheduler.explain.wording import listed
from scheduler.studies.losses import finished_loss, work_to_prove
from scheduler.studies.shapes.survival import Domain, Prevention
from scheduler.studies.start import after, why_unsettled
from scheduler.studies.study import Progress
from scheduler.studies.survival import wording

_MOST_JOBS = 50


class _Fix(NamedTuple):
    job: Job
    edited: Job  # the same, if it has the spread already
    stops: list[Allocation]


def more_spread(world: World, by: str, domains: Sequence[Domain], progress: Progress) -> Iterator[Prevention]:
    dark = {domain.value: {(job.namespace, job.id) for job in domain.interrupted} for domain in domains}
    keys = list(dict.fromkeys(key for some in dark.values() for key in sorted(some)))
    keys = [key for key in keys if len(world.snapshot.usage.of_job[key]) > 1][:_MOST_JOBS]
    world.source.read_ahead(keys)
    fixes = {key: fix for key in keys if (fix := _fix_for(world, key, by))}
    if not fixes:
        return
    budget = progress.budget(work_to_prove(max(domain.allocations for domain in domains)))
    helped, saved, untried = list[Domain](), set[JobKey](), list[Domain]()
    with suppress(OverBudget, Refusal):
        fixes, spread = _those_that_work(world, fixes, by, budget)
        untried = [domain for domain in domains if dark[domain.value] & fixes.keys()]
        while untried:
            still = finished_loss(spread, by, untried[0].value, budget).simulation.uptime.interrupted
            domain = untried.pop(0)
            if spared := (dark[domain.value] & fixes.keys()) - still:
                helped.append(domain)
                saved |= spared
    if helped:
        yield _prevention(list(fixes.values()), by, helped, saved, len(untried))


def _fix_for(world: World, key: JobKey, by: str) -> _Fix | None:
    state, value_of = world.state(key), resolver(by)
    job, groups, stops = state.job, [], list[Allocation]()
    if job is None or job.type != "service" or why_unsettled(world, state):
        return None
    for group in job.task_groups:
        live = sorted((old for old in state.allocations if old.live and old.task_group == group.name), key=_name)
        values = {value_of(node) for node in world.nodes({old.node_id for old in live}).values()}
        huddled = len(live) > 1 and len(values) == 1
        stops += live[: len(live) // 2] if huddled else []
        lacks = huddled and all(spread.attribute != by for spread in (*job.spreads, *group.spreads))
        groups.append(replace(group, spreads=[*group.spreads, Spread(by, 100)]) if lacks else group)
    edited = replace(job, task_groups=groups)
    return _Fix(job, edited, stops) if stops and (edited == job or can_be_submitted(edited)) else None


def _name(allocation: Allocation) -> str:
    return allocation.name


def _change(fixes: Sequence[_Fix]) -> Change:
    return Change(
        jobs=[fix.edited for fix in fixes if fix.edited != fix.job],
        stop_allocs=[old.id for fix in fixes for old in fix.stops],
    )


def _those_that_work(
    world: World, fixes: dict[JobKey, _Fix], by: str, budget: Budget
) -> tuple[dict[JobKey, _Fix], World]:
    """Together they leave each job in several domains, and harm none. With the world once they are made."""
    baseline, value_of = Baseline(world), resolver(by)
    while fixes:
        simulation = after(world, _change(list(fixes.values())), budget)
        rest = simulation.world
        harmed = {
            job.key
            for job in baseline.impacts(simulation)
            if not job.anyway and (job.stranded or job.evicted or job.interrupted)
        }
        failed = harmed & fixes.keys()
        for key, fix in fixes.items():
            for group in {old.task_group for old in fix.stops}:
                held = (
                    holding
                    for holding in rest.snapshot.usage.of_job[key]
                    if holding.group == group and not holding.stopping
                )
                if len(set(map(value_of, rest.nodes({holding.node_id for holding in held}).values()))) < 2:
                    failed.add(key)
        if not failed and not harmed:
            return fixes, rest
        failed = failed or {max(fixes, key=lambda key: fixes[key].job.priority)}  # the likeliest to have evicted
        fixes = {key: fix for key, fix in fixes.items() if key not in failed}
    return {}, world


def _prevention(
    fixes: Sequence[_Fix], by: str, helped: Sequence[Domain], saved: set[JobKey], untried: int
) -> Prevention:
    change = _change(fixes)
    moves = f"{counted(len(change.stop_allocs), 'allocation')} of {listed(fix.job.id for fix in fixes)}"
    deed = f"Add a spread over {by} to {listed(job.id for job in change.jobs)}, then move" if change.jobs else "Move"
    losing = listed((domain.name for domain in helped), joiner="or")
    return Prevention(
        kind="spread",
        text=f"{deed} {moves}. Then losing {losing} leaves {listed(id for _, id in sorted(saved))} running."
        + wording.untried(by, untried),
        change=change,
        domains=[domain.value for domain in helped],
        edits=[
            Hunk(f"job {written(fix.job.id)} › {hunk.place}", hunk.remove, hunk.add)
            for fix in fixes
            for hunk in as_hcl(edits_between(fix.job, fix.edited))
        ],
        commands=[stop_command(old) for fix in fixes for old in fix.stops],
    )
