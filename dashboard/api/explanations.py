"""Why not, and what if. None of these routes writes."""

from typing import ClassVar

from msgspec.structs import replace
from rest_framework.request import Request

from cluster import models
from cluster.spec.base import Document
from cluster.spec.change import Change, admit_change, admit_jobs
from cluster.spec.errors import Invalid
from cluster.spec.job import Job
from cluster.spec.reading import folded
from dashboard.access import Role
from dashboard.api.endpoint import Endpoint, found
from dashboard.api.job_writes import JobEndpoint, JobRequest
from scheduler import queries
from scheduler.explain.answers import Choice, Explanation, Explanations, Headroom, Stuck, WhatIf
from scheduler.queries import NodeQuery, stuck_jobs

NODES_A_PAGE, MOST_NODES_A_PAGE = 100, 10_000
_OF_NODES = ("node", "search", "reason", "step", "per_page", "next_token")


class Explaining(Endpoint):
    tables = (
        "jobs",
        "evaluations",
        "allocations",
        "deployments",
        "nodes",
        "namespaces",
        "node_pools",
        "quotas",
        "config",
    )
    writer: ClassVar[Role] = "viewer"
    is_question = True

    @property
    def query(self) -> NodeQuery:
        size = self.number("per_page") or NODES_A_PAGE
        if size > MOST_NODES_A_PAGE:
            raise Invalid(f"per_page may be at most {MOST_NODES_A_PAGE}")
        offset = self.number("next_token")
        return NodeQuery(self.text("node"), self.text("reason"), offset, size, self.text("step"), self.text("search"))

    def paged(self, explanation: Explanation) -> Explanation:
        end = self.query.offset + self.query.limit
        if any(group.nodes_matching > end for group in explanation.groups.values()):
            self.headers["X-Nomad-NextToken"] = str(end)
        return explanation

    def warned(self, explanation: Explanation, warnings: list[str]) -> Explanation:
        return self.paged(replace(explanation, warnings=list(dict.fromkeys(warnings + explanation.warnings))))


class OfJob(Explaining):
    parameters = (*_OF_NODES, "remedies")

    def get(self, request: Request, id: str) -> Explanation:
        self.as_of()
        return self.paged(queries.explain_job(self.key(id), self.query, remedies=self.flag("remedies", True)))


class OfDraft(Explaining, JobEndpoint):
    takes = JobRequest
    parameters = (*_OF_NODES, "remedies")

    def put(self, request: Request) -> Explanation:
        job, warnings = self.admitted()
        explanation = queries.preview_job(job, self.query, remedies=self.flag("remedies", True)).explanation
        return self.warned(explanation, warnings)


class JobsRequest(Document, frozen=True):
    jobs: list[Job]


class OfDrafts(Explaining):
    takes = JobsRequest
    parameters = (*_OF_NODES, "remedies")

    def put(self, request: Request) -> Explanations:
        admitted = admit_jobs(folded(self.json).get("jobs"), self.text("namespace"), models.Namespace.default_pool)
        jobs = [job for job, _ in admitted]
        if not jobs or len({job.key for job in jobs}) < len(jobs):
            raise Invalid("Jobs must list at least one job, and none twice")
        previews = queries.preview_jobs(jobs, self.query, remedies=self.flag("remedies", True))
        pairs = zip(previews, admitted, strict=True)
        return Explanations([self.warned(preview.explanation, warnings) for preview, (_, warnings) in pairs])


class OfEvaluation(Explaining):
    parameters = _OF_NODES

    def get(self, request: Request, id: str) -> Explanation:
        evaluation = found(models.Evaluation.find(uuid=id), "eval")
        self.as_of()
        return self.paged(queries.explain_evaluation(evaluation, self.query))


class OfAllocation(Explaining):
    def get(self, request: Request, id: str) -> Choice:
        allocation = found(models.Allocation.find(uuid=id), "alloc")
        self.as_of(allocation.modify_index)
        return queries.explain_allocation(allocation)


class JobHeadroom(Explaining):
    def get(self, request: Request, id: str) -> dict[str, Headroom]:
        self.as_of()
        return queries.headroom(self.key(id))


class StuckJobs(Explaining):
    parameters = ("remedies",)

    def get(self, request: Request) -> Stuck:
        self.as_of()
        return stuck_jobs(self.text("namespace"), remedies=self.flag("remedies", True))


class WhatIfChanged(Explaining):
    takes = Change
    parameters = ("remedies",)

    def put(self, request: Request) -> WhatIf:
        change = admit_change(self.json, self.text("namespace"), models.Namespace.default_pool)
        return queries.what_if(change, remedies=self.flag("remedies", True))
