"""Try a change without making it."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_http_methods

from cluster import models
from cluster.spec.errors import Refusal
from cluster.transactions import reading
from dashboard.pages.change_form import ChangeForm
from dashboard.pages.edits import change_lines
from dashboard.pages.live import Context, current_snapshot, show
from dashboard.server.threads import question
from scheduler.queries import explanations

_SUGGESTIONS = 300


@question
@require_http_methods(["GET", "HEAD", "POST"])
def what_if(request: HttpRequest) -> HttpResponse:
    """The fields travel in the address, to be shared. With JSON, which may be long or secret, they are posted."""
    with reading():
        snapshot = current_snapshot()
        form = ChangeForm(snapshot, request.POST or request.GET or None)
        jobs = models.Job.objects.exclude(state="stopped").order_by("-missing", "job_id")
        context: Context = {
            "form": form,
            "nodes": sorted(node.name for node in snapshot.fleet.nodes[:_SUGGESTIONS]),
            "jobs": jobs.values_list("namespace", "job_id")[:_SUGGESTIONS],
        }
        try:
            if form.is_valid():
                change = form.change()
                context |= {"outcome": explanations.what_if(change), "lines": change_lines(request, snapshot, change)}
        except Refusal as refusal:
            context["problem"] = refusal
        return show(request, "what_if", context)
