"""What nodes report about allocations, and stopping one."""

from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from cluster.operations.jobs import Receipt
from cluster.operations.write import Write, writing
from cluster.spec.allocation import CLIENT_STATUSES, ENDED, Allocation
from cluster.spec.base import Document
from cluster.spec.errors import Invalid
from cluster.spec.limits import MAX_TASKS
from cluster.spec.tasks import TaskState, as_stored, check_states
from cluster.spec.writes import allocations as rules
from cluster.spec.writes.jobs import stored_job


class Report(Document, frozen=True):
    id: str = ""
    client_status: str = ""
    healthy: bool | None = None
    task_states: dict[str, TaskState] | None = None  # in place of all that were reported before


def report_allocations(reports: Sequence[Report]) -> int:
    for report in reports:
        if report.client_status not in CLIENT_STATUSES:
            raise Invalid(f"ClientStatus must be one of {', '.join(CLIENT_STATUSES)}, not {report.client_status!r:.40}")
        if report.task_states:
            check_states(report.task_states)
    with writing() as write:
        before = rules.stored_allocations(write, (report.id for report in reports))
        after = dict(before)
        for report in reports:
            after[report.id] = _after(after[report.id], report, write.now)
        write.store(rules.reported(write, [(before[id], after[id]) for id in before]))
        return write.index


def _after(allocation: Allocation, report: Report, now: int) -> Allocation:
    """A report that its end has overtaken changes no task."""
    if report.task_states is not None and (report.client_status in ENDED or not allocation.ended):
        _check_names(allocation, report.task_states)
        allocation = replace(allocation, task_states=as_stored(report.task_states, now))
    return allocation.reported(report.client_status, report.healthy, now)


def _check_names(allocation: Allocation, tasks: Collection[str]) -> None:
    resources = allocation.allocated_resources
    if len(tasks) > MAX_TASKS:
        raise Invalid(f"TaskStates may hold at most {MAX_TASKS} tasks")
    if not resources.has_sums and (unknown := [name for name in tasks if name not in resources.tasks]):
        known = ", ".join(resources.tasks)
        raise Invalid(f"TaskStates names {unknown[0]!r:.60}, but the tasks of allocation {allocation.id} are {known}")


def tell_stops(write: Write, ids: Collection[str]) -> None:
    for key, count in Counter(allocation.job_key for allocation in write.allocations(ids).values()).items():
        some = f"{count} allocations of {key[1]} were" if count > 1 else f"An allocation of {key[1]} was"
        write.chronicle.asked_for(f"{some} told to stop, and be placed again.", key)


def stop_allocation(id: str) -> Receipt:
    """Its job's evaluation stops it, and places another."""
    with writing() as write:
        write.store(effects := rules.stop(write, [id]))
        tell_stops(write, [id])
        [evaluation] = effects.evaluations
        return Receipt(stored_job(write, evaluation.job_key), write.index, evaluation.id)
