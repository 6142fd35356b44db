"""How far a mirror can be trusted: the notice on every page, and a page of its own."""

from time import time_ns

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from cluster.mirror.status import read_status
from cluster.spec.errors import NotFound
from dashboard.pages.live import Context, live
from scheduler.queries import agreement_with_nomad


def notice_context() -> Context:
    mirror, now = read_status(), time_ns()
    if mirror is None:
        return {}
    return {"mirror": mirror, "doubt": mirror.doubt(now), "stale": mirror.heard_at and not mirror.is_current(now)}


@require_safe
@never_cache
def notice(request: HttpRequest) -> HttpResponse:
    if not (context := notice_context()):
        raise Http404
    return render(request, "pages/parts/mirror.html", context)


@live("mirror")
def mirror(request: HttpRequest) -> Context:
    if read_status() is None:
        raise NotFound("This is a cluster of its own, and no mirror.")
    return {"agreement": agreement_with_nomad()}
