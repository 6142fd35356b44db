"""Promoting, continuing and ending a deployment that is active. People ask for these, and so does the scheduler."""

from collections import Counter
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from cluster.spec.allocation import Allocation, Health
from cluster.spec.deployment import Deployment
from cluster.spec.errors import Invalid
from cluster.spec.job import Job
from cluster.spec.job_updates import same_spec
from cluster.spec.succession import next_version
from cluster.spec.writes.jobs import stored_job
from cluster.spec.writes.state import Effects, State, evaluations


def carry_on(state: State, deployment: Deployment, job: Job | None = None) -> Effects:
    job = job or stored_job(state, deployment.job_key)
    return Effects(evaluations=evaluations(state, [job], "deployment-watcher", deployment_id=deployment.id))


def promote(
    state: State, deployment: Deployment, allocations: Iterable[Allocation], groups: Collection[str] | None = None
) -> Effects:
    """`allocations` are the job's. With no `groups`, promotes all."""
    if unknown := sorted(set(groups or ()) - deployment.task_groups.keys()):
        raise Invalid(f'the deployment has no group "{unknown[0]}"')
    chosen = {
        name: group
        for name, group in deployment.task_groups.items()
        if group.awaits_promotion and (groups is None or name in groups)
    }
    members = (allocation for allocation in allocations if allocation.deployment_id == deployment.id)
    canaries = [member for member in members if member.canary and member.live and member.task_group in chosen]
    healthy = Counter(canary.task_group for canary in canaries if canary.healthy)
    if problems := [
        f'Task group "{name}" has {healthy[name]}/{group.desired_canaries} healthy allocations'
        for name, group in chosen.items()
        if healthy[name] < group.desired_canaries
    ]:
        raise Invalid(*problems)
    promoted = {name: replace(group, promoted=True).progressing(state.now) for name, group in chosen.items()}
    deployment = replace(deployment, task_groups=deployment.task_groups | promoted)
    effects = carry_on(state, deployment)
    effects.allocations = [_promoted(canary) for canary in canaries]
    effects.deployments = [deployment if deployment.status == "paused" else deployment.running()]
    effects.to_watch = [deployment.id]
    return effects


def _promoted(canary: Allocation) -> Allocation:
    return replace(canary, deployment_status=replace(canary.deployment_status or Health(), canary=False))


def succeed(state: State, deployment: Deployment) -> Effects:
    """For the deployment of the job's current version."""
    done = replace(deployment, status="successful", status_description="Deployment completed successfully")
    return Effects(deployments=[done], marked=[replace(stored_job(state, deployment.job_key), stable=True)])


def fail(state: State, deployment: Deployment, description: str) -> tuple[Effects, Job | None]:
    """Also gives the version that the job reverts to, if any."""
    job, stable = stored_job(state, deployment.job_key), None
    if job.version == deployment.job_version and deployment.auto_reverts:
        stable, words = revert_target(state, job)
        description += f" - {words}"
    reverted = next_version(stable, job, state.index, state.now) if stable else None
    effects = carry_on(state, deployment, reverted or job)
    effects.jobs = [reverted] if reverted else []
    effects.deployments = [replace(deployment, status="failed", status_description=description)]
    return effects, stable


def stable_version(state: State, job: Job) -> Job | None:
    return next((version for version in state.versions(job.key) if version.stable), None)


def revert_target(state: State, job: Job) -> tuple[Job | None, str]:
    """Where an automatic rollback goes, and what the deployment then says."""
    stable = stable_version(state, job)
    if stable is None:
        return None, "no stable job version to auto revert to"
    if same_spec(stable, job):
        return None, f"not rolling back to stable job version {stable.version} as current job has same specification"
    return stable, f"rolling back to job version {stable.version}"
