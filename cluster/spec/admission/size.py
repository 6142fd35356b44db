"""Whether a job is within the stated limits."""

from collections.abc import Iterator

from cluster.spec import limits
from cluster.spec.job import DeviceRequest, Job, Service, Task, TaskGroup


def size_problems(job: Job) -> Iterator[str]:
    groups = job.task_groups
    tasks = [task for group in groups for task in group.tasks]
    devices = [device for task in tasks for device in task.resources.devices]
    parts: list[Job | TaskGroup | Task | DeviceRequest] = [job, *groups, *tasks, *devices]
    rules = [rule for part in parts for rule in (*part.constraints, *part.affinities)]
    spreads = len(job.spreads) + sum(len(group.spreads) for group in groups)
    patterns = {rule.r_target for rule in rules if rule.operand == "regexp"}
    services = [service for group in groups for service in group.services]
    services += [service for task in tasks for service in task.services]
    named: list[Job | TaskGroup | Task | Service] = [job, *groups, *tasks, *services]
    longest_name = max(len(name.encode()) for name in (job.id, *(part.name for part in named)))
    specs = job.periodic.specs or [job.periodic.spec] if job.periodic else []
    for what, size, limit in (
        ("task groups", len(groups), limits.MAX_GROUPS),
        ("tasks", len(tasks), limits.MAX_TASKS),
        ("constraints, affinities and spreads", len(rules) + spreads, limits.MAX_CONSTRAINTS),
        ("different regular expressions", len(patterns), limits.MAX_PATTERNS),
        ("services", len(services), limits.MAX_SERVICES),
        ("cron specs", len(specs), limits.MAX_CRON_SPECS),
        ("characters in a cron spec", max(map(len, specs), default=0), limits.MAX_CRON_LENGTH),
        ("bytes in an ID or a name", longest_name, limits.MAX_NAME_LENGTH),
    ):
        if size > limit:
            yield f"Job has {size} {what}; the limit is {limit}"
