"""Which jobs may have a stall of each kind. They are found without reading allocations, and may be too many.

Only a write may add a job to what a search finds, since the answer is kept until the next.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping

from cluster import models
from cluster.models import select, select_of_jobs
from cluster.models.stored import batches
from cluster.spec.allocation import ENDED
from cluster.spec.base import JobKey
from scheduler.core.world import World
from scheduler.engine.watch import no_wait_before
from scheduler.explain.outcome import ROOM_FOUND
from scheduler.explain.stalls.reverted import ROLLED_BACK

_WITH_DEPLOYMENTS = """
    SELECT namespace, job_id FROM cluster_deployment AS rollout JOIN cluster_job USING (namespace, job_id) WHERE
"""
_UNFINISHED = f"{_WITH_DEPLOYMENTS} rollout.status IN ('running', 'paused', 'failed') AND job_version = version"
_ROLLED_BACK = (
    f"{_WITH_DEPLOYMENTS} rollout.status = 'failed' AND job_version = version - 1 AND rollout.document LIKE %s"
)
# The first condition lets the database use the partial index.
_FAILING = "SELECT namespace, job_id FROM cluster_allocation WHERE failing_until > 0 AND failing_until > %s"
_STARTING = """
    SELECT namespace, job_id FROM cluster_job WHERE replace(listing_document, '"Starting":0', '') LIKE %s
"""
_RUNNING = "SELECT document FROM cluster_deployment WHERE {jobs} AND status = 'running'"
_TO_RUN = """
    SELECT DISTINCT namespace, job_id, deployment_id, client_status FROM cluster_allocation
    WHERE {jobs} AND desired_status = 'run' AND NOT superseded
"""


def _rolling_out(world: World) -> Iterable[JobKey]:
    return map(tuple, select(_UNFINISHED))


def _rolled_back(world: World) -> Iterable[JobKey]:
    return map(tuple, select(_ROLLED_BACK, f"%{ROLLED_BACK}%"))


def _with_failures(world: World) -> Iterable[JobKey]:
    """The rows of failed allocations may have been collected."""
    short = "SELECT namespace, job_id FROM cluster_job WHERE state = 'failed' AND type IN ('service', 'system')"
    return map(tuple, select(f"{_FAILING} UNION {short}", world.now))


def _not_started(world: World) -> Iterable[JobKey]:
    return map(tuple, select(_STARTING, '%"Starting":%')) if world.snapshot.wait_for_reports else ()


def _on_draining_nodes(world: World) -> Iterable[JobKey]:
    return (holding.job_key for holding in world.holdings_on(world.draining_nodes()))


def _cut_off(world: World) -> Iterable[JobKey]:
    """What a returned node has not reported yet still has its timeout pending, and what is lost its delay."""
    timeouts = models.Evaluation.objects.filter(status="pending", wait_until__gt=0)
    yield from timeouts.values_list("namespace", "job_id")
    yield from (holding.job_key for holding in world.holdings_on(world.silent_nodes()))


def _with_unfinished_children(world: World) -> Iterable[JobKey]:
    children = models.Job.objects.exclude(parent_id="").exclude(status="dead")
    return children.values_list("namespace", "parent_id").distinct()


def _with_room_found(world: World) -> Iterable[JobKey]:
    return models.Job.objects.filter(state="blocked", cause=ROOM_FOUND).values_list("namespace", "job_id")


Search = Callable[[World], Iterable[JobKey]]
SEARCHES: dict[Search, tuple[str, ...]] = {
    _rolling_out: ("promotion", "paused", "health", "unhealthy"),
    _rolled_back: ("reverted",),
    _with_failures: ("failing", "gave-up"),
    _not_started: ("starting",),
    _on_draining_nodes: ("drain",),
    _cut_off: ("disconnected",),
    _with_unfinished_children: ("overlap",),
    _with_room_found: ("not-retried",),
}


def suspects(world: World) -> dict[JobKey, set[str]]:
    """With the kinds that each may have."""
    found: dict[JobKey, set[str]] = {}
    for search, kinds in SEARCHES.items():
        for key in set(search(world)):
            found.setdefault(key, set()).update(kinds)
    return found


def cleared_for_now(world: World, suspected: Mapping[JobKey, set[str]]) -> Iterator[tuple[JobKey, int]]:
    """Jobs whose rollout is too young to be late, each with the time until which it has no stall.

    In a wave of deploys every job is a suspect, and to read all their allocations would take seconds.
    """
    of_rollouts = {*SEARCHES[_rolling_out], *SEARCHES[_not_started]}
    for keys in batches([key for key, kinds in suspected.items() if kinds <= of_rollouts]):
        rollouts = {each.job_key: each for each in models.Deployment.decoded(select_of_jobs(_RUNNING, keys))}
        young = {
            job.key: until
            for job in world.source.jobs(rollouts)
            if job.version == rollouts[job.key].job_version
            and not any(group.volumes for group in job.task_groups)  # a claim in the way is a stall much sooner
            and (until := no_wait_before(job, rollouts[job.key])) > world.now
        }
        troubled = {
            (namespace, id)
            for namespace, id, deployment_id, status in select_of_jobs(_TO_RUN, young)
            if (status in ENDED if deployment_id == rollouts[namespace, id].id else status == "pending")
        }
        yield from ((key, until) for key, until in young.items() if key not in troubled)
