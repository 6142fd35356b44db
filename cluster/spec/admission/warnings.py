"""What is worth saying about a job that is accepted."""

from collections.abc import Iterator

from cluster.spec.admission.defaults import VOLUME_TYPES
from cluster.spec.admission.implied import uses_numa
from cluster.spec.base import Json
from cluster.spec.job import Job
from cluster.spec.reading import folded
from cluster.spec.withheld import STRIPPED, is_stripped

_RETIRED = {
    "max_client_disconnect": "lost_after",
    "prevent_reschedule_on_lost": "lost_after and replace = false",
    "stop_after_client_disconnect": "stop_on_client_after",
}


def warnings_for(job: Job, submitted: Job, raw: Json) -> list[str]:
    return [*not_modelled(job), *_doubtful(job), *_dropped_volumes(submitted), *_retired(raw)]


def not_modelled(job: Job) -> list[str]:
    """A sentence for each feature of the job that placement here takes no account of."""
    found = []
    if folded(job.multiregion).get("regions"):
        found.append("Multiregion is not modelled: the job is placed in this region alone, with its own counts.")
    for group in job.task_groups:
        for task in filter(uses_numa, group.tasks):
            found.append(f'NUMA is not modelled: the cores of task "{task.name}" may come from any NUMA node.')
        if group.max_run_duration:
            found.append(f'MaxRunDuration is not modelled: allocations of group "{group.name}" end only when reported.')
    return found


def _dropped_volumes(submitted: Job) -> Iterator[str]:
    for group in submitted.task_groups:
        for name, volume in group.volumes.items():
            if volume.type not in VOLUME_TYPES:
                yield f'Volume "{name}" of group "{group.name}" is ignored: its type must be "host" or "csi"'


def _retired(raw: Json) -> Iterator[str]:
    """Nomad still reads these, and silently does nothing with them."""
    for group in map(folded, folded(raw).get("taskgroups") or ()):
        for old, new in _RETIRED.items():
            if group.get(old.replace("_", "")):
                yield f'Group "{group.get("name")}": {old} is ignored, as in Nomad. Use a disconnect block with {new}'


def _doubtful(job: Job) -> Iterator[str]:
    if is_stripped(job):
        yield STRIPPED
    if job.periodic and job.periodic.spec:
        yield "cron is deprecated and may be removed in a future release. Use crons instead"
    if len({group.update.auto_promote for group in job.task_groups if group.update and group.update.canary}) > 1:
        yield "auto_promote must be true for all groups to enable automatic promotion"
    for group in job.task_groups:
        if any(network.m_bits for network in group.networks):
            yield f'Group "{group.name}": mbits has been deprecated. Please remove mbits from the network block'
        for task in group.tasks:
            if task.resources.networks:
                yield f'Task "{task.name}": task network resources have been deprecated. Use a group network block'
