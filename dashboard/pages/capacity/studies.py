"""Asking for a study, watching it, and its result."""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from cluster.spec.errors import NotFound, Refusal
from cluster.transactions import reading
from dashboard.access import require, visible
from dashboard.access.studies import may_end
from dashboard.capacity.tables import table_of
from dashboard.pages.capacity.forms import FORMS
from dashboard.pages.capacity.picture import LOOKS, picture_of
from dashboard.pages.capacity.polling import show_if_changed
from dashboard.pages.edits import as_json
from dashboard.pages.export import Table, as_csv
from dashboard.pages.listing import paged
from dashboard.pages.live import Context, current_snapshot, show
from scheduler.queries import study_report, study_stub, study_stubs
from scheduler.studies.shapes import Question
from scheduler.studies.shapes.purchase import Purchase
from scheduler.studies.shapes.report import StudyReport, StudyStub
from scheduler.studies.shapes.survival import Survival, SurvivalQuestion
from scheduler.worker.studying import cancel_study, start_study

_DOMAINS_A_PAGE = 25


@require_http_methods(["GET", "HEAD", "POST"])
def ask(request: HttpRequest, kind: str) -> HttpResponse:
    if kind not in FORMS:
        raise Http404
    with reading():
        form = FORMS[kind](request, current_snapshot().fleet.nodes)
    context: Context = {"form": form}
    try:
        if form.is_valid():
            return _start(request, form.question(), form.warnings)
    except Refusal as refusal:
        context["problem"] = refusal
    return show(request, "capacity/ask_purchase" if kind == "purchase" else "capacity/ask", context)


def _start(request: HttpRequest, question: Question, warnings: list[str]) -> HttpResponse:
    id = start_study(question, request.user.get_username(), warnings)
    if isinstance(question, SurvivalQuestion) and "picture" in request.POST:
        return redirect(f"{reverse('pages:capacity')}?{urlencode({'by': question.by})}")
    return redirect("pages:study", id)


@require_POST
def act(request: HttpRequest, id: str) -> HttpResponse:
    try:
        report = study_report(id)
        if "again" in request.POST and report.question:
            return _start(request, report.question, [])
    except Refusal as refusal:
        messages.error(request, f"No study was started: {refusal}.")
        return redirect("pages:capacity")
    if not may_end(request, report):
        require(request, "operator")
    cancel_study(id, request.user.get_username())
    return redirect("pages:study", id)


@require_safe
@reading()
def study(request: HttpRequest, id: str) -> HttpResponse:
    try:
        stub = study_stub(id)
        if request.GET.get("format"):
            return _export(visible(request, study_report(id)), request.GET["format"])
    except NotFound as error:
        return show(request, "missing", {"problem": error}, 404)
    ahead = _ahead_of(stub)
    return show_if_changed(request, "study", [stub, *ahead], lambda: _shown(request, id) | {"ahead": len(ahead)})


def _ahead_of(stub: StudyStub) -> list[StudyStub]:
    others = study_stubs() if stub.status == "pending" else []
    return [other for other in others if not other.has_ended and other.create_time < stub.create_time]


def _shown(request: HttpRequest, id: str) -> Context:
    report = visible(request, study_report(id))
    context: Context = {
        "study": report,
        "result": report.result,
        "may_end": may_end(request, report),
        "tone": _tone(report),
    }
    if isinstance(result := report.result, Survival):
        domains = [(at, domain, LOOKS[domain.fate]) for at, domain in enumerate(result.domains)]
        context |= {"picture": picture_of(id, result), "page": paged(request, domains, _DOMAINS_A_PAGE)}
    return context | {"table": report.result and table_of(report.result)}


def _tone(report: StudyReport) -> str:
    if isinstance(result := report.result, Survival):
        return "good" if result.survives else LOOKS[result.domains[0].fate].tone
    if report.does_not_survive or (isinstance(result, Purchase) and result.unhelped):
        return "warn"
    return "quiet" if report.canceled else "bad" if report.status == "failed" else "busy"


def _export(report: StudyReport, form: str) -> HttpResponse:
    name = f"{report.kind}-{report.id[:8]}{'-stale' if report.is_stale else ''}"
    if form == "json":
        headers = {"Content-Disposition": f'attachment; filename="{name}.json"', "Cache-Control": "private, no-cache"}
        return HttpResponse(as_json(report), content_type="application/json", headers=headers)
    if form != "csv" or report.result is None:
        raise NotFound("This study has no such file.")
    columns, rows = table_of(report.result)
    return as_csv(Table(name, columns, lambda: rows), len(rows))
