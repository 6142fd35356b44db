"""The two questions that pages ask about a visitor."""

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from cluster import models
from cluster.spec.job import Job
from cluster.spec.withheld import is_stripped
from dashboard.access.redaction import SEES_SECRETS
from dashboard.access.roles import Role, may, refusal


def require(request: HttpRequest, role: Role) -> None:
    if not may(request, role):
        raise PermissionDenied(refusal(request, role))


def sees_whole_jobs(request: HttpRequest, *jobs: Job) -> bool:
    """A mirror or a snapshot lacks a job's Env and config, and a viewer may not see them. The rest would erase them."""
    return may(request, SEES_SECRETS) and not any(map(is_stripped, jobs)) and not models.Ledger.read().mirror_of
