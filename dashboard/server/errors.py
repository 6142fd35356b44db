"""The answers to requests that failed. None needs the database, which may be the cause."""

import sys

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

DATABASE_ERRORS = (OperationalError, InterfaceError)


def plain(text: str, status: int) -> HttpResponse:
    return HttpResponse(text, status=status, content_type="text/plain; charset=utf-8")


def database_trouble(error: BaseException) -> str:
    """Does not say that nothing changed: a connection that breaks during a commit leaves its outcome unknown."""
    cause = str(error).strip().partition("\n")[0]
    if cause == "disk I/O error":  # SQLite's words also for a write past a size limit or a disk quota
        cause += " (is the disk full?)"
    return f"The database can't be used just now, so the request was not confirmed: {cause}"


def _page(request: HttpRequest, status: int, title: str, text: str) -> HttpResponse:
    if request.path.startswith("/v1/"):
        return plain(text, status)
    return HttpResponse(render_to_string("error.html", {"title": title, "text": text}), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _page(request, 400, "Bad request", str(exception)[:300] or "The request can't be read.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _page(request, 403, "Not allowed", str(exception) or "Your role does not allow this.")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return _page(request, 403, "The form has expired", f"Go back, reload the page and send it again. {reason}")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    said = exception.args[0] if exception.args and isinstance(exception.args[0], str) else ""
    return _page(request, 404, "Not found", said or f"There is nothing at {request.path}.")


def unavailable(request: HttpRequest, title: str, text: str) -> HttpResponse:
    return _page(request, 503, title, text)


def server_error(request: HttpRequest) -> HttpResponse:
    error = sys.exception()
    if isinstance(error, DATABASE_ERRORS):
        return _page(request, 503, "The database is away", database_trouble(error))
    return _page(
        request, 500, "Something went wrong", "This is a fault in Placewise. The server's log has the details."
    )
