"""Routes that change a job, or try a change out."""

from typing import Any, ClassVar

import msgspec
from msgspec import field
from msgspec.structs import replace
from rest_framework.request import Request

from cluster import models, operations
from cluster.operations import Receipt
from cluster.spec.admission import Admitted, DefaultPool, admit, canonical, unwrap
from cluster.spec.base import Document, Json
from cluster.spec.children import Dispatch
from cluster.spec.diff import annotate
from cluster.spec.errors import Invalid, NotFound
from cluster.spec.files import read_job_file
from cluster.spec.job import Submission
from cluster.spec.reading import folded, read
from cluster.spec.standing import counted
from dashboard.access import SEES_SECRETS, Role, may, require, visible_diff
from dashboard.api.endpoint import Endpoint, found, same_id
from scheduler.queries import JobPlan, plan_draft, validate_draft


class JobRequest(Document, frozen=True):
    job: Any = None


class RegisterRequest(JobRequest, frozen=True):
    submission: Submission | None = None
    enforce_index: bool = False
    job_modify_index: int = 0
    preserve_counts: bool = False
    preserve_resources: bool = False
    eval_priority: int = 0


class JobReply(Document, frozen=True):
    eval_id: str = ""
    eval_create_index: int = 0
    job_modify_index: int = 0
    index: int = 0
    warnings: str = ""


def warning_text(warnings: list[str]) -> str:
    listed = "".join(f"\n* {warning}" for warning in warnings)
    return f"{counted(len(warnings), 'warning')}:\n{listed}" if warnings else ""


class JobEndpoint(Endpoint):
    writer: ClassVar[Role] = "submitter"

    def admitted(self, id: str = "", default_pool: DefaultPool = models.Namespace.default_pool) -> Admitted:
        raw = unwrap(self.json)
        wrapper = folded(self.json).get("namespace") if raw is not self.json else None
        namespace = self.text("namespace") or read(wrapper or "", str, path="Namespace")
        admitted = admit(raw, namespace=namespace, default_pool=default_pool)
        same_id("Job ID", admitted.job.id, id)
        return admitted

    def reply(self, receipt: Receipt, warnings: list[str] | None = None) -> JobReply:
        self.index = receipt.index
        text = warning_text([*(warnings or ()), *receipt.warnings])
        return JobReply(
            receipt.eval_id, receipt.index if receipt.eval_id else 0, receipt.job.job_modify_index, receipt.index, text
        )

    def register(self, id: str = "") -> JobReply:
        job, warnings = self.admitted(id, lambda _: "")  # the write fills it in, which takes no query
        require(self.request, self.writer, job.namespace)
        asked = self.body(RegisterRequest)
        if asked.preserve_resources:
            raise Invalid("PreserveResources is not supported")
        receipt = operations.register_job(
            job,
            enforce_index=asked.job_modify_index if asked.enforce_index else None,
            preserve_counts=asked.preserve_counts,
            eval_priority=asked.eval_priority,
            submission=asked.submission,
        )
        return self.reply(receipt, warnings)

    def deregister(self, id: str) -> JobReply:
        purge, priority = self.flag("purge"), self.number("eval_priority")
        try:
            return self.reply(operations.stop_job(self.key(id), purge=purge, eval_priority=priority))
        except NotFound:
            return JobReply()  # as in Nomad, what does not exist is stopped already


class PlanRequest(JobRequest, frozen=True):
    diff: bool = False


class Plan(JobEndpoint):
    writer = "viewer"
    is_question = True
    takes = PlanRequest

    def put(self, request: Request, id: str) -> JobPlan:
        job, warnings = self.admitted(id)
        plan, more = plan_draft(job, diff=self.body(PlanRequest).diff)
        if plan.diff and not may(request, SEES_SECRETS, job.namespace):
            diff = visible_diff(request, models.Job.find(models.of_job(job.key)), job)
            plan = replace(plan, diff=annotate(diff, msgspec.to_builtins(plan.annotations.desired_tg_updates)))
        return replace(plan, warnings=warning_text(warnings + more))


class Validation(Document, frozen=True):
    error: str = ""
    validation_errors: list[str] | None = None
    warnings: str = ""
    driver_config_validated: bool = False


class Validate(JobEndpoint):
    writer = "viewer"
    is_question = True
    takes = JobRequest

    def put(self, request: Request) -> Validation:
        unwrap(self.json)
        try:
            job, warnings = self.admitted()
            warnings += validate_draft(job)
        except Invalid as error:
            return Validation(str(error), list(error.problems))
        return Validation(warnings=warning_text(warnings))


