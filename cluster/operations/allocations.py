"""What nodes report about allocations, and stopping one."""

from collections.abc import Iterable, Sequence

from cluster import models
from cluster.models.stored import batches
from cluster.operations.jobs import Receipt, stored_job
from cluster.operations.write import Write, writing
from cluster.spec.allocation import CLIENT_STATUSES, Allocation
from cluster.spec.base import Document
from cluster.spec.errors import Invalid, NotFound

Change = tuple[Allocation, Allocation]  # before, after


class Report(Document, frozen=True):
    id: str = ""
    client_status: str = ""
    healthy: bool | None = None


def stored_allocations(ids: Iterable[str]) -> dict[str, Allocation]:
    wanted = dict.fromkeys(ids)
    found = {one.id: one for batch in batches(wanted) for one in models.Allocation.where(uuid__in=batch)}
    if absent := [id for id in wanted if id not in found]:
        raise NotFound(f'alloc not found: "{absent[0]}"')
    return found


def report_allocations(reports: Sequence[Report]) -> int:
    for report in reports:
        if report.client_status not in CLIENT_STATUSES:
            raise Invalid(f"ClientStatus must be one of {', '.join(CLIENT_STATUSES)}, not {report.client_status!r:.40}")
    with writing() as write:
        before = stored_allocations(report.id for report in reports)
        after = dict(before)
        for report in reports:
            after[report.id] = after[report.id].reported(report.client_status, report.healthy, write.now)
        save_reported(write, [(before[id], after[id]) for id in before])
        return write.index


def save_reported(write: Write, changes: Sequence[Change]) -> None:
    changes = [(before, after) for before, after in changes if before != after]
    write.save(models.Allocation, [after for _, after in changes])

    by_deployment: dict[str, list[Change]] = {}
    for before, after in changes:
        if after.deployment_id and before.healthy != after.healthy:
            by_deployment.setdefault(after.deployment_id, []).append((before, after))
    for ids in batches(by_deployment):
        active = [one for one in models.Deployment.where(uuid__in=ids) if one.active]
        write.save(models.Deployment, [one.counting(by_deployment[one.id], write.now) for one in active], stirred=True)

    failed = {after.job_key for before, after in changes if before.live and after.client_status in ("failed", "lost")}
    write.evaluate(
        [job for job in models.Job.of_keys(failed) if not job.on_every_node and not job.stop], "alloc-failure"
    )


def stop_allocation(id: str) -> Receipt:
    """Its job's evaluation stops it, and places another."""
    with writing() as write:
        allocation = stored_allocations([id])[id]
        write.save(models.Allocation, [allocation.migrating()])
        job = stored_job(allocation.job_key)
        [evaluation] = write.evaluate([job], "alloc-stop")
        return Receipt(job, write.index, evaluation.id)
