"""A remedy's change, as it is carried out by hand."""

from typing import TypeVar

from msgspec.structs import replace

from cluster.spec import instructions
from cluster.spec.job import Job, Task, TaskGroup
from cluster.spec.patches.edits import as_hcl, edits_between
from cluster.spec.sight import veiled
from scheduler.core.world import World
from scheduler.explain.answers import ClusterRemedy, Remedy

R = TypeVar("R", bound=Remedy | ClusterRemedy)


def with_instructions(remedy: R, world: World, job: Job | None = None) -> R:
    """`job` is what the remedy's own was made from."""
    change = remedy.change
    nodes = [(world.snapshot.fleet.node(node.id), node) for node in change.nodes]
    commands = [
        *map(instructions.quota_command, change.quotas),
        *(instructions.config_commands(world.config, change.scheduler_config) if change.scheduler_config else ()),
        *(command for old, new in nodes if old for command in instructions.node_commands(old, new)),
        *map(instructions.stop_command, veiled(list(world.allocations(change.stop_allocs).values()))),
        *map(instructions.volume_command, change.volumes),
        *(instructions.job_command("stop", (name.namespace, name.id)) for name in change.stop_jobs),
        *map(instructions.detach_command, change.detach),
    ]
    if job and world.source.is_mirror and not change.job and (change.volumes or change.stop_jobs or change.detach):
        commands.append(instructions.job_command("eval", job.key))  # Nomad does not retry for a volume
    edits = as_hcl(edits_between(job, change.job)) if job and change.job else []
    asking = change.job or job
    config = instructions.client_config(nodes, _attributes_asked(asking) if asking else ())
    return replace(remedy, edits=edits, commands=commands, client_config=config)


def _attributes_asked(job: Job) -> set[str]:
    parts: list[Job | TaskGroup | Task] = [
        job,
        *job.task_groups,
        *(task for group in job.task_groups for task in group.tasks),
    ]
    targets = {constraint.l_target for part in parts for constraint in part.constraints}
    return {target[len("${attr.") : -1] if target.startswith("${attr.") else target for target in targets}