class ParseRequest(Document, frozen=True):
    job_hcl: str = field(default="", name="JobHCL")
    variables: str = ""
    canonicalize: bool = False


class Parse(Endpoint):
    writer = "viewer"
    is_question = True
    takes = ParseRequest

    def put(self, request: Request) -> Json:
        asked = self.body(ParseRequest)
        if not asked.job_hcl.strip():
            raise Invalid("Job spec is empty: send the file's text as JobHCL")
        raw = read_job_file(asked.job_hcl, var_files=[asked.variables] if asked.variables else [])
        # Not as a Job, which a viewer would get without what they have just sent.
        return msgspec.to_builtins(canonical(raw)) if asked.canonicalize else raw


class EvalOptions(Document, frozen=True):
    force_reschedule: bool = False


class EvaluateRequest(Document, frozen=True):
    job_id: str = ""
    eval_options: EvalOptions = field(default_factory=EvalOptions)


class Evaluate(JobEndpoint):
    takes = EvaluateRequest

    def put(self, request: Request, id: str) -> JobReply:
        asked = self.body(EvaluateRequest, optional=True)
        same_id("JobID", asked.job_id, id)
        return self.reply(operations.evaluate_job(self.key(id), force_reschedule=asked.eval_options.force_reschedule))


class ScaleRequest(Document, frozen=True):
    count: int | None = None
    target: dict[str, str] = {}
    job_modify_index: int = 0


class GroupScale(Document, frozen=True):
    desired: int
    placed: int
    running: int
    healthy: int
    unhealthy: int


class ScaleStatus(Document, frozen=True):
    job_id: str
    namespace: str
    job_create_index: int
    job_modify_index: int
    job_stopped: bool
    task_groups: dict[str, GroupScale]


class Scale(JobEndpoint):
    tables = ("jobs", "allocations")
    takes = ScaleRequest

    def get(self, request: Request, id: str) -> ScaleStatus:
        job = found(models.Job.find(models.of_job(self.key(id))), "job")
        self.as_of()
        groups = {}
        for group in job.task_groups:
            wanted = models.Allocation.where(models.of_job(job.key), task_group=group.name, desired_status="run")
            own = [allocation for allocation in wanted if allocation.live]
            health, running = (
                [alloc.healthy for alloc in own],
                sum(allocation.client_status == "running" for allocation in own),
            )
            groups[group.name] = GroupScale(group.count, len(own), running, health.count(True), health.count(False))
        return ScaleStatus(job.id, job.namespace, job.create_index, job.job_modify_index, job.stop, groups)

    def put(self, request: Request, id: str) -> JobReply:
        asked = self.body(ScaleRequest)
        same_id("Target.Job", asked.target.get("Job", ""), id)
        if asked.count is None:
            raise Invalid("Count is missing: scaling events without a count are not supported")
        group = asked.target.get("Group", "")
        return self.reply(operations.scale_job(self.key(id), group, asked.count, enforce_index=asked.job_modify_index))


class VersionRequest(Document, frozen=True):
    job_id: str = ""
    job_version: int = 0
    enforce_prior_version: int | None = None
    stable: bool = False


class Revert(JobEndpoint):
    takes = VersionRequest

    def put(self, request: Request, id: str) -> JobReply:
        asked = self.body(VersionRequest)
        same_id("JobID", asked.job_id, id)
        prior = asked.enforce_prior_version
        return self.reply(operations.revert_job(self.key(id), asked.job_version, enforce_prior_version=prior))


class Stable(JobEndpoint):
    takes = VersionRequest

    def put(self, request: Request, id: str) -> JobReply:
        asked = self.body(VersionRequest)
        same_id("JobID", asked.job_id, id)
        self.index = operations.set_stability(self.key(id), asked.job_version, asked.stable)
        return JobReply(index=self.index)


class DispatchReply(Document, frozen=True):
    dispatched_job_id: str
    eval_id: str
    eval_create_index: int
    job_create_index: int
    index: int


class DispatchJob(JobEndpoint):
    takes = Dispatch
    parameters = ("idempotency_token",)

    def put(self, request: Request, id: str) -> DispatchReply:
        asked = self.body(Dispatch, optional=True)
        receipt = operations.dispatch_job(self.key(id), asked, self.text("idempotency_token"))
        reply, child = self.reply(receipt), receipt.job
        return DispatchReply(child.id, reply.eval_id, reply.eval_create_index, child.create_index, reply.index)


class ForcePeriodic(JobEndpoint):
    def put(self, request: Request, id: str) -> JobReply:
        return self.reply(operations.force_periodic(self.key(id)))
