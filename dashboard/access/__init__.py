"""Who may see and do what."""

from typing import Literal

from django.http import HttpRequest

from cluster.spec.job import Job

Role = Literal["viewer", "submitter", "operator"]


def may(request: HttpRequest, role: Role) -> bool:
    """Whether the request may do what takes this role."""
    return True


def visible_job(request: HttpRequest, job: Job) -> Job:
    """The job as this request may see it."""
    return job
