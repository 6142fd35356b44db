"""What nodes report about allocations, and stopping one."""

from collections.abc import Sequence

from cluster.operations.jobs import Receipt
from cluster.operations.write import writing
from cluster.spec.allocation import CLIENT_STATUSES
from cluster.spec.base import Document
from cluster.spec.errors import Invalid
from cluster.spec.writes import allocations as rules
from cluster.spec.writes.jobs import stored_job


class Report(Document, frozen=True):
    id: str = ""
    client_status: str = ""
    healthy: bool | None = None


def report_allocations(reports: Sequence[Report]) -> int:
    for report in reports:
        if report.client_status not in CLIENT_STATUSES:
            raise Invalid(f"ClientStatus must be one of {', '.join(CLIENT_STATUSES)}, not {report.client_status!r:.40}")
    with writing() as write:
        before = rules.stored_allocations(write, (report.id for report in reports))
        after = dict(before)
        for report in reports:
            after[report.id] = after[report.id].reported(report.client_status, report.healthy, write.now)
        write.store(rules.reported(write, [(before[id], after[id]) for id in before]))
        return write.index


def stop_allocation(id: str) -> Receipt:
    """Its job's evaluation stops it, and places another."""
    with writing() as write:
        write.store(effects := rules.stop(write, [id]))
        [evaluation] = effects.evaluations
        return Receipt(stored_job(write, evaluation.job_key), write.index, evaluation.id)
