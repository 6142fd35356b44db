"""Shows any page as of the moment in its address. A view need not know: it reads the tables as they were then."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse

from cluster import history
from cluster.history.tables import PAST_IS_READ_ONLY
from cluster.spec.errors import Invalid
from cluster.spec.times import read_time
from dashboard.pages.history.addresses import AT, address_at, kept_at, leads_to_a_page
from dashboard.pages.live import show

View = Callable[..., HttpResponse]

# Sections whose pages show what history does not keep.
_ONLY_NOW = ("capacity", "mirror")


def at_any_moment(view: View, page: str | None) -> View:
    """Templates find the moment in `request.past`."""

    @wraps(view)
    def as_of(request: HttpRequest, **names: Any) -> HttpResponse:
        if AT not in request.GET:
            return view(request, **names)
        if not _only_asks(request, page):
            raise PermissionDenied(f"{PAST_IS_READ_ONLY}.")
        with ExitStack() as stack:
            try:
                moment = history.moment_at(read_time("time", _take_time(request)))
                stack.enter_context(history.at(moment))
            except Invalid as problem:
                return show(request, "history/no_moment", {"problem": problem, "began": history.beginning()}, 400)
            vars(request)["past"] = moment
            if request.path.split("/")[1] in _ONLY_NOW:
                return _kept_at(show(request, "history/only_now", {}), moment.time)
            return _kept_at(view(request, **names), moment.time)

    return as_of


def _only_asks(request: HttpRequest, page: str | None) -> bool:
    return request.method in ("GET", "HEAD") or page == "what-if" or (page == "submit" and "run" not in request.POST)


def _take_time(request: HttpRequest) -> str:
    """Out of the query, so that no view takes it for a filter or a filled-in form."""
    vars(request)["GET"] = rest = request.GET.copy()
    return rest.pop(AT)[-1]


def _kept_at(response: HttpResponse, unix_ns: int) -> HttpResponse:
    if leads_to_a_page(location := response.get("Location", "")):
        response["Location"] = address_at(location, unix_ns)
    if response.get("Content-Type", "").startswith("text/html"):
        response.content = kept_at(response.text, unix_ns)
    return response
