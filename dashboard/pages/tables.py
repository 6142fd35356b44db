"""The columns of each list's CSV file. None holds a part of a job that viewers may not see."""

from collections.abc import Iterable, Iterator, Mapping

from django.db.models import QuerySet

from cluster import models
from cluster.spec.amounts import unit_of
from cluster.spec.base import JobKey
from cluster.spec.quota import by_dimension
from dashboard.access.scopes import namespaces_in_sight
from dashboard.pages.export import Cells, Table, utc
from dashboard.pages.gauges import NODE_ROWS
from scheduler.explain.answers import Stall
from scheduler.queries import Row, Snapshot


def job_table(jobs: QuerySet[models.Job], stalled: Mapping[JobKey, Stall]) -> Table:
    def rows() -> Iterator[Cells]:
        for job in jobs.iterator():
            placement = job.placement
            desired = sum(group.desired for group in placement.groups.values())
            old = sum(group.outdated for group in placement.groups.values())
            told = job.state, job.cause, placement.summary
            stall = (stalled[job.key].kind, stalled[job.key].text) if job.key in stalled else ("", "")
            yield job.job_id, job.namespace, job.type, *told, desired, job.missing, old, utc(job.waiting_since), *stall

    columns = "Job, Namespace, Type, State, Cause, Summary, Desired, Missing, Of older versions, Waiting since (UTC)"
    return Table("jobs", f"{columns}, Stall, Stall in words", rows)


def allocation_table(allocations: QuerySet[models.Allocation]) -> Table:
    def rows() -> Iterator[Cells]:
        for text in allocations.values_list("document", flat=True).iterator():
            found = models.Allocation.decoder.decode(text)
            held = found.allocated_resources.footprint
            names = found.id, found.name, found.namespace, found.job_id, found.job_version
            where = found.node_name, found.node_id, found.client_status, found.desired_status
            yield *names, *where, held.cpu, held.memory_mb, utc(found.create_time)

    columns = "ID, Name, Namespace, Job, Version, Node, Node ID, Status, Desired, CPU (MHz), Memory (MB), Created (UTC)"
    return Table("allocations", columns, rows)


def node_table(snapshot: Snapshot, positions: Iterable[int]) -> Table:
    def rows() -> Iterator[Cells]:
        for at in positions:
            node = snapshot.fleet.nodes[at]
            used, usable = snapshot.usage.used[:, at].tolist(), snapshot.fleet.capacity[:, at].tolist()
            names = node.name, node.id, node.state, node.datacenter, node.node_pool, node.node_class
            yield *names, *(side[row] for row in NODE_ROWS.values() for side in (used, usable)), used[Row.ALLOCATIONS]

    amounts = (f"{side} {name} ({unit_of(name)})" for name in NODE_ROWS for side in ("Used", "Usable"))
    return Table("nodes", f"Node, ID, State, Datacenter, Pool, Class, {', '.join(amounts)}, Allocations", rows)


def quota_table(snapshot: Snapshot, quotas: QuerySet[models.Quota]) -> Table:
    """A row for each limit, and one for a quota that has none."""

    def rows() -> Iterator[Cells]:
        for quota in models.Quota.specs(quotas):
            names = quota.name, quota.description, " ".join(namespaces_in_sight(snapshot, quota.name))
            limits: list[Cells] = []
            for limit in quota.limits:
                used = by_dimension(snapshot.use_of(quota.name).against(limit.region_limit))
                amounts = by_dimension(limit.region_limit).items()
                limits += [(limit.region, name, unit_of(name), used[name], most) for name, most in amounts if most]
            yield from ((*names, *cells) for cells in limits or [[""] * 5])

    return Table("quotas", "Quota, Description, Namespaces, Region, Dimension, Unit, Used, Limit", rows)
