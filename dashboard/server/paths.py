"""The API is routed by its paths as they were sent, so that an escaped character is always a part of a name.

`/v1/job/x/versions` is the versions of the job `x`, and `/v1/job/x%2Fversions` is the job `x/versions`.
"""

from collections.abc import Callable
from urllib.parse import quote, unquote

from django.http import HttpRequest, HttpResponse

API = "/v1/"
RAW_PATH = "placewise.raw_path"  # its key in the WSGI environment


class EscapedName:
    """A converter for one segment."""

    regex = "[^/]+"

    def to_python(self, value: str) -> str:
        return unquote(value)

    def to_url(self, value: str) -> str:
        return value


class EscapedPath(EscapedName):
    """A converter for a job's ID, whose slashes need no escape unless its end looks like a route."""

    regex = ".+"


def routed_path(path: str, raw_path: str | None) -> str:
    return (raw_path or quote(path)) if path.startswith(API) else path


class PathMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        request.path_info = routed_path(request.path_info, request.META.get(RAW_PATH))
        return self.get_response(request)
