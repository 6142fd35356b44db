"""The API is routed by its paths as they were sent, so that an escaped character is always a part of a name.

`/v1/job/x/versions` is the versions of the job `x`, and `/v1/job/x%2Fversions` is the job `x/versions`.
"""

import re
from collections.abc import Callable, MutableMapping
from typing import Any
from urllib.parse import quote, unquote

from django.http import HttpRequest, HttpResponse

API = "/v1/"
RAW_PATH = "placewise.raw_path"  # its key in the WSGI environment
_ORIGIN = re.compile(rb"https?://[^/]*", re.IGNORECASE)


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


def without_origin(scope: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    """A request may give a whole address in place of a path, and h11 leaves it so."""
    if origin := _ORIGIN.match(scope["raw_path"]):
        raw_path = scope["raw_path"][origin.end() :] or b"/"
        return {**scope, "raw_path": raw_path, "path": unquote(raw_path.decode("latin-1"))}
    return scope


def routed_path(path: str, raw_path: str | None) -> str:
    return (raw_path or quote(path)) if path.startswith(API) else path


class PathMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        request.path_info = routed_path(request.path_info, request.META.get(RAW_PATH))
        return self.get_response(request)
