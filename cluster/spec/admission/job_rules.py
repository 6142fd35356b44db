"""Validation of a job and its groups. Problems keep Nomad's key phrases, which people search for."""

from collections.abc import Iterator

from cluster.spec import cron
from cluster.spec.admission.network_rules import network_problems, service_problems
from cluster.spec.admission.placement_rules import affinity_problems, constraint_problems, spread_problems
from cluster.spec.admission.policy_rules import policy_problems
from cluster.spec.admission.task_rules import task_problems
from cluster.spec.admission.wording import repeats, within
from cluster.spec.job import Job, Parameterized, Periodic, TaskGroup, VolumeRequest
from cluster.spec.limits import MAX_AMOUNT, MAX_TOTAL_COUNT
from cluster.spec.volume import ACCESS_MODES, ONE_READER, ONE_WRITER, READER_MODES, READERS_AND_ONE_WRITER

_JOB_TYPES = ("service", "batch", "system", "sysbatch")


def job_problems(job: Job) -> Iterator[str]:
    yield from _header_problems(job)
    yield from constraint_problems(job.constraints)
    yield from affinity_problems(job.affinities, job.type)
    yield from spread_problems(job.spreads, job.type)
    if job.periodic and job.periodic.enabled:
        if not job.runs_to_completion:
            yield 'Periodic can only be used with "batch" or "sysbatch" scheduler'
        yield from _periodic_problems(job.periodic)
    if job.parameterized_job:
        if not job.runs_to_completion:
            yield 'Parameterized job can only be used with "batch" or "sysbatch" scheduler'
        yield from _parameter_problems(job.parameterized_job)
    if not job.task_groups:
        yield "Missing job task groups"
    for position, name, first in repeats(group.name for group in job.task_groups):
        yield f"Job task group {position} redefines '{name}' from group {first}"
    if (total := sum(group.count for group in job.task_groups)) > MAX_TOTAL_COUNT:
        yield f"total count was greater than configured job_max_count: {total} > {MAX_TOTAL_COUNT}"
    for position, group in enumerate(job.task_groups, 1):
        yield from within(f"Task group {group.name or position}", _group_problems(job, group))


def _header_problems(job: Job) -> Iterator[str]:
    if not job.id:
        yield "Missing job ID"
    elif not job.name:
        yield "Missing job name"
    if " " in job.id:
        yield "Job ID contains a space"
    if job.type not in _JOB_TYPES:
        yield f'Invalid job type: "{job.type}". The types are: {", ".join(_JOB_TYPES)}'
    if not 1 <= job.priority <= 100:
        yield "job priority must be between [1, 100]"
    if "" in job.datacenters:
        yield "Job datacenter must be non-empty string"
    if job.payload:
        yield "job can't be submitted with a payload, only dispatched"


def _periodic_problems(periodic: Periodic) -> Iterator[str]:
    if periodic.spec and periodic.specs:
        yield "Only cron or crons may be used"
    if not periodic.spec and not periodic.specs:
        yield "Must specify a spec"
    if periodic.spec_type != "cron":
        yield f'Unknown periodic specification type "{periodic.spec_type}"'
    try:
        cron.time_zone(periodic.time_zone)
    except ValueError as error:
        yield f'Invalid time zone "{periodic.time_zone}": {error}'
    for spec in [periodic.spec] if periodic.spec else periodic.specs:
        try:
            cron.translate(spec)
        except ValueError as error:
            yield f'Invalid cron spec "{spec}": {error}'


def _parameter_problems(parameterized: Parameterized) -> Iterator[str]:
    if parameterized.payload not in ("optional", "required", "forbidden"):
        yield f'Unknown payload requirement: "{parameterized.payload}"'
    if both := sorted(set(parameterized.meta_required) & set(parameterized.meta_optional)):
        yield f"Required and optional meta keys should be disjoint. Following keys exist in both: {', '.join(both)}"


def _group_problems(job: Job, group: TaskGroup) -> Iterator[str]:
    if not group.name:
        yield "Missing task group name"
    if group.count < 0:
        yield "Task group count can't be negative"
    if group.count > 1 and job.type == "system":
        yield f"Job task group {group.name} has count {group.count}. Count cannot exceed 1 with system scheduler"
    if group.ephemeral_disk.size_mb < 10:
        yield f"minimum DiskMB value is 10; got {group.ephemeral_disk.size_mb}"
    if group.ephemeral_disk.size_mb > MAX_AMOUNT:
        yield f"The ephemeral disk's SizeMB is limited to {MAX_AMOUNT}"
    if (group.shutdown_delay or 0) < 0:
        yield "ShutdownDelay must be a positive value"
    if group.max_run_duration and not job.runs_to_completion:
        yield 'MaxRunDuration can only be used with "batch" or "sysbatch" scheduler'
    if (group.max_run_duration or 0) < 0:
        yield "MaxRunDuration can't be negative"
    yield from constraint_problems(group.constraints)
    yield from affinity_problems(group.affinities, job.type)
    yield from spread_problems(group.spreads, job.type)
    yield from policy_problems(job, group)
    yield from network_problems(group)
    yield from service_problems(group)
    for name, volume in group.volumes.items():
        yield from within(f"Volume {name}", _volume_problems(job, group, volume))
    if not group.tasks:
        yield "Missing tasks for task group"
    if sum(task.leader for task in group.tasks) > 1:
        yield "Only one task may be marked as leader"
    for position, name, first in repeats(task.name for task in group.tasks):
        yield f"Task {position} redefines '{name}' from task {first}"
    for position, task in enumerate(group.tasks, 1):
        yield from within(f"Task {task.name or position}", task_problems(job, group, task))


def _volume_problems(job: Job, group: TaskGroup, volume: VolumeRequest) -> Iterator[str]:
    if not volume.source:
        yield "volume has an empty source"
    if volume.per_alloc and job.on_every_node:
        yield "volume cannot be per_alloc for system or sysbatch jobs"
    if volume.per_alloc and group.update and group.update.canary:
        yield "volume cannot be per_alloc when canaries are in use"
    if volume.per_alloc and volume.sticky:
        yield "volume cannot be per_alloc and sticky at the same time"
    if volume.type == "host" and volume.mount_options is not None:
        yield "host volumes cannot have mount options"
    if volume.type == "host" and volume.access_mode not in ("", *ACCESS_MODES["host"]):
        yield f"host volumes cannot be mounted with {volume.access_mode} access mode"
    if volume.type == "csi":
        yield from _csi_problems(volume, shared=group.count > 1 and not volume.per_alloc)


def _csi_problems(volume: VolumeRequest, *, shared: bool) -> Iterator[str]:
    mode = volume.access_mode
    if not volume.attachment_mode:
        yield "CSI volumes must have an attachment mode"
    if not mode:
        yield "CSI volumes must have an access mode"
    if mode in READER_MODES and not volume.read_only:
        yield f"{mode} volumes must be read-only"
    sole = {ONE_READER: "reader", ONE_WRITER: "reader or writer"}
    sole |= {} if volume.read_only else {READERS_AND_ONE_WRITER: "writer"}
    if shared and mode in sole:
        yield f"volume with {mode} access mode allows only one {sole[mode]}"
