"""Validation of a task."""

from collections.abc import Iterator

from cluster.spec.admission.placement_rules import affinity_problems, constraint_problems
from cluster.spec.admission.wording import duration, repeats, within
from cluster.spec.blocks import Template
from cluster.spec.job import DeviceRequest, Job, Resources, Task, TaskGroup
from cluster.spec.limits import MAX_AMOUNT

_NO_MEMORY_LIMIT = -1


def task_problems(job: Job, group: TaskGroup, task: Task) -> Iterator[str]:
    if not task.name:
        yield "Missing task name"
    if "/" in task.name or "\\" in task.name:
        yield "Task name cannot include slashes"
    if task.name == "alloc":
        yield 'Task cannot be named "alloc"'
    if not task.driver:
        yield "Missing task driver"
    if task.lifecycle and task.lifecycle.hook not in ("prestart", "poststart", "poststop"):
        yield f'Lifecycle validation failed: invalid hook: "{task.lifecycle.hook}"; use prestart, poststart or poststop'
    ours, groups = (consul.partition if consul else "" for consul in (task.consul, group.consul))
    if ours and groups and ours != groups:
        yield f'task.consul.partition "{ours}" must match group.consul.partition "{groups}" if both are set'
    yield from _shutdown_problems(job, group, task)
    yield from _resource_problems(task.resources)
    yield from _log_problems(task, group)
    yield from constraint_problems(task.constraints, level="task")
    yield from affinity_problems(task.affinities, job.type)
    yield from _file_problems(task, group)


def _shutdown_problems(job: Job, group: TaskGroup, task: Task) -> Iterator[str]:
    if task.kill_timeout < 0:
        yield "KillTimeout must be a positive value"
    if task.shutdown_delay < 0:
        yield "ShutdownDelay must be a positive value"
    if job.type == "service" and group.update and 0 < group.update.progress_deadline < task.kill_timeout:
        deadline = duration(group.update.progress_deadline)
        yield f"KillTimeout ({duration(task.kill_timeout)}) longer than the group's ProgressDeadline ({deadline})"


def _resource_problems(resources: Resources) -> Iterator[str]:
    memory = resources.memory_mb
    if resources.cores > 0 and resources.cpu > 0:
        yield "Task can only ask for 'cpu' or 'cores' resource, not both."
    if resources.cpu < 1 and resources.cores == 0:
        yield f"minimum CPU value is 1; got {resources.cpu}"
    elif min(resources.cpu, resources.cores) < 0:
        yield "CPU and Cores cannot be negative"
    if memory < 10:
        yield f"minimum MemoryMB value is 10; got {memory}"
    if resources.memory_max_mb not in (0, _NO_MEMORY_LIMIT) and resources.memory_max_mb < memory:
        yield f"MemoryMaxMB value ({resources.memory_max_mb}) should be larger than MemoryMB value ({memory})"
    if resources.secrets_mb > max(memory, 0):
        yield f"SecretsMB value ({resources.secrets_mb}) cannot be larger than MemoryMB value ({memory})"
    if resources.secrets_mb < 0:
        yield f"SecretsMB value ({resources.secrets_mb}) cannot be negative"
    if max(resources.cpu, resources.cores, memory, resources.memory_max_mb) > MAX_AMOUNT:
        yield f"CPU, Cores, MemoryMB and MemoryMaxMB are each limited to {MAX_AMOUNT}"
    for position, device in enumerate(resources.devices, 1):
        yield from within(f"Device {position}", _device_problems(device))


def _device_problems(device: DeviceRequest) -> Iterator[str]:
    if not device.name:
        yield "device name must be given as one of the following: type, vendor/type, or vendor/type/name"
    if not 0 <= device.count <= MAX_AMOUNT:
        yield f"device count must be between 0 and {MAX_AMOUNT}; got {device.count}"
    yield from constraint_problems(device.constraints, level="device")
    yield from affinity_problems(device.affinities)


def _log_problems(task: Task, group: TaskGroup) -> Iterator[str]:
    logs, disk_mb = task.log_config, group.ephemeral_disk.size_mb
    if logs.max_files < 1:
        yield f"minimum number of files is 1; got {logs.max_files}"
    if logs.max_file_size_mb < 1:
        yield f"minimum file size is 1MB; got {logs.max_file_size_mb}"
    if (logs_mb := logs.max_files * logs.max_file_size_mb) >= disk_mb:
        yield f"log storage ({logs_mb} MB) must be less than requested disk capacity ({disk_mb} MB)"


def _file_problems(task: Task, group: TaskGroup) -> Iterator[str]:
    for position, mount in enumerate(task.volume_mounts):
        if mount.volume not in group.volumes:
            yield f'Volume Mount ({position}) references undefined volume "{mount.volume}"'
    for position, artifact in enumerate(task.artifacts, 1):
        if not artifact.getter_source:
            yield f"Artifact {position} validation failed: source must be specified"
    for position, template in enumerate(task.templates, 1):
        yield from within(f"Template {position}", _template_problems(template))
    for position, _, first in repeats(template.dest_path for template in task.templates):
        yield f"Template {position} has same destination as {first}"
    for secret in task.secrets:
        if secret.provider == "vault" and not task.vault:
            yield f'Secret "{secret.name}" has provider "vault" but no vault block'


def _template_problems(template: Template) -> Iterator[str]:
    if not template.source_path and not template.embedded_tmpl:
        yield "Must specify a source path or have an embedded template"
    if not template.dest_path:
        yield "Must specify a destination for the template"
    if template.change_mode not in ("noop", "signal", "script", "restart"):
        yield "Invalid change mode. Must be one of the following: noop, signal, script, restart"
    if template.change_mode == "signal" and not template.change_signal:
        yield "Must specify signal value when change mode is signal"
