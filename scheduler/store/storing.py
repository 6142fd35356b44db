"""Writes the results of a pass, a few statements for all of them."""

from collections.abc import Sequence

from msgspec.structs import replace

from cluster import models
from cluster.operations import Write
from cluster.operations.allocations import stored_allocations
from cluster.spec.deployment import Deployment
from cluster.spec.evaluation import evaluation_of
from scheduler.engine.enact import evicted
from scheduler.engine.moment import Moment
from scheduler.engine.snapshot import Snapshot
from scheduler.store.records import keep_record
from scheduler.store.results import Result


def store(write: Write, results: Sequence[Result], snapshot: Snapshot, moment: Moment) -> None:
    """`snapshot` is the one that the pass started from."""
    write.save(models.Allocation, [one for result in results for one in result.allocations])
    write.save(models.Evaluation, [one for result in results for one in result.evaluations])

    def may_move_on(deployment: Deployment) -> bool:
        """Otherwise its next step waits for a health report."""
        waits = any(group.awaits_health for group in deployment.task_groups.values())
        return deployment.active and not (waits and snapshot.wait_for_reports)

    deployments = [one for result in results for one in result.deployments]
    write.save(models.Deployment, [one for one in deployments if not may_move_on(one)])
    write.save(models.Deployment, filter(may_move_on, deployments), stirred=True)

    tried = {"tried_index": snapshot.index, "tried_at": write.now, "attempts": 0}
    blocked = [one for one in results if one.blocked_id]
    models.Evaluation.amend(
        [{**tried, "demand": one.demand, "retries": one.retries, "uuid": one.blocked_id} for one in blocked]
    )
    for result in results:
        write.conclude(result.key, result.outcome)
        if result.accounts:
            keep_record(result.ran, result.accounts, result.outcome, result.signature, snapshot.fleet, write.now)
        if result.evictions:
            _evict(write, result, snapshot, moment)


def _evict(write: Write, result: Result, snapshot: Snapshot, moment: Moment) -> None:
    victims = [evicted(one, result.evictions[id]) for id, one in stored_allocations(result.evictions).items()]
    if not snapshot.wait_for_reports:
        victims = [one.as_if_reported(write.now) for one in victims]
    write.save(models.Allocation, victims)
    jobs = models.Job.of_keys({one.job_key for one in victims})
    made = (evaluation_of(job, "preemption", moment.new_id()) for job in jobs)
    write.queue(replace(one, previous_eval=result.ran.id) for one in made)
