"""Which remedies are tried for a group, and in what order. Each that comes out has been through a dry run."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from cluster.spec.job import TaskGroup
from scheduler.explain.checks import LOWERABLE, edits
from scheduler.explain.checks.fixes import Weight
from scheduler.explain.impacts import impacts
from scheduler.explain.remedies.clearing import FixSet, fix_sets
from scheduler.explain.remedies.drafts import DryRuns, Step, Trial
from scheduler.explain.remedies.growth import add_nodes
from scheduler.explain.remedies.lowering import lower
from scheduler.explain.remedies.making_room import enable_preemption, enlarge_nodes, move_allocations
from scheduler.explain.remedies.offers import restarts
from scheduler.explain.remedies.quotas import raise_quota
from scheduler.explain.remedies.volumes import free_volumes

_FIX_SETS_TRIED = 10
_FIX_SETS_KEPT = 5
_FURTHER_STEPS = 3


def helpful(runs: DryRuns, start: Trial) -> Iterator[Trial]:
    """Those that most often place everything come early, since the budget may end the search."""
    trials = filter(None, _volumes_first(runs, start))
    return (trial for trial in trials if trial.missing < start.missing and not trial.draft.is_refused_in(runs.world))


def _volumes_first(runs: DryRuns, start: Trial) -> Iterator[Trial | None]:
    """While its volume can't be had, nothing that is done to nodes helps a job."""
    yield (freed := free_volumes(runs, start))
    yield from _candidates(runs, start)
    if freed and freed.missing:
        yield from _candidates(runs, freed)


def _candidates(runs: DryRuns, start: Trial) -> Iterator[Trial | None]:
    yield raise_quota(runs, start)
    yield _without_canary(runs, start)
    ways = _cleared(runs, start)
    cleared = list(islice(ways, 1))
    yield from cleared
    unbeaten = runs.best_only and any(_is_mild_cure(trial, start) for trial in cleared)
    yield add_nodes(runs, start, for_others=unbeaten) or enlarge_nodes(runs, start)
    for trial in islice(ways, _FIX_SETS_KEPT - 1):
        cleared.append(trial)
        yield trial
    incomplete = all(tried.missing for tried in cleared)
    if (
        start.missing > 1
        and not (runs.to_rest and cleared)
        and (lowered := _lowered_for_all(runs, start))
        and (incomplete or not lowered.draft.drastic)
    ):
        yield lowered
    if incomplete and (gentle := [tried for tried in cleared if not tried.draft.drastic]):
        yield _carried_on(runs, min(gentle, key=lambda tried: (tried.missing, tried.draft.weight)))
    if evicting := enable_preemption(runs, start):
        yield raise_quota(runs, evicting)
    if not (start.failure and start.failure.quota):  # what moves still counts for its quota
        yield move_allocations(runs, start)


def _is_mild_cure(trial: Trial, start: Trial) -> bool:
    """An edit that places all of the job, weighs less than adding nodes, and harms nothing."""
    draft = trial.draft
    light = draft.weight < Weight.ADD_NODES and not (draft.risks or draft.cluster_change.touches_cluster)
    cures = not (trial.lacking or trial.behind or trial.blocked or draft.job.dispatched)
    return light and cures and not restarts(trial, impacts(trial.simulation), start.draft.job)


def _without_canary(runs: DryRuns, start: Trial) -> Trial | None:
    """A canary needs room beside the old version. A rolling update takes the old version's."""
    if start.failure is None or not start.failure.slot.canary:
        return None

    def rolling(group: TaskGroup) -> TaskGroup:
        return replace(group, update=group.update and replace(group.update, canary=0, auto_promote=False))

    where = f" in group {runs.group}" if len(start.draft.job.task_groups) > 1 else ""
    step = Step(f"use a rolling update with no canary{where}", Weight.DROP)
    return raise_quota(runs, runs.run(start.draft.with_job(edits.in_group(start.draft.job, runs.group, rolling), step)))


def _cleared(runs: DryRuns, start: Trial) -> Iterator[Trial]:
    """Leaves out one that only adds steps to an earlier one."""
    found: list[set[object]] = []
    for fix_set in islice(_allowed_fix_sets(runs, start), _FIX_SETS_TRIED):
        draft = fix_set.applied(start)
        steps = {*draft.steps, *fix_set.short} - {*start.draft.steps}
        if not any(earlier <= steps for earlier in found) and (trial := _tried(runs, start, fix_set)):
            found += [steps] if steps else []
            yield trial


def _allowed_fix_sets(runs: DryRuns, start: Trial) -> Iterator[FixSet]:
    """So that one which the namespace would refuse takes no other's place."""
    return (fix_set for fix_set in fix_sets(start) if not fix_set.on_job(start.draft).is_refused_in(runs.world))


def _tried(runs: DryRuns, start: Trial, fix_set: FixSet) -> Trial | None:
    trial = runs.run(fix_set.applied(start)) if fix_set.fixes else start
    if trial.missing < start.missing:
        return trial
    hits = [hit.dimension for hit in trial.failure.quota] if trial.failure else []
    if hits and fix_set.fixes and not fix_set.short:
        trial = raise_quota(runs, trial)
        return trial if trial.missing < start.missing else None
    dimensions = tuple(name for name in LOWERABLE if name in (*fix_set.short, *hits))
    return lower(runs, trial, dimensions, trial.missing - start.missing + 1)


def _lowered_for_all(runs: DryRuns, start: Trial) -> Trial | None:
    """One resource where that is enough, else several."""
    if start.failure is None or runs.others:
        return None
    survey, hits = start.failure.survey, [hit.dimension for hit in start.failure.quota]
    short = [finding.need.check for finding in survey.of_kind("exhausted") if not finding.passed[survey.feasible].all()]
    singles = (lower(runs, start, (name,), start.missing) for name in LOWERABLE if name in (*short, *hits))
    return next(filter(None, singles), None) or lower(runs, start, tuple(LOWERABLE), start.missing)


def _carried_on(runs: DryRuns, trial: Trial) -> Trial | None:
    """A remedy that places some, with further steps until it places all."""
    for _ in range(_FURTHER_STEPS):
        raised = raise_quota(runs, trial)
        ways = (fix_set for fix_set in _allowed_fix_sets(runs, trial) if fix_set.fixes and not fix_set.short)
        further = (_tried(runs, trial, fix_set) for fix_set in islice(ways, 2))
        better = raised if raised is not trial else next(filter(None, further), None)
        if better is None or not better.missing:
            return better
        trial = better
    return None
