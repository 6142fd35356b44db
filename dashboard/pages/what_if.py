"""Try a change without making it."""

from collections import Counter
from collections.abc import Sequence

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_http_methods

from cluster import models
from cluster.spec.errors import Refusal
from cluster.spec.node import Node
from cluster.transactions import reading
from dashboard.pages.change_form import ChangeForm
from dashboard.pages.edits import change_lines
from dashboard.pages.live import Context, current_snapshot, show
from dashboard.server.threads import question
from scheduler import queries

_SUGGESTIONS = 300


@question
@require_http_methods(["GET", "HEAD", "POST"])
def what_if(request: HttpRequest) -> HttpResponse:
    """The fields travel in the address, to be shared. With JSON, which may be long or secret, they are posted."""
    with reading():
        snapshot = current_snapshot()
        form = ChangeForm(snapshot, request.POST or request.GET or None)
        jobs = models.Job.seen().exclude(state="stopped").order_by("-missing", "job_id")
        context: Context = {
            "form": form,
            "nodes": sorted(node.name for node in snapshot.fleet.nodes[:_SUGGESTIONS]),
            "groups": _groups_of(snapshot.fleet.nodes),
            "jobs": jobs.values_list("namespace", "job_id")[:_SUGGESTIONS],
        }
        try:
            if form.is_valid():
                change = form.change()
                context["outcome"] = queries.what_if(change, remedies=True)
                context["lines"] = change_lines(request, snapshot, change)
        except Refusal as refusal:
            context["problem"] = refusal
        return show(request, "what_if", context)


def _groups_of(nodes: Sequence[Node]) -> list[str]:
    """Conditions that pick several nodes, such as a rack or a zone."""
    shared = Counter(
        (target, value)
        for node in nodes
        for target, value in (("node.datacenter", node.datacenter), ("node.class", node.node_class))
    )
    shared.update((f"meta.{key}", value) for node in nodes for key, value in node.meta.items())
    return sorted(
        f"{target} = {value}" for (target, value), count in shared.most_common(_SUGGESTIONS) if value and count > 1
    )
