"""Registering, stopping, scaling, reverting and evaluating jobs."""

from dataclasses import dataclass

from msgspec.structs import replace

from cluster import models
from cluster.history.secrets import forget_secrets_of
from cluster.models import of_job
from cluster.models.stored import to_text
from cluster.operations.together import write_together
from cluster.operations.write import Write, writing
from cluster.spec.base import JobKey
from cluster.spec.errors import Invalid
from cluster.spec.job import Job, Submission, TaskGroup
from cluster.spec.job_updates import same_spec
from cluster.spec.limits import MAX_TOTAL_COUNT
from cluster.spec.succession import next_version
from cluster.spec.writes import jobs as rules
from cluster.spec.writes.jobs import check_accepting, check_scopes, stored_job
from cluster.spec.writes.state import Effects
from cluster.spec.writes.volumes import released


@dataclass(frozen=True)
class Receipt:
    job: Job
    index: int
    eval_id: str = ""  # empty for a periodic or parameterized job
    warnings: tuple[str, ...] = ()


def _stored(write: Write, job: Job, effects: Effects, warnings: tuple[str, ...] = ()) -> Receipt:
    write.store(effects)
    return Receipt(job, write.index, effects.evaluations[0].id if effects.evaluations else "", warnings)


def register_job(
    job: Job,
    *,
    enforce_index: int | None = None,
    preserve_counts: bool = False,
    eval_priority: int = 0,
    submission: Submission | None = None,
) -> Receipt:
    """Takes a job from `admit`. `enforce_index` is the JobModifyIndex that the caller last saw, or 0 for a new job."""

    def register(write: Write) -> Receipt:
        check_accepting(write)
        new, current = rules.with_pool(write, job), write.job(job.key)
        if enforce_index is not None:
            _enforce(enforce_index, current)
        warnings = rules.check_job(write, new, current)
        if preserve_counts and current:
            groups = [replace(group, count=(current.group(group.name) or group).count) for group in new.task_groups]
            new = replace(new, task_groups=groups)
        effects = rules.register(write, new, current, eval_priority)
        effects.submission = submission
        return _stored(write, effects.jobs[0] if effects.jobs else current or new, effects, tuple(warnings))

    return write_together(job.key, register)


def keep_file(key: JobKey, submission: Submission) -> bool:
    """Makes this the current version's file, which registering an unchanged job does not. Says if it is new."""
    with writing() as write:
        version, text = stored_job(write, key).version, to_text(submission)
        if models.JobVersion.objects.filter(of_job(key), version=version, submission=text).exists():
            return False
        write.copy(models.JobVersion, [_stored_version(key, version)], submission=text)
        write.chronicle.asked_for(f"The file of {key[1]}'s version {version} was saved.", key)
        return True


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


def add_version(write: Write, job: Job, current: Job | None, trigger: str, eval_priority: int = 0) -> Receipt:
    job = next_version(job, current, write.index, write.now)
    effects = rules.evaluate(write, job, trigger, eval_priority)
    effects.jobs = [job]
    return _stored(write, job, effects)


def stop_job(key: JobKey, *, purge: bool = False, eval_priority: int = 0) -> Receipt:
    with writing() as write:
        job = stored_job(write, key)
        if not purge:
            effects = rules.stop(write, job, eval_priority)
            return _stored(write, effects.jobs[0], effects)
        held = models.Allocation.objects.filter(of_job(key), holding__contains='"csi"')
        mounted = models.Allocation.specs(held) if job.uses_csi else []
        forget_job(write, job)
        write.queue(released(write, [allocation.reported("complete", None, write.now) for allocation in mounted]))
        return _stored(write, job, rules.evaluate(write, job, "job-deregister", eval_priority))


def forget_job(write: Write, job: Job) -> None:
    """Deletes all of a job but its evaluations."""
    for model in (models.Allocation, models.Deployment, models.JobVersion, models.Job):
        write.delete(model.objects.filter(of_job(job.key)))
    # Also when it is only collected, since it can't be purged afterwards. A mirror has stored no more than it may keep.
    if not write.ledger.mirror_of:
        forget_secrets_of(job.key)
    if job.parent_id:
        write.touch([(job.namespace, job.parent_id)])


def evaluate_job(key: JobKey, *, force_reschedule: bool = False) -> Receipt:
    with writing() as write:
        job = stored_job(write, key)
        if job.is_template:
            raise Invalid(f"can't evaluate {'periodic' if job.periodic else 'parameterized'} job")
        check_scopes(write, job)
        if force_reschedule:
            failed = models.Allocation.where(of_job(key), client_status="failed", superseded=False)
            forced = [
                replace(allocation, desired_transition=replace(allocation.desired_transition, force_reschedule=True))
                for allocation in failed
            ]
            write.save(models.Allocation, forced)
        write.chronicle.asked_for(f"{job.id} was {'rescheduled' if force_reschedule else 'evaluated again'}.", key)
        return _stored(write, job, rules.evaluate(write, job, "job-register"))


def scale_job(key: JobKey, group_name: str, count: int, *, enforce_index: int = 0) -> Receipt:
    with writing() as write:
        job = stored_job(write, key)
        group = job.group(group_name)
        if group is None:
            raise Invalid(f'task group "{group_name}" specified for scaling does not exist in job')
        check_accepting(write)
        check_scopes(write, job)
        if enforce_index:
            _enforce(enforce_index, job)
        _check_count(job, group, count)
        if any(deployment.active for deployment in models.Deployment.where(of_job(key), job_version=job.version)):
            raise Invalid("job scaling blocked due to active deployment")
        groups = [replace(other, count=count) if other is group else other for other in job.task_groups]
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
    if sum(other.count for other in job.task_groups) - group.count + count > MAX_TOTAL_COUNT:
        raise Invalid(f"total count was greater than configured job_max_count: {MAX_TOTAL_COUNT}")


def _stored_version(key: JobKey, version: int) -> Job:
    found = models.JobVersion.find(of_job(key), version=version)
    if found is None:
        raise Invalid(f'job "{key[1]}" in namespace "{key[0]}" at version {version} not found')
    return found


def revert_job(key: JobKey, version: int, *, enforce_prior_version: int | None = None) -> Receipt:
    with writing() as write:
        current = stored_job(write, key)
        if version == current.version:
            raise Invalid("can't revert to current version")
        if enforce_prior_version not in (None, current.version):
            raise Invalid(f"Current job has version {current.version}; enforcing version {enforce_prior_version}")
        earlier = _stored_version(key, version)
        check_accepting(write)
        check_scopes(write, earlier)
        rules.check_allowed(write, earlier)
        if same_spec(earlier, current):
            return _stored(write, current, rules.evaluate(write, current, "job-register"))
        return add_version(write, earlier, current, "job-register")


def set_stability(key: JobKey, version: int, stable: bool) -> int:
    with writing() as write:
        stored_job(write, key)
        write.store(Effects(marked=[replace(_stored_version(key, version), stable=stable)]))
        write.chronicle.asked_for(
            f"Version {version} of {key[1]} was marked {'stable' if stable else 'unstable'}.", key
        )
        return write.index
