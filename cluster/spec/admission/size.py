"""Whether a job is within the stated limits."""

from collections.abc import Iterator

from cluster.spec import limits
from cluster.spec.job import DeviceRequest, Job, Service, Task, TaskGroup


def size_problems(job: Job) -> Iterator[str]:
    groups = job.task_groups
    tasks = [task for group in groups for task in group.tasks]
    devices = [device for task in tasks for device in task.resources.devices]
    devices_by_group = (sum(len(task.resources.devices) for task in group.tasks) for group in groups)
    networks = [network for group in groups for network in group.networks]
    networks += [network for task in tasks for network in task.resources.networks]
    parts: list[Job | TaskGroup | Task | DeviceRequest] = [job, *groups, *tasks, *devices]
    rules = [rule for part in parts for rule in (*part.constraints, *part.affinities)]
    spreads = len(job.spreads) + sum(len(group.spreads) for group in groups)
    inherited = (len(job.constraints) + len(job.affinities) + len(job.spreads)) * len(groups)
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
        ("job-level constraints, affinities and spreads, counted once for each group", inherited, limits.MAX_INHERITED),
        ("device requests in one group", max(devices_by_group, default=0), limits.MAX_DEVICES),
        (
            "ports",
            sum(len(network.reserved_ports) + len(network.dynamic_ports) for network in networks),
            limits.MAX_PORTS,
        ),
        ("volumes", sum(len(group.volumes) for group in groups), limits.MAX_VOLUMES),
        ("different regular expressions", len(patterns), limits.MAX_PATTERNS),
        ("canaries", sum(max(group.update.canary, 0) for group in groups if group.update), limits.MAX_TOTAL_COUNT),
        ("services", len(services), limits.MAX_SERVICES),
        ("cron specs", len(specs), limits.MAX_CRON_SPECS),
        ("characters in a cron spec", max(map(len, specs), default=0), limits.MAX_CRON_LENGTH),
        ("bytes in an ID or a name", longest_name, limits.MAX_NAME_LENGTH),
    ):
        if size > limit:
            yield f"Job has {size} {what}; the limit is {limit}"
