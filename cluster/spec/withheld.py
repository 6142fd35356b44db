"""A mirror, or a snapshot's copy, stores a job without its secrets. Such a job holds keyed digests in their place."""

from collections.abc import Callable

from cluster.spec.job import Job

# The one key of Meta. The job's covers all that was left out. A group's changes when its allocations must be replaced.
DIGEST = "placewise_withheld"
STRIPPED = "This job was stored without its Env, Meta, task config and templates. Running it in Nomad would erase them."

_strip: Callable[[Job], Job] | None = None


def strip_with(strip: Callable[[Job], Job]) -> None:
    """Called at start-up, since a digest takes the secret key."""
    global _strip
    _strip = strip


def stripped(job: Job) -> Job:
    return _strip(job) if _strip else job


def is_stripped(job: Job) -> bool:
    return any(DIGEST in group.meta for group in job.task_groups)


def like_for_like(old: Job, new: Job) -> tuple[Job, Job]:
    """A stripped job can be compared only with another."""
    return (old, new) if is_stripped(old) == is_stripped(new) else (stripped(old), stripped(new))
