"""What has changed since an index. A row is told as it is now, so states that it has passed through are merged."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from django.db.models import OuterRef, QuerySet, Subquery
from msgspec.structs import replace

from cluster import models
from cluster.models import of_job
from cluster.models.stored import Stored
from cluster.spec.base import Document
from cluster.transactions import reading

ROWS_AT_ONCE = 1_000  # of a table; more only to end with a whole write


class Change(NamedTuple):
    stamp: int
    topic: str
    key: str
    document: Document
    type: str
    first_type: str = ""  # its type for a listener whose index is before `began`
    began: int = 0
    namespace: str = ""
    filter_keys: tuple[str, ...] | None = None
    deleted: bool = False


class Changes(NamedTuple):
    found: list[Change]  # the oldest first
    up_to: int
    is_all: bool  # else newer ones were left for the next reading


def _began(row: Any, index: int, mirrored: bool) -> int:
    """A mirrored document's indexes are Nomad's, and can be compared only with each other."""
    if mirrored:
        return int(row.stamp) if index == row.spec.modify_index else 0
    return index


def _job(row: Any, mirrored: bool) -> Change:
    """Its row also changes with its allocations, which must not look like a new submission."""
    job = row.current
    began = (row.copied or 0) if mirrored else job.job_modify_index
    first_type = "JobDeregistered" if job.stop else "JobRegistered"
    return Change(row.stamp, "Job", job.id, job, "PlanResult", first_type, began, job.namespace)


def _evaluation(row: models.Evaluation, mirrored: bool) -> Change:
    one = row.spec
    keys = (one.job_id, one.deployment_id)
    return Change(row.stamp, "Evaluation", one.id, one, "EvaluationUpdated", namespace=one.namespace, filter_keys=keys)


def _allocation(row: models.Allocation, mirrored: bool) -> Change:
    one = row.spec
    if one.allocated_resources.has_sums and (
        job := models.JobVersion.find(of_job(one.job_key), version=one.job_version)
    ):
        one = replace(one, allocated_resources=one.allocated_resources.itemized(job.group(one.task_group)))
    began, keys = _began(row, one.create_index, mirrored), (one.job_id, one.deployment_id)
    return Change(row.stamp, "Allocation", one.id, one, "AllocationUpdated", "PlanResult", began, one.namespace, keys)


def _deployment(row: models.Deployment, mirrored: bool) -> Change:
    one = row.spec
    began, keys = _began(row, one.create_index, mirrored), (one.job_id,)
    first_type = "PlanResult" if one.active else "DeploymentStatusUpdate"
    return Change(
        row.stamp, "Deployment", one.id, one, "DeploymentStatusUpdate", first_type, began, one.namespace, keys
    )


def _node(row: models.Node, mirrored: bool) -> Change:
    node = row.spec
    if row.removed:
        return Change(row.stamp, "Node", node.id, replace(node, status="down"), "NodeDeregistration")
    if node.status != "ready":
        kind = "NodeStreamEvent"
    else:
        kind = "NodeRegistration" if node.scheduling_eligibility == "eligible" else "NodeDrain"
    return Change(row.stamp, "Node", node.id, node, kind, "NodeRegistration", _began(row, node.create_index, mirrored))


def _pool(row: models.NodePool, mirrored: bool) -> Change:
    return Change(row.stamp, "NodePool", row.name, row.spec, "NodePoolUpserted")


def _departure(row: models.Departure, mirrored: bool) -> Change:
    if row.table == models.NodePool.table:
        pool = models.NodePool.decoder.decode(row.document)
        return Change(row.stamp, "NodePool", pool.name, pool, "NodePoolDeleted")
    job = models.Job.decoder.decode(row.document)
    return Change(row.stamp, "Job", job.id, job, "JobDeregistered", namespace=job.namespace, deleted=True)


_Reader = Callable[[Any, bool], Change]
_TOPICS: dict[str, tuple[type[Stored[Any]], _Reader]] = {
    "NodePool": (models.NodePool, _pool),
    "Node": (models.Node, _node),
    "Job": (models.Job, _job),
    "Evaluation": (models.Evaluation, _evaluation),
    "Deployment": (models.Deployment, _deployment),
    "Allocation": (models.Allocation, _allocation),
}


def changes_after(indexes: Mapping[str, int]) -> Changes:
    """Of each of these topics, after its own index. `*` stands for all."""
    with reading():
        ledger = models.Ledger.read()
        up_to, found = ledger.index, []
        for source, read in _sources(ledger, indexes):
            newer = source.filter(stamp__lte=up_to).order_by("stamp", "pk")
            rows = list(newer[:ROWS_AT_ONCE])
            if len(rows) == ROWS_AT_ONCE:
                up_to = rows[-1].stamp
                rows += newer.filter(stamp=up_to, pk__gt=rows[-1].pk)
            found += [read(row, bool(ledger.mirror_of)) for row in rows]
    told = sorted((change for change in found if change.stamp <= up_to), key=lambda change: change.stamp)
    return Changes(told, up_to, up_to == ledger.index)


def _sources(ledger: models.Ledger, indexes: Mapping[str, int]) -> Iterator[tuple[QuerySet[Any], _Reader]]:
    """Departures come first, since one write may purge a job and store it anew."""
    for topic, (model, read) in _TOPICS.items():
        index = min(indexes.get(name, ledger.index) for name in (topic, "*"))
        if ledger.index_of(model.table) > index:
            if model in (models.Job, models.NodePool):
                yield models.Departure.objects.filter(table=model.table, stamp__gt=index), _departure
            rows: QuerySet[Any] = model._base_manager.filter(stamp__gt=index)  # with the nodes that were removed
            yield _with_copy_stamps(rows) if model is models.Job and ledger.mirror_of else rows, read


def _with_copy_stamps(jobs: QuerySet[Any]) -> Any:
    same = {name: OuterRef(name) for name in models.JobVersion.identity}
    return jobs.annotate(copied=Subquery(models.JobVersion.objects.filter(**same).values("stamp")))
