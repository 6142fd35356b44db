"""The two previews that people ask for: of a change to the cluster, and of a job that is not yet submitted."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from cluster.spec.base import JobKey
from cluster.spec.change import Change
from cluster.spec.errors import Invalid, Refusal
from cluster.spec.job import Job
from cluster.spec.sight import sees
from cluster.spec.standing import counted
from cluster.spec.writes.jobs import check_accepting, check_job
from scheduler.core.budget import Budget, OverBudget
from scheduler.core.plans import plan_now
from scheduler.core.simulation import Simulation
from scheduler.core.status import is_blocked, missing, placement_in
from scheduler.core.world import World
from scheduler.explain.account import Account
from scheduler.explain.answers import ClusterRemedy, JobImpact, WhatIf
from scheduler.explain.assessment import assess
from scheduler.explain.outcome import plan_warnings
from scheduler.explain.previews import BASELINE_WORK, CUT_SHORT, WORK, Baseline, interruption_of, preview_of
from scheduler.explain.remedies import fixes_for
from scheduler.explain.wording import jobs_listed

_JOBS_REMEDIED = 20
_QUICK_WORK = 1000
_TOO_MUCH = "This change displaces too much work for one what-if: try it in parts"


def what_if(world: World, change: Change, *, remedies: bool = False, quick: bool = False) -> WhatIf:
    """`remedies` seeks a fix for what it strands."""
    budget = Budget(_QUICK_WORK if quick else WORK)
    baseline = Baseline(world, _QUICK_WORK if quick else BASELINE_WORK)
    simulation = Simulation(world, budget, [job.key for job in change.all_jobs])
    with suppress(OverBudget):
        simulation.change(change)
    preview = preview_of(simulation, baseline)
    if not simulation.rounds and not simulation.at_rest and not quick:
        raise Invalid(_TOO_MUCH)  # the jobs that were not reached would seem unharmed
    if remedies and simulation.at_rest and (fix := _fix_for(simulation, change, preview, baseline)):
        return replace(preview, remedies=[fix])
    return preview


def _fix_for(simulation: Simulation, change: Change, preview: WhatIf, baseline: Baseline) -> ClusterRemedy | None:
    """It helps whether it is made with the change or after it, and undoes nothing that the change did to nodes."""
    rest = simulation.world
    hit = (
        job for job in preview.jobs if not job.anyway and (job.stranded or job.waiting or job.key in simulation.focus)
    )
    keys = [job.key for job in hit if is_blocked(rest, job.key)]
    in_sight = sorted(keys, key=lambda key: not sees(key[0]))  # a fix may edit its job, and so show it
    job = rest.job(in_sight[0]) if keys and sees(in_sight[0][0]) else None
    if job is None:
        return None
    was = baseline.world.snapshot.fleet
    changed = {node.id for node in rest.all_nodes() if node is not was.node(node.id)}
    for fix in fixes_for(Baseline(rest), job, in_sight[1:_JOBS_REMEDIED], spared=changed):
        together = Simulation(baseline.world, Budget(WORK), simulation.focus)
        with suppress(OverBudget, Refusal):  # a refused one would move an allocation that is on paper only
            together.change(change.with_fix(fix.change))
            together.run()
            if not any(is_blocked(together.world, freed.key) for freed in fix.frees):
                return _with_what_is_left(fix, {key: missing(together.world, key) for key in keys})
    return None


def _with_what_is_left(fix: ClusterRemedy, left: dict[JobKey, int]) -> ClusterRemedy:
    total, names = sum(left.values()), jobs_listed(key for key, number in left.items() if number)
    told = f"Even so, {counted(total, 'allocation')} of {names} would find no node. " if total else ""
    return replace(fix, cost=told + fix.cost, leaves=total)


class DraftPreview(NamedTuple):
    state: str  # of the job's placement, at rest
    summary: str
    accounts: list[Account]  # of the groups that would fail
    warnings: list[str]
    preview: WhatIf
    rerun: Job | None = None  # as in its assessment


def preview_drafts(world: World, jobs: Sequence[Job]) -> list[DraftPreview]:
    """For jobs from `admit`, submitted together. It refuses what registering would, but only warns if that is off."""
    warnings = [check_job(world, job, world.job(job.key)) for job in jobs]
    try:
        check_accepting(world)
    except Invalid as refusal:
        warnings = [[*some, f"{refusal}, so it can't be run just now."] for some in warnings]
    simulation = _submitted(world, jobs)
    preview = preview_of(simulation, Baseline(world))
    return [_draft_in(simulation, preview, job, some) for job, some in zip(jobs, warnings, strict=True)]


def world_with(world: World, jobs: Sequence[Job]) -> World | None:
    """Once these are submitted, and at rest. None if that takes too long."""
    if not jobs:
        return world
    with suppress(OverBudget):
        simulation = _submitted(world, jobs)
        simulation.run()
        return simulation.world
    return None


def _submitted(world: World, jobs: Sequence[Job]) -> Simulation:
    simulation = Simulation(world, Budget(WORK), [job.key for job in jobs])
    for job in jobs:
        simulation.submit(job)
    return simulation


def _draft_in(simulation: Simulation, preview: WhatIf, job: Job, warnings: list[str]) -> DraftPreview:
    rest = simulation.world
    own = next(impact for impact in preview.jobs if impact.key == job.key)
    plan = plan_now(rest, rest.state(job.key))
    warnings += plan_warnings(plan) + ([interruption_of([job.key])] if own.interrupted else [])
    if not simulation.at_rest:
        summary = f"{job.id} is not proven to fit. {CUT_SHORT} Up to there, {_deeds(own)}."
        return DraftPreview("pending", summary, [], warnings, preview)
    outcome, accounts, rerun = assess(rest, plan, unsubmitted=True)
    placement = placement_in(rest, plan.state.job or job)
    state = "placed" if placement.state == "stopped" else placement.state
    if outcome.summary:
        summary = outcome.summary
        left = sum(old.live and old.job_version != (plan.state.job or job).version for old in plan.state.allocations)
        if own.replaced and left:
            summary = f"The rollout would stop after replacing {own.replaced} of {own.replaced + left}. {summary}"
    elif state == "placed":
        summary = f"{job.id} fits: {_deeds(own)}."
    else:
        summary = f"Running it would leave this as it is: {placement.summary}"
    return DraftPreview(state, summary, accounts, warnings, preview, rerun)


def _deeds(job: JobImpact) -> str:
    amounts = {"placed": job.placed, "replaced": job.replaced, "moved": job.moved, "stopped": job.stopped}
    done = [(deed, amount) for deed, amount in amounts.items() if amount]
    if not done:
        return "no allocation would be placed, replaced or stopped"
    (deed, amount), *others = done
    return ", and ".join([f"{counted(amount, 'allocation')} would be {deed}", *(f"{n} {deed}" for deed, n in others)])
