"""Registering, stopping, scaling, reverting and evaluating jobs."""

from dataclasses import dataclass

from msgspec.structs import replace

from cluster import models
from cluster.models import of_job
from cluster.models.stored import to_text
from cluster.operations.write import Write, writing
from cluster.spec.base import JobKey
from cluster.spec.cron import next_launch
from cluster.spec.errors import Invalid, NotFound
from cluster.spec.job import Job, Submission, TaskGroup
from cluster.spec.job_updates import same_spec
from cluster.spec.limits import MAX_TOTAL_COUNT
from cluster.spec.scopes import ALL_POOLS, SchedulerConfig
from cluster.spec.succession import as_registered, check_succession, next_version

VERSIONS_KEPT = 6  # as in Nomad


@dataclass(frozen=True)
class Receipt:
    job: Job
    index: int
    eval_id: str = ""  # empty for a periodic or parameterized job
    warnings: tuple[str, ...] = ()


def stored_job(key: JobKey) -> Job:
    job = models.Job.known_as(*key)
    if job is None:
        raise NotFound(f'job not found: "{key[1]}" in namespace "{key[0]}"')
    return job


def check_job(job: Job, current: Job | None, config: SchedulerConfig) -> list[str]:
    """The rules that depend on the cluster. Writes nothing, and returns warnings."""
    if job.namespace != "default" and not models.Namespace.known_as(job.namespace):
        raise Invalid(f'job "{job.id}" is in nonexistent namespace "{job.namespace}"')
    pool = None
    if job.node_pool not in ("default", ALL_POOLS) and not (pool := models.NodePool.known_as(job.node_pool)):
        raise Invalid(f'job "{job.id}" is in nonexistent node pool "{job.node_pool}"')
    check_succession(job, current)
    if config.oversubscribes_in(pool):
        return []
    return [
        f'Memory oversubscription is not enabled; Task "{group.name}.{task.name}" memory_max value will be ignored.'
        for group in job.task_groups
        for task in group.tasks
        if task.resources.memory_max_mb
    ]


def accepting_jobs(write: Write) -> SchedulerConfig:
    config = write.ledger.config
    if config.reject_job_registration:
        raise Invalid("Job registration, dispatch, and scale are disabled by the scheduler configuration")
    return config


def register_job(
    job: Job,
    *,
    enforce_index: int | None = None,
    preserve_counts: bool = False,
    eval_priority: int = 0,
    submission: Submission | None = None,
) -> Receipt:
    """Takes a job from `admit`. `enforce_index` is the JobModifyIndex that the caller last saw, or 0 for a new job."""
    with writing() as write:
        config = accepting_jobs(write)
        current = models.Job.known_as(*job.key)
        if enforce_index is not None:
            _enforce(enforce_index, current)
        warnings = check_job(job, current, config)
        if preserve_counts and current:
            groups = [replace(group, count=(current.group(group.name) or group).count) for group in job.task_groups]
            job = replace(job, task_groups=groups)
        job = as_registered(job, current, write.index, write.now)
        if job is not current:
            store_version(write, job, submission)
        return _receipt(write, job, "job-register", eval_priority, tuple(warnings))


def _enforce(index: int, current: Job | None) -> None:
    if current is None and index:
        problem = "job does not exist"
    elif current and not index:
        problem = "job already exists"
    elif current and index != current.job_modify_index:
        problem = f"job exists with conflicting job modify index: {current.job_modify_index}"
    else:
        return
    raise Invalid(f"Enforcing job modify index {index}: {problem}")


def store_version(write: Write, job: Job, submission: Submission | None = None) -> None:
    launches = job.periodic and job.periodic.enabled and not job.stop and (job.dispatched or not job.parameterized_job)
    launch_at = next_launch(job.periodic, write.now) if job.periodic and launches else 0
    write.copy(models.Job, [job], launch_at=launch_at or None)
    write.copy(models.JobVersion, [job], submission=to_text(submission) if submission else "")
    if job.version >= VERSIONS_KEPT:
        _forget_old_versions(write, job)


def _forget_old_versions(write: Write, job: Job) -> None:
    """The last stable one stays for auto-revert, and so does any that an allocation still runs."""
    versions = models.JobVersion.objects.filter(of_job(job.key))
    stable = max((one.version for one in models.JobVersion.specs(versions) if one.stable), default=-1)
    running = models.Allocation.objects.filter(of_job(job.key), desired_status="run", superseded=False)
    old = versions.filter(version__lte=job.version - VERSIONS_KEPT).exclude(version=stable)
    write.delete(old.exclude(version__in=running.values("job_version")))


