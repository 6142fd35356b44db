"""What pages ask about a visitor."""

from django.http import HttpRequest
from msgspec.structs import replace

from cluster import models
from cluster.operations.records import StoredRecords
from cluster.spec.change import Change
from cluster.spec.job import Job
from cluster.spec.withheld import is_stripped
from dashboard.access import EVERYWHERE, SEES_SECRETS, Role, may, rights_of
from dashboard.pages.forecast import Forecast


def sees_whole_jobs(request: HttpRequest, *jobs: Job) -> bool:
    """A mirror or a snapshot lacks a job's Env and config, and a viewer may not see them. The rest would erase them."""
    whole = all(may(request, SEES_SECRETS, job.namespace) and not is_stripped(job) for job in jobs)
    return whole and not models.Ledger.read().mirror_of


def lack_for(request: HttpRequest, role: Role, forecast: Forecast) -> str:
    """What it would take for this visitor to apply a remedy. Empty if they may."""
    if may(request, role):
        return ""
    if not all(may(request, role, namespace) for namespace in _namespaces_written(forecast.change)):
        return f"the {role} role" + " in every namespace" * rights_of(request).may_somewhere(role)
    disturbed = (job for job in forecast.touched if job.evicted or job.moved or job.stranded or job.stopped)
    if not all(may(request, "submitter", job.namespace) for job in disturbed):
        return "a role in another namespace, as it stops work there"
    return ""


def _namespaces_written(change: Change) -> set[str]:
    """Any other part of a change is the whole cluster's."""
    if replace(change, job=None, jobs=[], volumes=[], stop_jobs=[], stop_allocs=[]) != Change():
        return {EVERYWHERE}
    stopped = StoredRecords().allocations(change.stop_allocs).values()
    return {
        *(job.namespace for job in change.all_jobs),
        *(volume.namespace for volume in change.volumes),
        *(name.namespace for name in change.stop_jobs),
        *(allocation.namespace for allocation in stopped),
    } or {EVERYWHERE}
