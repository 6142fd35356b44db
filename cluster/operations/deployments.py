"""Promoting, pausing and ending deployments."""

from collections.abc import Collection
from dataclasses import dataclass

from msgspec.structs import replace

from cluster import models
from cluster.models import of_job
from cluster.operations.write import Write, writing
from cluster.spec.deployment import Deployment
from cluster.spec.errors import Invalid, NotFound
from cluster.spec.standing import counted
from cluster.spec.writes import deployments as rules
from cluster.spec.writes.allocations import reported, stored_allocations
from cluster.spec.writes.state import Effects


@dataclass(frozen=True)
class DeploymentReceipt:
    index: int
    eval_id: str = ""
    reverted_to: int | None = None


def _active(id: str, verb: str) -> Deployment:
    deployment = models.Deployment.find(uuid=id)
    if deployment is None:
        raise NotFound(f'deployment not found: "{id}"')
    if not deployment.active:
        raise Invalid(f"can't {verb} terminal deployment")
    return deployment


def _stored(write: Write, effects: Effects, reverted_to: int | None = None) -> DeploymentReceipt:
    write.store(effects)
    return DeploymentReceipt(write.index, effects.evaluations[0].id if effects.evaluations else "", reverted_to)


def promote_deployment(id: str, groups: Collection[str] | None = None) -> DeploymentReceipt:
    """With no `groups`, promotes all."""
    with writing() as write:
        deployment = _active(id, "promote")
        members = models.Allocation.where(of_job(deployment.job_key), deployment_id=id)
        return _stored(write, rules.promote(write, deployment, members, groups))


def pause_deployment(id: str, pause: bool) -> DeploymentReceipt:
    with writing() as write:
        deployment = _active(id, "pause" if pause else "resume")
        if pause:
            paused = replace(deployment, status="paused", status_description="Deployment is paused")
            return _stored(write, Effects(deployments=[paused]))
        write.store(Effects(deployments=[deployment.running()], to_watch=[id]))
        return _stored(write, rules.carry_on(write, deployment))


def fail_deployment(id: str, description: str = "Deployment marked as failed") -> DeploymentReceipt:
    with writing() as write:
        effects, stable = rules.fail(write, _active(id, "fail"), description)
        return _stored(write, effects, stable.version if stable else None)


def set_health(id: str, healthy: Collection[str], unhealthy: Collection[str]) -> DeploymentReceipt:
    """Health as an operator states it, for groups whose health check is manual."""
    if not healthy and not unhealthy:
        raise Invalid("must specify at least one healthy/unhealthy allocation ID")
    with writing() as write:
        deployment = _active(id, "set health of allocations for a")
        allocations = stored_allocations(write, [*healthy, *unhealthy]).values()
        if foreign := [allocation.id for allocation in allocations if allocation.deployment_id != id]:
            raise Invalid(f'alloc "{foreign[0]}" is not part of deployment "{id}"')
        judged = [
            (alloc, alloc.reported(alloc.client_status, alloc.id not in unhealthy, write.now)) for alloc in allocations
        ]
        write.store(reported(write, judged))
        some = f"{counted(len(judged), 'allocation')} of {deployment.job_id}"
        write.chronicle.asked_for(f"The health of {some} was set by hand.", deployment.job_key)
        if unhealthy:
            return fail_deployment(id, "Failed due to unhealthy allocations")
        return _stored(write, rules.carry_on(write, deployment))
