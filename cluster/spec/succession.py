"""How a submitted job follows the one already stored under its ID."""

from msgspec.structs import replace

from cluster.spec.errors import Invalid
from cluster.spec.job import Job
from cluster.spec.job_updates import same_spec
from cluster.spec.withheld import is_stripped


def check_succession(job: Job, current: Job | None) -> None:
    if current is None:
        return
    if job.type != current.type:
        raise Invalid(f'cannot update job from type "{current.type}" to "{job.type}"')
    if is_stripped(job) and not is_stripped(current):
        raise Invalid("cannot update a whole job from a copy without its Env, Meta, task config and templates")
    if current.dispatched:
        raise Invalid("cannot update dispatched job")
    for kind, was, will in (
        ("periodic", current.periodic, job.periodic),
        ("parameterized", current.parameterized_job, job.parameterized_job),
    ):
        if (was is None) != (will is None):
            change = f"non-{kind} job to being {kind}" if was is None else f"{kind} job to being non-{kind}"
            raise Invalid(f"cannot update {change}")


def next_version(job: Job, current: Job | None, index: int, now: int) -> Job:
    return replace(
        job,
        version=current.version + 1 if current else 0,
        parent_id=current.parent_id if current else job.parent_id,
        status="",
        stable=False,
        submit_time=now,
        create_index=current.create_index if current else index,
        modify_index=index,
        job_modify_index=index,
    )


def as_registered(job: Job, current: Job | None, index: int, now: int) -> Job:
    """The job as it would be stored. An unchanged job keeps its version."""
    return current if current and same_spec(job, current) else next_version(job, current, index, now)
