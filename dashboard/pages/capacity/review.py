"""A study's change as a what-if on the cluster as it is now, and applying it if it still does what was shown."""

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from cluster import models
from cluster.models.stored import batches
from cluster.spec.errors import Invalid, NotFound
from cluster.spec.job import Submission
from cluster.transactions import reading
from dashboard.access import may, require
from dashboard.clicks import once
from dashboard.pages.applying import Reviewed, apply_reviewed
from dashboard.pages.by_hand import ByHand, stored_file
from dashboard.pages.capacity.proposals import Proposal, proposal_in
from dashboard.pages.edits import as_json
from dashboard.pages.forecast import Forecast, OutcomeChanged, foresee
from dashboard.pages.live import Context, current_snapshot, show
from dashboard.pages.permissions import sees_whole_jobs
from dashboard.pages.remedies import LONGEST_COPY, readable_file, role_for
from dashboard.server.threads import question
from scheduler.queries import study_report
from scheduler.studies.shapes.report import StudyReport


@question
@require_http_methods(["GET", "HEAD", "POST"])
def review(request: HttpRequest, id: str, name: str, number: str) -> HttpResponse:
    with reading():
        try:
            report = study_report(id)
            proposal = proposal_in(report.result, name, int(number[:9]) if number.isdigit() else -1, current_snapshot())
        except NotFound as error:
            return show(request, "missing", {"problem": error}, 404)
        forecast = foresee(proposal.change)
        if request.method != "POST":
            return show(request, "capacity/review", _shown(request, report, proposal, forecast))
        job = proposal.change.job
        file = ByHand(proposal.remedy, stored_file(job.key) if job else None).edited_file
    require(request, role_for(proposal.change))
    return once(request, lambda: _apply(request, report, proposal, forecast, file))


def _shown(request: HttpRequest, report: StudyReport, proposal: Proposal, forecast: Forecast) -> Context:
    change, role = proposal.change, role_for(proposal.change)
    text = as_json(change) if not change.all_jobs or sees_whole_jobs(request, *change.all_jobs) else ""
    by_hand = ByHand(proposal.remedy, readable_file(request, change.job.key) if change.job else None)
    return {
        "study": report,
        "proposal": proposal,
        "by_hand": by_hand,
        "forecast": forecast,
        "lines": by_hand.lines(request) if forecast.outcome else [],
        "outdated": _outdated(report, proposal),
        "role": role,
        "permitted": may(request, role),
        "json": text if len(text) <= LONGEST_COPY else "",
    }


def _outdated(report: StudyReport, proposal: Proposal) -> str:
    """What the change would overwrite, or do a second time. A mirror's indexes are Nomad's, and it applies nothing."""
    change = proposal.change
    if proposal.of_now or models.Ledger.read().mirror_of:
        return ""
    for job in models.Job.of_keys([job.key for job in change.all_jobs]):
        if job.job_modify_index > report.index:
            return f"job {job.id} has changed since the study"
    for ids in batches([node.id for node in change.nodes]):
        for node in models.Node.where(uuid__in=ids, stamp__gt=report.index):
            return f"node {node.name} has {'come' if node.create_index > report.index else 'changed'} since the study"
    for quota in models.Quota.where(name__in=[quota.name for quota in change.quotas], stamp__gt=report.index):
        return f"quota {quota.name} has changed since the study"
    for ids in batches(change.stop_allocs):
        if models.Allocation.objects.filter(uuid__in=ids, desired_status="run").exclude(holding="").count() < len(ids):
            return "some of these allocations have stopped since the study"
    return ""


def _apply(
    request: HttpRequest, report: StudyReport, proposal: Proposal, forecast: Forecast, file: Submission | None
) -> HttpResponse:
    def checked(ledger: models.Ledger) -> Reviewed:
        if not proposal.may_apply:
            raise Invalid("this is a what-if, and no advice")
        if why := _outdated(report, proposal):
            raise Invalid(why)
        if proposal.of_now and ledger.index_of(models.Node.table) > forecast.ledger.index:
            raise OutcomeChanged
        return Reviewed(proposal.text.rstrip("."), forecast, file)

    return apply_reviewed(request, checked, reverse("pages:study", args=[report.id]))
