"""What every request passes through: the Host and origin checks, sign-in for pages, and the security policy."""

import logging
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from cluster.operations import actor
from cluster.spec.sight import sight
from dashboard.access.confinement import let_in
from dashboard.server.errors import plain

log = logging.getLogger(__name__)

_READS = ("GET", "HEAD", "OPTIONS")
_POLICY = (
    "default-src 'self'; style-src-attr 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


class SameOriginMiddleware:
    """Without sign-in, these checks are all that keeps another site's page from the cluster."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = _refusal_of(request) or self.get_response(request)
        response.headers.setdefault("Content-Security-Policy", _POLICY)
        return response


def _refusal_of(request: HttpRequest) -> HttpResponse | None:
    if request.path == settings.HEALTH_PATH and request.method == "GET":
        return None  # a load balancer knows the server only by its address
    try:
        host = request.get_host()
    except DisallowedHost:
        name = request.headers.get("Host", "")
        return plain(f"This server does not answer to {name!r:.200}: set PLACEWISE_URL or PLACEWISE_ALLOWED_HOSTS", 400)
    if request.method not in _READS and _is_cross_origin(request, host):
        log.warning("A write from the page of %r was refused", request.headers.get("Origin"))
        return plain("A page of another site may not write here", 403)
    return None


def _is_cross_origin(request: HttpRequest, host: str) -> bool:
    """Browsers say where a write comes from, and a page can't change that. Other clients say nothing."""
    if site := request.META.get("HTTP_SEC_FETCH_SITE"):
        return site not in ("same-origin", "none")
    origin = request.META.get("HTTP_ORIGIN")
    return origin not in (None, f"{request.scheme}://{host}", *settings.CSRF_TRUSTED_ORIGINS)


class SignInMiddleware(LoginRequiredMiddleware):
    """For pages and the admin. The API's views are exempt, and have classes of their own."""

    def process_view(
        self, request: HttpRequest, view_func: Any, view_args: Any, view_kwargs: Any
    ) -> HttpResponseBase | None:
        if not getattr(view_func, "login_required", True):
            return None
        if request.method not in _READS:
            actor.set(request.user.get_username())
        if not settings.SIGN_IN:
            return None
        if not request.user.is_authenticated:
            return self.handle_no_permission(request, view_func)
        let_in(request, request.resolver_match.route if request.resolver_match else "?", "viewer", view_kwargs)
        return None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        sight.set(None)  # also the API's, as the thread goes on to serve others
        if name := actor.get():
            log.info("%r: %s %r gave %d", name, request.method, request.path, response.status_code)
            actor.set("")
        return response
