"""Paste or upload a job, plan it, then run it."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods
from msgspec.structs import replace

from cluster import models, operations
from cluster.spec.admission import Admitted
from cluster.spec.change import Change
from cluster.spec.errors import Invalid, Refusal
from cluster.spec.files import text_of
from cluster.spec.job import Job
from cluster.spec.job_updates import same_spec
from cluster.spec.sight import sees, sight
from cluster.spec.withheld import is_stripped, like_for_like
from cluster.transactions import reading
from dashboard.access import require
from dashboard.clicks import once
from dashboard.pages.analysis import analyse
from dashboard.pages.draft import Draft, Problem
from dashboard.pages.edits import as_json, job_lines
from dashboard.pages.forecast import OutcomeChanged, confirm, forecast_from, foresee
from dashboard.pages.job_file import file_of
from dashboard.pages.links import job_url
from dashboard.pages.listing import asked
from dashboard.pages.live import Context, show
from dashboard.pages.permissions import sees_whole_jobs
from dashboard.pages.remedies import NO_NODES, advice_in
from dashboard.pages.stories import WOULD, deeds_of
from dashboard.server.threads import question
from scheduler.queries import plan_draft, preview_job

MAX_FILE_BYTES = 4 * 2**20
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


@question
@require_http_methods(["GET", "HEAD", "POST"])
def submit(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _form(request, *_to_begin_with(request))
    draft = Draft.sent_with(request)
    try:
        draft = Draft(_uploaded(request) or draft.source, draft.values, draft.var_file)
    except Invalid as refusal:
        return _form(request, draft, {"problems": [Problem(str(refusal))]})
    try:
        admitted = draft.admitted()
        seen, _, index = request.POST.get("run", "").partition(":")
        not_run = "edited" if seen else "not used" if draft.missed_edit(request) else ""
        if seen == draft.digest and index.isdecimal():
            try:
                return _run(request, admitted.job, draft, int(index[:20]))
            except OutcomeChanged:
                not_run = "other outcome"
        return _form(request, draft, _plan(request, admitted, draft) | {"digest": draft.digest, "not_run": not_run})
    except Refusal as refusal:
        return _form(request, draft, {"problems": draft.problems(refusal)})


@reading()
def _to_begin_with(request: HttpRequest) -> tuple[Draft, Context]:
    """An existing job to edit, the example, or nothing."""
    job = models.Job.find(models.in_sight(), namespace=asked(request, "namespace"), job_id=asked(request, "job"))
    if job is None or not sees_whole_jobs(request, job):
        return Draft(_example() if "example" in request.GET else "", {}, ""), {}
    file = file_of(job)
    context: Context = {"edited": job, "file": file}
    if file and asked(request, "view") != "json":
        draft = Draft(file.submission.source, file.submission.variable_flags, file.submission.variables)
        try:
            if draft.admitted().job.key == job.key:
                return draft, context | {"as_submitted": True, "since": file.changes_since(request)}
            context["unusable"] = "it does not name this job's namespace and ID"
        except Invalid as refusal:  # it may read other files
            context["unusable"] = str(refusal)
    return Draft(as_json({"Job": replace(job, stop=False)}), {}, ""), context


def _example() -> str:
    if sees("default"):
        return _EXAMPLE
    return _EXAMPLE.replace("\n", f'\n  namespace = "{min(sight.get() or ())}"\n\n', 1)


def _uploaded(request: HttpRequest) -> str:
    file = request.FILES.get("file")
    if file is None:
        return ""
    if (file.size or 0) > MAX_FILE_BYTES:
        raise Invalid(f"{file.name} is larger than {MAX_FILE_BYTES // 2**20} MiB, the most that a job file may be")
    return text_of(file.read()).replace("\r\n", "\n")


def _form(request: HttpRequest, draft: Draft, context: Context) -> HttpResponse:
    return show(request, "submit", context | {"draft": draft})


@reading()
def _plan(request: HttpRequest, admitted: Admitted, draft: Draft) -> Context:
    job = admitted.job
    explanation, accounts, outcome = preview_job(job, NO_NODES)
    current = models.Job.find(models.of_job(job.key))
    plan, _ = plan_draft(job)
    failures = plan.failed_tg_allocs or {}
    file = current and file_of(current)
    return advice_in(request, explanation, draft.submission) | {
        "job": job,
        "plan": plan,
        "forecast": forecast_from(outcome, Change(job=job), besides=job.key),
        "in_steps": any(impact.replaced for impact in outcome.jobs if impact.key == job.key),
        "groups": [
            (
                name,
                deeds_of(
                    [updates],
                    [failures[name]] if name in failures else [],
                    WOULD,
                    unreplaced=plan.unreplaced.get(name, 0) if job.on_every_node else None,
                ),
                explanation.groups.get(name),
            )
            for name, updates in plan.annotations.desired_tg_updates.items()
        ],
        "current": current,
        "unchanged": current and same_spec(*like_for_like(current, job)),
        "stripped": current and is_stripped(current),
        "file": file,
        "undone": file.undone_by(request, job) if file else [],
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
            if unchanged := bool(current and current.version == receipt.job.version):
                saved = bool(submission and operations.keep_file(job.key, submission))
        told = _unchanged(receipt.job, saved) if unchanged else f"Submitted {job.id}, version {receipt.job.version}."
        messages.success(request, told + (' It is stopped, as the file says "Stop": true.' if job.stop else ""))
        return redirect(job_url(*job.key))

    require(request, "submitter", job.namespace)
    # Both may take long, so they come before the lock. What happens to the job itself is what was asked for.
    forecast, submission = foresee(Change(job=job), besides=job.key), draft.to_keep()
    return once(request, register)


def _unchanged(job: Job, saved: bool) -> str:
    return (
        ("Saved the file. " if saved else "")
        + f"Nothing in {job.id} itself has changed, so it stays at version {job.version} and nothing restarts."
        + (" Work that has finished is not run again." if job.runs_to_completion and not job.is_template else "")
    )
