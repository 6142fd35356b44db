"""How the API learns who calls, and whether they may. Where sign-in is off, neither costs a query."""

from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from rest_framework import authentication, permissions
from rest_framework.exceptions import APIException, PermissionDenied
from rest_framework.request import Request

from dashboard.access.confinement import let_in
from dashboard.access.outside import TurnedAway, Unreachable
from dashboard.access.tokens import is_nomad_token, owner_of


class TokenAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, None] | None:
        if not settings.SIGN_IN:
            return None
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        secret = request.headers.get("X-Nomad-Token") or (bearer if scheme.lower() == "bearer" else "")
        if not secret:
            return None
        if user := owner_of(secret := secret.strip()):
            return user, None
        if is_nomad_token(secret):
            return _nomad_user(secret), None
        lapsed = ", or has not signed in for too long" if settings.SIGN_ON else ""
        raise PermissionDenied(f"Permission denied: the token is unknown or revoked, or its user is inactive{lapsed}.")


class _Unavailable(APIException):
    status_code = 503


def _nomad_user(secret: str) -> Any:
    from dashboard.access.nomad_tokens import user_of  # only a mirror loads an HTTP client

    try:
        return user_of(secret)
    except TurnedAway as reason:
        raise PermissionDenied(f"Permission denied: {reason}.") from None
    except Unreachable as error:
        raise _Unavailable(str(error)) from None


class SessionAuthentication(authentication.SessionAuthentication):
    def authenticate(self, request: Request) -> Any:
        return super().authenticate(request) if settings.SIGN_IN else None

    def enforce_csrf(self, request: Request) -> None:
        """`SameOriginMiddleware` has refused other sites' writes, and Nomad's clients send no CSRF token."""


class HasRole(permissions.BasePermission):
    """The endpoint's `reader` for a GET, and its `writer` for the rest."""

    def has_permission(self, request: Request, view: Any) -> bool:
        role = view.reader if request.method == "GET" else view.writer
        if role is None or not settings.SIGN_IN:
            return True
        if not request.user.is_authenticated:
            raise PermissionDenied(
                "Permission denied: send a token as X-Nomad-Token (NOMAD_TOKEN) or as a Bearer token."
            )
        let_in(request, f"v1/{view.route}", role, view.kwargs)
        return True
