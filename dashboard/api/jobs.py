"""Routes that read jobs."""

from itertools import pairwise
from typing import Any

from django.db.models import Q
from rest_framework.request import Request

from cluster import models
from cluster.models import of_job
from cluster.models.stored import Stored
from cluster.operations.write import VERSIONS_KEPT
from cluster.spec import job as spec
from cluster.spec.base import Document
from cluster.spec.diff import JobDiff
from cluster.spec.errors import Invalid
from cluster.spec.reading import load_json, read
from cluster.spec.standing import JobListing, JobSummary, Placement
from dashboard.access import SEES_SECRETS, visible_diff
from dashboard.api.endpoint import Endpoint, found
from dashboard.api.job_writes import JobEndpoint, JobReply, RegisterRequest
from dashboard.api.listing import Listing, verbatim


class JobList(Listing):
    tables = ("jobs",)
    takes_filter = True
    subject_columns = ("document", "status", "listing_document")

    def subject(self, model: type[Stored[Any]], *columns: Any) -> spec.Job:
        return models.Job(**dict(zip(self.subject_columns, columns, strict=True))).current

    def jobs(self, *conditions: Q) -> list[JobListing]:
        rows = models.Job.objects.filter(self.in_namespace(), self.prefixed("job_id"), *conditions)
        return verbatim(self.page(rows, ("namespace", "job_id"), "listing_document"), JobListing)


class Jobs(JobList, JobEndpoint):
    takes = RegisterRequest

    def get(self, request: Request) -> list[JobListing]:
        return self.jobs()

    def put(self, request: Request) -> JobReply:
        return self.register()


class OneJob(Endpoint):
    tables = ("jobs",)

    def row(self, id: str) -> models.Job:
        row = found(models.Job.objects.filter(of_job(self.key(id))).first(), "job")
        self.as_of(row.stamp)
        return row


class Job(OneJob, JobEndpoint):
    takes = RegisterRequest
    parameters = ("purge", "eval_priority")

    def get(self, request: Request, id: str) -> spec.Job:
        return self.row(id).current

    def put(self, request: Request, id: str) -> JobReply:
        return self.register(id)

    def delete(self, request: Request, id: str) -> JobReply:
        return self.deregister(id)


class Summary(OneJob):
    def get(self, request: Request, id: str) -> JobSummary:
        return self.row(id).listing.job_summary


class JobPlacement(OneJob):
    def get(self, request: Request, id: str) -> Placement:
        return self.row(id).placement


class History(Document, frozen=True):
    versions: list[spec.Job]
    diffs: list[JobDiff] | None


class Versions(OneJob):
    parameters = ("diffs",)

    def get(self, request: Request, id: str) -> History:
        if self.text("diff_tag") or self.text("diff_version"):
            raise Invalid("diff_tag and diff_version are not supported")
        row = self.row(id)
        earlier = models.JobVersion.objects.filter(of_job(row.key), version__lt=row.spec.version).order_by("-version")
        versions = [row.current, *models.JobVersion.specs(earlier[: VERSIONS_KEPT - 1])]
        diffs = [visible_diff(request, old, new) for new, old in pairwise(versions)] if self.flag("diffs") else None
        return History(versions, diffs)


class Source(OneJob):
    reader = SEES_SECRETS
    parameters = ("version",)

    def get(self, request: Request, id: str) -> spec.Submission:
        self.as_of()
        stored = models.JobVersion.objects.filter(of_job(self.key(id)), version=self.number("version"))
        text = found(stored.exclude(submission="").values_list("submission", flat=True).first(), "job source")
        return read(load_json(text.encode()), spec.Submission)
