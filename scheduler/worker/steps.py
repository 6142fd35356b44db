"""What a pass does besides evaluations: it launches periodic jobs, and moves deployments and drains along."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import OperationalError, transaction

from cluster import models
from cluster.operations import Write, fail_deployment, promote_deployment
from cluster.operations.deployments import complete_deployment, continue_deployment
from cluster.operations.launches import launch_due_jobs
from cluster.operations.nodes import finish_drain
from cluster.spec.deployment import Deployment
from scheduler.engine.drain import drain_step
from scheduler.engine.snapshot import Snapshot
from scheduler.engine.watch import Step, next_step
from scheduler.store.queue import Due
from scheduler.store.states import load_states

log = logging.getLogger(__name__)

_DEPLOYMENTS_A_PASS = 32


def take_steps(write: Write, snapshot: Snapshot, due: Due) -> None:
    if due.launches:
        with _alone("Launching periodic jobs"):
            launch_due_jobs(write)
    if due.deployments:
        _watch_deployments(write)
    if due.drains:
        write.ledger.drain_index = write.ledger.index
        write.ledger.save(update_fields=["drain_index"])
        with _alone("Draining nodes"):
            _drain(write, snapshot)


@contextmanager
def _alone(step: str) -> Iterator[None]:
    """A step that fails is undone, and halts nothing else."""
    try:
        with transaction.atomic():
            yield
    except OperationalError:
        raise  # the database is at fault, so the whole pass is tried again
    except Exception:
        log.exception("%s failed", step)


def _watch_deployments(write: Write) -> None:
    rows = models.Deployment.objects
    stirred = models.Deployment.specs(rows.filter(stirred=True)[:_DEPLOYMENTS_A_PASS])
    late = models.Deployment.specs(rows.filter(deadline__lte=write.now)[:_DEPLOYMENTS_A_PASS])
    deployments = {one.id: one for one in (*stirred, *late)}
    rows.filter(uuid__in=deployments).update(stirred=False)
    states = load_states(one.job_key for one in deployments.values())
    for deployment in deployments.values():
        with _alone(f"Deployment {deployment.id}"):
            _take(next_step(deployment, states[deployment.job_key], write.now), write, deployment)


def _take(step: Step, write: Write, deployment: Deployment) -> None:
    match step:
        case Step.EVALUATE:
            continue_deployment(write, deployment)
        case Step.PROMOTE:
            promote_deployment(deployment.id)
        case Step.SUCCEED:
            complete_deployment(write, deployment)
        case Step.FAIL_UNHEALTHY | Step.FAIL_LATE:
            fail_deployment(deployment.id, step.value)


def _drain(write: Write, snapshot: Snapshot) -> None:
    nodes = models.Node.where(draining=True)
    states = load_states(holding.job_key for node in nodes for holding in snapshot.usage.on_node[node.id])
    step = drain_step(nodes, states, write.now)
    write.save(models.Allocation, [one.drained() for one in step.move])
    moved = (states[key].job for key in dict.fromkeys(one.job_key for one in step.move))
    write.evaluate(filter(None, moved), "node-drain")
    for id in step.finished:
        finish_drain(id)
