"""For the pages, the browser alone keeps a Nomad token: in a cookie that only this installation can open."""

import base64
import time
from collections.abc import Callable

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac

from cluster.spec.base import SECOND
from dashboard.access.nomad_tokens import user_of
from dashboard.access.outside import TurnedAway, Unreachable
from dashboard.server.errors import unavailable

COOKIE = "placewise_nomad"
LASTS_SECONDS = 12 * 3600
_OPEN_PATHS = ("/login", "/logout", "/admin/login/")  # the way to a local account, also while Nomad is away


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac(COOKIE, "", algorithm="sha256").digest()))


def hand_over(response: HttpResponse, secret: str) -> None:
    sealed = _cipher().encrypt_at_time(secret.encode(), time.time_ns() // SECOND).decode()
    response.set_cookie(COOKIE, sealed, secure=settings.SESSION_COOKIE_SECURE, httponly=True, samesite="Lax")


def _opened(sealed: str) -> str:
    try:
        return _cipher().decrypt_at_time(sealed.encode(), LASTS_SECONDS, time.time_ns() // SECOND).decode()
    except InvalidToken:
        raise TurnedAway("the sign-in has expired") from None


class NomadCookieMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        sealed = request.COOKIES.get(COOKIE)
        if not sealed or request.path == settings.HEALTH_PATH:
            return self.get_response(request)
        is_over = request.user.is_authenticated or (request.path, request.method) == ("/logout", "POST")
        if not is_over and not request.path.startswith(_OPEN_PATHS):
            try:
                request.user = user_of(_opened(sealed))
            except TurnedAway:
                is_over = True
            except Unreachable as error:
                return unavailable(request, "Nomad does not answer", str(error))
        response = self.get_response(request)
        if is_over and COOKIE not in response.cookies:
            response.delete_cookie(COOKIE, samesite="Lax")
        return response
