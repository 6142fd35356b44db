import re
from collections.abc import Callable
from functools import wraps
from urllib.parse import unquote

from django.http import HttpRequest, HttpResponse
from django.urls import path, re_path, register_converter

from cluster import models
from dashboard.access import may
from dashboard.api import jobs, system
from dashboard.api.openapi import ROUTES
from dashboard.server.paths import API, EscapedName, EscapedPath

View = Callable[..., HttpResponse]

register_converter(EscapedName, "escaped")
register_converter(EscapedPath, "escaped_path")

_whole_job: View = jobs.Job.as_view(route="job/<path:id>")


def _or_whole_job(part: View) -> View:
    """Where `job/x/versions` can mean nothing else, it means the job `x/versions`."""

    @wraps(part)
    def view(request: HttpRequest, **names: str) -> HttpResponse:
        response = part(request, **names)
        if response.status_code in (404, 405) and request.method in ("GET", "DELETE"):
            id, namespace = unquote(request.path_info.removeprefix(f"{API}job/")), request.GET.get("namespace")
            if models.Job.objects.filter(models.of_job((namespace or "default", id))).exists():
                whole = _whole_job(request, id=id)
                # A refusal would tell that the job exists.
                return whole if may(request, "viewer", namespace or "default") else response
        return response

    return view


def _escaped(route: str) -> str:
    return re.sub(r"<(\w+)>", r"<escaped:\1>", route).replace("<path:", "<escaped_path:")


urlpatterns = [
    # Nomad's, and not to be taken for a part of a job's ID.
    re_path(r"^job/.+/(?:actions?|services|versions/[^/]+/tag)$", _or_whole_job(system.unsupported)),
    *(
        path(_escaped(route), _or_whole_job(view) if "<path:id>/" in route else view)
        for route, endpoint in ROUTES.items()
        for view in [endpoint.as_view(route=route)]
    ),
    re_path("", system.unsupported),
]
