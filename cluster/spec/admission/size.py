"""Whether a job is within the stated limits."""

from collections.abc import Iterator

from cluster.spec import limits
from cluster.spec.job import DeviceRequest, Job, Task, TaskGroup


def size_problems(job: Job) -> Iterator[str]:
    groups = job.task_groups
    tasks = [task for group in groups for task in group.tasks]
    devices = [device for task in tasks for device in task.resources.devices]
    parts: list[Job | TaskGroup | Task | DeviceRequest] = [job, *groups, *tasks, *devices]
    rules = sum(len(part.constraints) + len(part.affinities) for part in parts)
    rules += len(job.spreads) + sum(len(group.spreads) for group in groups)
    services = [len(group.services) + sum(len(task.services) for task in group.tasks) for group in groups]
    names = [job.id, *(group.name for group in groups)]
    for what, size, limit in (
        ("task groups", len(groups), limits.MAX_GROUPS),
        ("tasks", len(tasks), limits.MAX_TASKS),
        ("constraints, affinities and spreads", rules, limits.MAX_CONSTRAINTS),
        ("services in one group", max(services, default=0), limits.MAX_SERVICES),
        ("cron specs", len(job.periodic.specs) if job.periodic else 0, limits.MAX_CRON_SPECS),
        ("bytes in its ID or a group's name", max(len(name.encode()) for name in names), limits.MAX_NAME_LENGTH),
    ):
        if size > limit:
            yield f"Job has {size} {what}; the limit is {limit}"
