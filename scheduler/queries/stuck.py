"""What is stuck across the cluster."""

from cluster.spec.standing import counted
from cluster.spec.writes.jobs import stored_job
from cluster.transactions import reading
from scheduler.explain.answers import ClusterRemedy, Stuck
from scheduler.explain.previews import Baseline
from scheduler.explain.remedies import fixes_for
from scheduler.store.jobs import blocked_by_cause, blocked_with_cause
from scheduler.store.source import read_world

_CAUSES_SHOWN, _CAUSES_REMEDIED = 50, 20
_JOBS_SHOWN, _JOBS_REMEDIED = 10, 20  # of one cause


@reading()
def stuck_jobs(*, remedies: bool = True) -> Stuck:
    """Blocked jobs by cause, the commonest first; and for each cause, the change that frees the most."""
    causes = blocked_by_cause(_JOBS_SHOWN)
    total = sum(group.job_count for group in causes)
    summary = f"{counted(total, 'job')} {'is' if total == 1 else 'are'} blocked, by {counted(len(causes), 'cause')}."
    ranked = []
    if remedies and causes:
        baseline = Baseline(read_world())
        fixes = ((group, _fix(baseline, group.cause)) for group in causes[:_CAUSES_REMEDIED])
        ranked = [(min(len(fix.frees), group.job_count), fix.places, fix) for group, fix in fixes if fix]
        ranked.sort(key=lambda entry: entry[:2], reverse=True)
    return Stuck(summary if total else "No job is blocked.", causes[:_CAUSES_SHOWN], [fix for *_, fix in ranked])


@reading()
def remedy_for(cause: str) -> ClusterRemedy | None:
    """The change that frees the most of the jobs with this cause."""
    return _fix(Baseline(read_world()), cause)


def _fix(baseline: Baseline, cause: str) -> ClusterRemedy | None:
    keys = blocked_with_cause(cause, _JOBS_REMEDIED)
    return next(fixes_for(baseline, stored_job(baseline.world, keys[0]), keys[1:], cause=cause), None) if keys else None
