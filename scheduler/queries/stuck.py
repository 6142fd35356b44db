"""What is stuck across the cluster."""

from collections.abc import Sequence

from msgspec.structs import replace

from cluster.spec.base import JobKey
from cluster.spec.sight import sight, veiled
from cluster.spec.standing import counted
from cluster.spec.writes.jobs import stored_job
from cluster.transactions import reading
from scheduler.core.plans import plan_now
from scheduler.core.world import World
from scheduler.explain.answers import CauseGroup, ClusterRemedy, Stuck
from scheduler.explain.previews import Baseline
from scheduler.explain.remedies import fixes_for
from scheduler.explain.roots import FEWEST_JOBS, ROOT_CAUSES, leading, told, undone
from scheduler.explain.roots.base import Root
from scheduler.explain.roots.outage import outages
from scheduler.explain.roots.taker import takers
from scheduler.explain.stalls import summary_of_stalls
from scheduler.explain.wording import listed
from scheduler.queries.asking import REMEDIES_WORK, STUCK_WORK, world_for
from scheduler.queries.stalls import all_stalls
from scheduler.store.jobs import blocked_jobs, stuck_by_cause, stuck_with_cause
from scheduler.store.roots import submitted_before, vacancies
from scheduler.store.source import read_world

_CAUSES_SHOWN, _CAUSES_REMEDIED = 50, 20
_JOBS_SHOWN, _JOBS_REMEDIED = 10, 20  # of one cause
_WORK_OF_A_CAUSE = 300
_ROOT_NOT_UNDONE = "No dry run showed that undoing the root cause frees these jobs, so that is not offered."


@reading()
def stuck_jobs(namespace: str = "", *, remedies: bool = True) -> Stuck:
    """Of one namespace, or of all: stuck jobs by cause, the commonest first, with the change that frees the most.

    Where many share a root cause, that leads, and so does the change that undoes it.
    """
    namespace = "" if namespace == "*" else namespace
    causes, stalls = stuck_by_cause(_JOBS_SHOWN, namespace), all_stalls(namespace)
    total = sum(group.job_count for group in causes)
    root = _root(read_world(), namespace) if total >= FEWEST_JOBS else None
    root_cause = told(root, total) if root else None
    sentences = [root_cause.text if root_cause else _summary(causes, total), summary_of_stalls(stalls)]
    fixes, notes = _fixes(root, causes, namespace) if remedies and causes else ([], [])
    summary = " ".join(filter(None, sentences)) or _all_well(namespace)
    return veiled(Stuck(summary, causes[:_CAUSES_SHOWN], fixes, notes, stalls, root_cause))


def _summary(causes: Sequence[CauseGroup], total: int) -> str:
    state = "stuck" if any(group.failed_count for group in causes) else "blocked"
    sentence = f"{counted(total, 'job')} {'is' if total == 1 else 'are'} {state}, by {counted(len(causes), 'cause')}."
    return sentence if total else ""


def _all_well(namespace: str) -> str:
    if namespace not in ("", "default") and read_world().namespace(namespace) is None:
        return f'There is no namespace "{namespace:.128}".'
    names = [namespace] if namespace else sorted(sight.get() or ())
    return f"No job is blocked in namespace {listed(names, joiner='or')}." if names else "No job is blocked."


def _root(world: World, namespace: str) -> Root | None:
    """An outage explains more than a job that holds the room which is left."""
    blocked = blocked_jobs(namespace)
    if len(blocked) < FEWEST_JOBS:
        return None
    outage = leading(outages(world.snapshot.fleet, vacancies(blocked)), blocked)
    return outage or leading(takers(world, submitted_before(blocked), blocked), blocked)


def _fixes(root: Root | None, causes: Sequence[CauseGroup], namespace: str) -> tuple[list[ClusterRemedy], list[str]]:
    """The root's, then the one that frees the most; and notes on what has none for lack of proof or of budget."""
    first = undone(root, Baseline(world_for(STUCK_WORK)), STUCK_WORK) if root else None
    baseline, ranked, tried = Baseline(world_for(STUCK_WORK)), [], 0
    for group in causes[:_CAUSES_REMEDIED]:
        if (fix := _fix(baseline, group.cause, namespace)) and not (first and first.change == fix.change):
            ranked.append((min(len(fix.frees), group.job_count), fix.places, fix))
        if baseline.world.budget.left < _WORK_OF_A_CAUSE:
            tried += bool(fix)
            break
        tried += 1
    ranked.sort(key=lambda entry: entry[:2], reverse=True)
    fixes = [*filter(None, [first]), *(fix for *_, fix in ranked)]
    if namespace:
        fixes = [replace(fix, frees=[job for job in fix.frees if job.namespace == namespace]) for fix in fixes]
    unsought = f"Fixes were sought for {tried} of {len(causes)} causes. A job's explanation has its own remedies."
    return fixes, [_ROOT_NOT_UNDONE] * bool(root and root.undoings and not first) + [unsought] * (tried < len(causes))


@reading()
def remedy_for(cause: str) -> ClusterRemedy | None:
    """The change that frees the most of the jobs with this cause, or that undoes this root cause."""
    baseline = Baseline(world_for(REMEDIES_WORK))
    if cause not in ROOT_CAUSES:
        return veiled(_fix(baseline, cause))
    root = _root(baseline.world, "")
    return veiled(undone(root, baseline, REMEDIES_WORK)) if root and root.cause == cause else None


def _fix(baseline: Baseline, cause: str, namespace: str = "") -> ClusterRemedy | None:
    keys = stuck_with_cause(cause, _JOBS_REMEDIED, namespace)
    if not keys:
        return None
    lead = _lead(baseline.world, keys)
    others = [key for key in keys if key != lead]
    return next(fixes_for(baseline, stored_job(baseline.world, lead), others, cause=cause), None)


def _lead(world: World, keys: Sequence[JobKey]) -> JobKey:
    """The job that a fix is sought for: the first, unless its quota stops it too and another's does not."""

    def is_over_quota(key: JobKey) -> bool:
        return any(failure.quota for failure in plan_now(world, world.state(key)).failures.values())

    firsts = {key[0]: key for key in reversed(keys)}.values()  # of each namespace
    within = (key for key in keys if len(firsts) > 1 and key in firsts and not is_over_quota(key))
    return next(within, keys[0])