def _receipt(write: Write, job: Job, trigger: str, priority: int = 0, warnings: tuple[str, ...] = ()) -> Receipt:
    if not 0 <= priority <= 100:
        raise Invalid("Eval priority must be between 1 and 100 inclusively")
    if job.is_template:
        return Receipt(job, write.index, warnings=warnings)
    [evaluation] = write.evaluate([replace(job, priority=priority or job.priority)], trigger)
    return Receipt(job, write.index, evaluation.id, warnings)


def add_version(write: Write, job: Job, current: Job | None, trigger: str, eval_priority: int = 0) -> Receipt:
    job = next_version(job, current, write.index, write.now)
    store_version(write, job)
    return _receipt(write, job, trigger, eval_priority)


def stop_job(key: JobKey, *, purge: bool = False, eval_priority: int = 0) -> Receipt:
    with writing() as write:
        job = stored_job(key)
        if not purge:
            return add_version(write, replace(job, stop=True), job, "job-deregister", eval_priority)
        forget_job(write, job)
        return _receipt(write, job, "job-deregister", eval_priority)


def forget_job(write: Write, job: Job) -> None:
    """Deletes all of a job but its evaluations."""
    for model in (models.Allocation, models.Deployment, models.JobVersion, models.Job):
        write.delete(model.objects.filter(of_job(job.key)))
    if job.parent_id:
        write.touch([(job.namespace, job.parent_id)])


def evaluate_job(key: JobKey, *, force_reschedule: bool = False) -> Receipt:
    with writing() as write:
        job = stored_job(key)
        if job.is_template:
            raise Invalid(f"can't evaluate {'periodic' if job.periodic else 'parameterized'} job")
        if force_reschedule:
            failed = models.Allocation.where(of_job(key), client_status="failed", superseded=False)
            forced = [
                replace(one, desired_transition=replace(one.desired_transition, force_reschedule=True))
                for one in failed
            ]
            write.save(models.Allocation, forced)
        return _receipt(write, job, "job-register")


def scale_job(key: JobKey, group_name: str, count: int, *, enforce_index: int = 0) -> Receipt:
    with writing() as write:
        job = stored_job(key)
        group = job.group(group_name)
        if group is None:
            raise Invalid(f'task group "{group_name}" specified for scaling does not exist in job')
        accepting_jobs(write)
        if enforce_index:
            _enforce(enforce_index, job)
        _check_count(job, group, count)
        if any(one.active for one in models.Deployment.where(of_job(key), job_version=job.version)):
            raise Invalid("job scaling blocked due to active deployment")
        groups = [replace(one, count=count) if one is group else one for one in job.task_groups]
        return add_version(write, replace(job, task_groups=groups), job, "job-scaling")


def _check_count(job: Job, group: TaskGroup, count: int) -> None:
    policy = {key.lower(): value for key, value in (group.scaling or {}).items() if isinstance(value, int)}
    if count < 0:
        raise Invalid("scaling action count can't be negative")
    if job.on_every_node and count > 1:
        raise Invalid(f'jobs of type "{job.type}" can only be scaled between 0 and 1')
    if count < policy.get("min", 0):
        raise Invalid(f"group count was less than scaling policy minimum: {count} < {policy['min']}")
    if count > policy.get("max", count):
        raise Invalid(f"group count was greater than scaling policy maximum: {count} > {policy['max']}")
    if sum(one.count for one in job.task_groups) - group.count + count > MAX_TOTAL_COUNT:
        raise Invalid(f"total count was greater than configured job_max_count: {MAX_TOTAL_COUNT}")


def _stored_version(key: JobKey, version: int) -> Job:
    found = models.JobVersion.find(of_job(key), version=version)
    if found is None:
        raise Invalid(f'job "{key[1]}" in namespace "{key[0]}" at version {version} not found')
    return found


def revert_job(key: JobKey, version: int, *, enforce_prior_version: int | None = None) -> Receipt:
    with writing() as write:
        current = stored_job(key)
        if version == current.version:
            raise Invalid("can't revert to current version")
        if enforce_prior_version not in (None, current.version):
            raise Invalid(f"Current job has version {current.version}; enforcing version {enforce_prior_version}")
        earlier = _stored_version(key, version)
        if same_spec(earlier, current):
            return _receipt(write, current, "job-register")
        check_job(earlier, None, write.ledger.config)
        return add_version(write, earlier, current, "job-register")


def set_stability(key: JobKey, version: int, stable: bool) -> int:
    with writing() as write:
        is_current = stored_job(key).version == version
        [job] = write.save(models.JobVersion, [replace(_stored_version(key, version), stable=stable)])
        if is_current:
            write.copy(models.Job, [job])
        return write.index
