"""Paste or upload a job, plan it, then run it."""

from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from cluster import models, operations
from cluster.models.stored import to_text
from cluster.spec.admission import Admitted, admit
from cluster.spec.change import Change
from cluster.spec.errors import Invalid, Refusal
from cluster.spec.files import is_json, locate, read_job_file, text_of
from cluster.spec.hcl import HclError, Variable, declared_variables
from cluster.spec.job import Job, Submission
from cluster.spec.reading import InvalidJson
from cluster.transactions import reading
from dashboard.clicks import once
from dashboard.pages.analysis import analyse
from dashboard.pages.edits import as_json, job_lines
from dashboard.pages.forecast import OutcomeChanged, confirm, forecast_from, foresee
from dashboard.pages.job import submission_of
from dashboard.pages.links import job_url
from dashboard.pages.listing import asked
from dashboard.pages.live import Context, show
from dashboard.pages.permissions import require, sees_whole_jobs
from dashboard.pages.remedies import NO_NODES, advice_in
from dashboard.pages.stories import WOULD, deeds_of
from dashboard.server.threads import question
from scheduler.queries import plan_draft, preview_job

MAX_FILE_BYTES = 4 * 2**20
_PROBLEMS_LOCATED = 10  # each takes a parse of the file
_EXAMPLE = """\
job "hello" {
  group "web" {
    count = 2

    task "server" {
      driver = "docker"

      config {
        image = "nginx:1.27"
      }

      resources {
        cpu    = 200
        memory = 256
      }
    }
  }
}
"""


class Problem(NamedTuple):
    text: str
    line: int | None = None
    excerpt: tuple[tuple[int, str], ...] = ()


@dataclass
class Draft:
    """What the form holds."""

    source: str
    values: dict[str, str]  # of variables
    var_file: str

    @property
    def variables(self) -> list[Variable]:
        with suppress(Invalid):  # reading the job reports it
            return [] if is_json(self.source) else declared_variables(self.source)
        return []

    @property
    def submission(self) -> Submission:
        values = {one.name: self.values[one.name] for one in self.variables if self.values.get(one.name)}
        return Submission(self.source, "json" if is_json(self.source) else "hcl2", values, self.var_file)

    def admitted(self) -> Admitted:
        var_files = [self.var_file] if self.var_file.strip() else []
        return admit(read_job_file(self.source, variables=self.submission.variable_flags, var_files=var_files))


@question
@require_http_methods(["GET", "HEAD", "POST"])
def submit(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _form(request, _to_begin_with(request), {})
    values = {name.removeprefix("var."): request.POST.get(name, "") for name in request.POST if name.startswith("var.")}
    draft = Draft(_typed(request, "source"), values, _typed(request, "var_file"))
    try:
        draft.source = _uploaded(request) or draft.source
    except Invalid as refusal:
        return _form(request, draft, {"problems": [Problem(str(refusal))]})
    try:
        admitted = draft.admitted()
        seen, _, index = request.POST.get("run", "").partition(":")
        not_run = "edited" if seen else ""
        if seen == _digest(draft) and index.isdecimal():
            try:
                return _run(request, admitted.job, draft, int(index[:20]))
            except OutcomeChanged:
                not_run = "other outcome"
        return _form(request, draft, _plan(request, admitted) | {"digest": _digest(draft), "not_run": not_run})
    except Refusal as refusal:
        return _form(request, draft, {"problems": _problems(draft.source, refusal)})


def _to_begin_with(request: HttpRequest) -> Draft:
    """An existing job to edit, the example, or nothing."""
    job = models.Job.find(namespace=asked(request, "namespace"), job_id=asked(request, "job"))
    if job is None or not sees_whole_jobs(request):
        return Draft(_EXAMPLE if "example" in request.GET else "", {}, "")
    submission = submission_of(job.key, job.version)
    if submission:
        draft = Draft(submission.source, submission.variable_flags, submission.variables)
        with suppress(Invalid):  # the file may read others, or have been sent to a namespace that it does not name
            if draft.admitted().job.key == job.key:
                return draft
    return Draft(as_json({"Job": job}), {}, "")


def _typed(request: HttpRequest, name: str) -> str:
    return request.POST.get(name, "").replace("\r\n", "\n")  # browsers send every line break as CRLF


def _uploaded(request: HttpRequest) -> str:
    file = request.FILES.get("file")
    if file is None:
        return ""
    if (file.size or 0) > MAX_FILE_BYTES:
        raise Invalid(f"{file.name} is larger than {MAX_FILE_BYTES // 2**20} MiB, the most that a job file may be")
    return text_of(file.read()).replace("\r\n", "\n")


def _digest(draft: Draft) -> str:
    """Tells whether the text to run is the one that was planned. The job itself may hold a time or a random ID."""
    return sha256(to_text(draft.submission).encode()).hexdigest()


def _form(request: HttpRequest, draft: Draft, context: Context) -> HttpResponse:
    variables = [(one, draft.values.get(one.name, "")) for one in draft.variables]
    return show(request, "submit", context | {"draft": draft, "variables": variables})


@reading()
def _plan(request: HttpRequest, admitted: Admitted) -> Context:
    job = admitted.job
    explanation, accounts, outcome = preview_job(job, NO_NODES)
    current = models.Job.find(models.of_job(job.key))
    plan, _ = plan_draft(job)
    failures = plan.failed_tg_allocs or {}
    return advice_in(request, explanation, job) | {
        "job": job,
        "plan": plan,
        "forecast": forecast_from(outcome, Change(job=job), besides=job.key),
        "in_steps": any(impact.replaced for impact in outcome.jobs if impact.key == job.key),
        "groups": [
            (name, deeds_of([updates], [failures[name]] if name in failures else [], WOULD))
            for name, updates in plan.annotations.desired_tg_updates.items()
        ],
        "current": current,
        "lines": job_lines(request, current, job) if current else [],
        "warnings": list(dict.fromkeys([*admitted.warnings, *explanation.warnings])),
        "analysis": analyse(request, accounts),
    }


def _run(request: HttpRequest, job: Job, draft: Draft, planned_index: int) -> HttpResponse:
    def register() -> HttpResponse:
        with operations.writing() as write:
            current = models.Job.find(models.of_job(job.key))
            if (current.job_modify_index if current else 0) != planned_index:
                raise Invalid(f"Someone has changed {job.id} since you planned it. Plan it again to see the difference")
            confirm(request, forecast, write.ledger)
            receipt = operations.register_job(job, submission=submission)
        messages.success(request, f"Submitted {job.id}, version {receipt.job.version}.")
        return redirect(job_url(*job.key))

    require(request, "submitter")
    # Both may take long, so they come before the lock. What happens to the job itself is what was asked for.
    forecast, submission = foresee(Change(job=job), besides=job.key), draft.submission
    return once(request, register)


def _problems(source: str, refusal: Refusal) -> list[Problem]:
    def at(text: str, line: int | None) -> Problem:
        near = list(enumerate(source.split("\n"), 1))[max(line - 2, 0) : line + 1] if line else []
        return Problem(text, line, tuple(near))

    if isinstance(refusal, HclError):
        return [Problem(str(refusal)) if refusal.source else at(refusal.cause, refusal.line)]
    if isinstance(refusal, InvalidJson):
        return [at(str(refusal).replace(f"line {refusal.line}, ", ""), refusal.line)]
    texts = refusal.problems if isinstance(refusal, Invalid) else (str(refusal),)
    return [at(text, locate(source, text) if number < _PROBLEMS_LOCATED else None) for number, text in enumerate(texts)]
