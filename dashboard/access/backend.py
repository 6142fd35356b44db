"""Signing in with a password, at a limited rate; and what operators may do in the admin."""

import logging
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils import timezone

from dashboard.access.roles import roles_of
from dashboard.access.tokens import is_nomad_token
from dashboard.models import FailedSignIn

log = logging.getLogger(__name__)

WINDOW_MINUTES = 15
# Failures in the window. The pair's limit is the lowest, so that one guesser can't lock a user out everywhere.
MOST_OF_PAIR, MOST_OF_ADDRESS, MOST_OF_USERNAME = 5, 30, 100


def client_address(request: HttpRequest) -> str:
    """A proxy appends the address that it saw. What stands before that, the client may have written."""
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.PUBLIC_URL else ""
    return forwarded.rpartition(",")[2].strip() or str(request.META.get("REMOTE_ADDR", ""))


class RoleBackend(ModelBackend):
    def authenticate(
        self, request: HttpRequest | None, username: str | None = None, password: str | None = None, **kwargs: Any
    ) -> Any:
        if request is None or username is None:
            return super().authenticate(request, username, password, **kwargs)
        if is_nomad_token(username) and not User.objects.filter(username=username).exists():
            raise ValidationError("That looks like a Nomad token, which has a field of its own.")  # and is not logged
        address, failures = client_address(request), FailedSignIn.objects
        failures.filter(time__lt=timezone.now() - timedelta(minutes=WINDOW_MINUTES)).delete()
        own = failures.filter(username=username, address=address)
        if (
            own.count() >= MOST_OF_PAIR
            or failures.filter(address=address).count() >= MOST_OF_ADDRESS
            or failures.filter(username=username).count() >= MOST_OF_USERNAME
        ):
            # Both sign-in forms show a ValidationError as their own.
            raise ValidationError(f"Too many failed sign-ins. Try again in {WINDOW_MINUTES} minutes.")
        failures.create(username=username, address=address)  # before the slow check, so parallel guesses count
        if user := super().authenticate(request, username, password, **kwargs):
            own.delete()
            if hasattr(user, "identity"):  # a password would outlast the groups that gave the roles
                raise ValidationError("This account can only be used by single sign-on.")
            SessionStore.clear_expired()  # Django never does so by itself
        else:
            log.warning("A sign-in as %r from %r failed", username, address)
        return user

    def has_perm(self, user_obj: Any, perm: str, obj: Any = None) -> bool:
        return _operates(user_obj, perm.partition(".")[0]) or super().has_perm(user_obj, perm, obj)

    def has_module_perms(self, user_obj: Any, app_label: str) -> bool:
        return _operates(user_obj, app_label) or super().has_module_perms(user_obj, app_label)


def _operates(user: Any, app_label: str) -> bool:
    return app_label == "cluster" and "operator" in roles_of(user)
