"""Who changed what, and when."""

from collections.abc import Iterator

from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from cluster import history, models
from cluster.spec.base import HOUR
from cluster.spec.history import ACCESS, ASKED_FOR, JOB_EDITED, NODE_GIVEN, NODE_TAKEN
from dashboard.access import rights_of
from dashboard.access.roles import refusal
from dashboard.pages.export import Cells, Table, utc
from dashboard.pages.listing import asked, filters, menu, paged, worded_menu
from dashboard.pages.live import Context, live

_SUBJECTS = {
    "Jobs": Q(kind__in=JOB_EDITED) | Q(kind=ASKED_FOR) & ~Q(job_id=""),
    "Rollouts": Q(kind="rollout"),
    "Nodes": Q(kind__in=(*NODE_GIVEN, *NODE_TAKEN, "removed")) | Q(kind=ASKED_FOR) & ~Q(node_id=""),
    "Quotas": Q(kind="quota"),
    "Namespaces": Q(kind="namespace"),
    "Node pools": Q(kind="pool"),
    "Volumes": Q(kind="volume"),
    "Configuration": Q(kind="configuration") | Q(kind=ASKED_FOR, job_id="", node_id=""),
    "Access": Q(kind=ACCESS),
}
_ROUTINE = Q(user="") & (Q(text__endswith=" was launched.") | Q(kind="rollout", text__endswith=" succeeded."))
_SPANS = {"1h": ("Last hour", HOUR), "1d": ("Last day", 24 * HOUR), "7d": ("Last week", 7 * 24 * HOUR)}


@live("audit")
def audit(request: HttpRequest) -> Context:
    if not rights_of(request).may_somewhere("operator"):
        raise PermissionDenied(refusal(request, "operator", None))
    namespaces = rights_of(request).namespaces("operator")
    changes = models.Event.objects.filter(Q(*_SUBJECTS.values(), _connector=Q.OR), ~_ROUTINE, time__lte=history.now())
    changes = changes if namespaces is None else changes.filter(namespace__in=namespaces)
    rows = changes.filter(_SUBJECTS.get(asked(request, "about"), Q()), **filters(request, "user", "namespace"))
    if words := asked(request, "q").strip():
        rows = rows.filter(Q(text__icontains=words) | Q(user__icontains=words))
    if span := _SPANS.get(asked(request, "within")):
        rows = rows.filter(time__gte=history.now() - span[1])
    rows = rows.order_by("-time", "-pk")
    return {
        "page": paged(request, rows, table=Table("audit", "Time (UTC), By, Change, Namespace", lambda: _cells(rows))),
        "began": history.beginning(),
        "menus": [
            menu(request, "user", "Anyone", changes.values_list("user", flat=True).distinct()),
            worded_menu(request, "about", "Anything", {name: name for name in _SUBJECTS}),
            menu(request, "namespace", "All namespaces", changes.values_list("namespace", flat=True).distinct()),
            worded_menu(request, "within", "Any time", {name: words for name, (words, _) in _SPANS.items()}),
        ],
    }


def _cells(rows: QuerySet[models.Event]) -> Iterator[Cells]:
    return ((utc(event.time), event.user, event.text, event.namespace) for event in rows.iterator())
