"""What is stuck across the cluster."""

from collections.abc import Sequence

from cluster.spec.standing import counted
from cluster.spec.writes.jobs import stored_job
from cluster.transactions import reading
from scheduler.explain.answers import CauseGroup, ClusterRemedy, Stuck
from scheduler.explain.previews import Baseline
from scheduler.explain.remedies import fixes_for
from scheduler.explain.stalls import summary_of_stalls
from scheduler.queries.asking import REMEDIES_WORK, STUCK_WORK, world_for
from scheduler.queries.stalls import all_stalls
from scheduler.store.jobs import stuck_by_cause, stuck_with_cause

_CAUSES_SHOWN, _CAUSES_REMEDIED = 50, 20
_JOBS_SHOWN, _JOBS_REMEDIED = 10, 20  # of one cause
_WORK_OF_A_CAUSE = 300


@reading()
def stuck_jobs(*, remedies: bool = True) -> Stuck:
    """Stuck jobs by cause, the commonest first; and for each cause, the change that frees the most."""
    causes = stuck_by_cause(_JOBS_SHOWN)
    total = sum(group.job_count for group in causes)
    state = "stuck" if any(group.failed_count for group in causes) else "blocked"
    summary = f"{counted(total, 'job')} {'is' if total == 1 else 'are'} {state}, by {counted(len(causes), 'cause')}."
    fixes, notes = _fixes(causes) if remedies and causes else ([], [])
    stalls = all_stalls()
    summary = " ".join(filter(None, [summary if total else "", summary_of_stalls(stalls)])) or "No job is blocked."
    return Stuck(summary, causes[:_CAUSES_SHOWN], fixes, notes, stalls)


def _fixes(causes: Sequence[CauseGroup]) -> tuple[list[ClusterRemedy], list[str]]:
    """The one that frees the most first, and a note if some causes did not get their turn."""
    baseline, ranked, tried = Baseline(world_for(STUCK_WORK)), [], 0
    for group in causes[:_CAUSES_REMEDIED]:
        if fix := _fix(baseline, group.cause):
            ranked.append((min(len(fix.frees), group.job_count), fix.places, fix))
        if baseline.world.budget.left < _WORK_OF_A_CAUSE:
            tried += bool(fix)
            break
        tried += 1
    ranked.sort(key=lambda entry: entry[:2], reverse=True)
    note = f"Fixes were sought for {tried} of {len(causes)} causes. A job's explanation has its own remedies."
    return [fix for *_, fix in ranked], [note] if tried < len(causes) else []


@reading()
def remedy_for(cause: str) -> ClusterRemedy | None:
    """The change that frees the most of the jobs with this cause."""
    return _fix(Baseline(world_for(REMEDIES_WORK)), cause)


def _fix(baseline: Baseline, cause: str) -> ClusterRemedy | None:
    keys = stuck_with_cause(cause, _JOBS_REMEDIED)
    return next(fixes_for(baseline, stored_job(baseline.world, keys[0]), keys[1:], cause=cause), None) if keys else None
