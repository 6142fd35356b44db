"""Promoting, pausing and ending deployments. People ask for these, and so does the pass."""

from collections.abc import Collection
from dataclasses import dataclass

from msgspec.structs import replace

from cluster import models
from cluster.models import of_job
from cluster.operations.allocations import save_reported, stored_allocations
from cluster.operations.jobs import set_stability, store_version, stored_job
from cluster.operations.write import Write, writing
from cluster.spec.allocation import Allocation, Health
from cluster.spec.deployment import Deployment
from cluster.spec.errors import Invalid, NotFound
from cluster.spec.job import Job
from cluster.spec.job_updates import same_spec
from cluster.spec.succession import next_version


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


def continue_deployment(write: Write, deployment: Deployment) -> DeploymentReceipt:
    job = stored_job(deployment.job_key)
    [evaluation] = write.evaluate([job], "deployment-watcher", deployment_id=deployment.id)
    return DeploymentReceipt(write.index, evaluation.id)


def promote_deployment(id: str, groups: Collection[str] | None = None) -> DeploymentReceipt:
    """With no `groups`, promotes all."""
    with writing() as write:
        deployment = _active(id, "promote")
        if unknown := sorted(set(groups or ()) - deployment.task_groups.keys()):
            raise Invalid(f'the deployment has no group "{unknown[0]}"')
        chosen = {
            name: group
            for name, group in deployment.task_groups.items()
            if group.awaits_promotion and (groups is None or name in groups)
        }
        mine = models.Allocation.where(of_job(deployment.job_key), deployment_id=id, task_group__in=chosen)
        canaries = [one for one in mine if one.canary and one.live]
        problems = [
            f'Task group "{name}" has {healthy}/{group.desired_canaries} healthy allocations'
            for name, group in chosen.items()
            if (healthy := sum(one.task_group == name and bool(one.healthy) for one in canaries))
            < group.desired_canaries
        ]
        if problems:
            raise Invalid(*problems)
        write.save(models.Allocation, [_promoted(one) for one in canaries])
        promoted = {name: replace(group, promoted=True).progressing(write.now) for name, group in chosen.items()}
        deployment = replace(deployment, task_groups=deployment.task_groups | promoted)
        write.save(
            models.Deployment, [deployment if deployment.status == "paused" else deployment.running()], stirred=True
        )
        return continue_deployment(write, deployment)


def _promoted(canary: Allocation) -> Allocation:
    return replace(canary, deployment_status=replace(canary.deployment_status or Health(), canary=False))


def pause_deployment(id: str, pause: bool) -> DeploymentReceipt:
    with writing() as write:
        deployment = _active(id, "pause" if pause else "resume")
        if pause:
            paused = replace(deployment, status="paused", status_description="Deployment is paused")
            write.save(models.Deployment, [paused])
            return DeploymentReceipt(write.index)
        write.save(models.Deployment, [deployment.running()], stirred=True)
        return continue_deployment(write, deployment)


def complete_deployment(write: Write, deployment: Deployment) -> None:
    done = replace(deployment, status="successful", status_description="Deployment completed successfully")
    write.save(models.Deployment, [done])
    set_stability(deployment.job_key, deployment.job_version, True)


def fail_deployment(id: str, description: str = "Deployment marked as failed") -> DeploymentReceipt:
    with writing() as write:
        deployment = _active(id, "fail")
        job, stable = stored_job(deployment.job_key), None
        if job.version == deployment.job_version and any(one.auto_revert for one in deployment.task_groups.values()):
            stable, words = _revert_target(job)
            description += f" - {words}"
        if stable:
            store_version(write, next_version(stable, job, write.index, write.now))
        write.save(models.Deployment, [replace(deployment, status="failed", status_description=description)])
        eval_id = continue_deployment(write, deployment).eval_id
        return DeploymentReceipt(write.index, eval_id, stable.version if stable else None)


def _revert_target(job: Job) -> tuple[Job | None, str]:
    versions = models.JobVersion.specs(models.JobVersion.objects.filter(of_job(job.key)).order_by("-version"))
    stable = next((version for version in versions if version.stable), None)
    if stable is None:
        return None, "no stable job version to auto revert to"
    if same_spec(stable, job):
        return None, f"not rolling back to stable job version {stable.version} as current job has same specification"
    return stable, f"rolling back to job version {stable.version}"


def set_health(id: str, healthy: Collection[str], unhealthy: Collection[str]) -> DeploymentReceipt:
    """Health as an operator states it, for groups whose health check is manual."""
    if not healthy and not unhealthy:
        raise Invalid("must specify at least one healthy/unhealthy allocation ID")
    with writing() as write:
        deployment = _active(id, "set health of allocations for a")
        allocations = stored_allocations([*healthy, *unhealthy]).values()
        if foreign := [one.id for one in allocations if one.deployment_id != id]:
            raise Invalid(f'alloc "{foreign[0]}" is not part of deployment "{id}"')
        judged = [(one, one.reported(one.client_status, one.id not in unhealthy, write.now)) for one in allocations]
        save_reported(write, judged)
        if unhealthy:
            return fail_deployment(id, "Failed due to unhealthy allocations")
        return continue_deployment(write, deployment)
