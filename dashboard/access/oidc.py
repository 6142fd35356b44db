"""Single sign-on with OpenID Connect. It is imported only where that is configured.

mozilla-django-oidc runs the code flow, with its state, nonce and PKCE. It has no discovery, checks neither a token's
issuer nor its audience, and finds users by their address: those parts are replaced here.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from typing import Any

import jwt
import msgspec
import requests
from django.conf import settings
from django.contrib import auth
from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import path
from django.views.decorators.cache import never_cache
from mozilla_django_oidc.auth import OIDCAuthenticationBackend
from mozilla_django_oidc.views import OIDCAuthenticationCallbackView, OIDCAuthenticationRequestView

from dashboard.access.identities import Claims, admit, groups_in
from dashboard.access.outside import WAIT_SECONDS, Breaker, TurnedAway, Unreachable
from dashboard.access.sign_in import sign_in_page
from dashboard.config.sign_on import SignOn, is_protected

log = logging.getLogger(__name__)

_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_CLOCK_SKEW_SECONDS = 60
_HOUR_NS = 3600 * 10**9
_breaker = Breaker()


class Provider(msgspec.Struct):
    """Its discovery document."""

    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str = ""
    token_endpoint_auth_methods_supported: list[str] = []


def _sign_on() -> SignOn:
    assert settings.SIGN_ON
    return settings.SIGN_ON


@contextmanager
def _asking(what: str) -> Iterator[None]:
    with _breaker.attempt():
        try:
            yield
        except requests.Timeout:
            raise Unreachable(f"The provider did not send {what} within {WAIT_SECONDS} seconds.") from None
        except requests.HTTPError as error:
            assert error.response is not None
            kind = TurnedAway if (status := error.response.status_code) < 500 else Unreachable
            raise kind(f"The provider refused to send {what}: {status} {error.response.text:.200}") from None
        except (requests.RequestException, msgspec.DecodeError, jwt.PyJWTError) as error:
            raise Unreachable(f"The provider did not send {what}: {error!s:.400}") from None


def _fetch(url: str) -> requests.Response:
    response = requests.get(url, timeout=WAIT_SECONDS)
    response.raise_for_status()
    return response


@lru_cache(1)
def _discover(issuer: str, hour: int) -> Provider:
    """Not at the start: a server must come up, and local accounts work, while the provider is down."""
    with _asking("its configuration"):
        document = _fetch(f"{issuer.rstrip('/')}/.well-known/openid-configuration").content
        provider = msgspec.json.decode(document, type=Provider)
    if provider.issuer.rstrip("/") != issuer.rstrip("/"):
        raise Unreachable(f"The provider calls itself {provider.issuer!r:.200}, which is not PLACEWISE_OIDC_ISSUER.")
    addresses = (provider.authorization_endpoint, provider.token_endpoint, provider.jwks_uri)
    if not all(map(is_protected, (*addresses, provider.userinfo_endpoint or issuer))):
        raise Unreachable("The provider's configuration names an address without https.")
    return provider


def _provider() -> Provider:
    return _discover(_sign_on().issuer, time.time_ns() // _HOUR_NS)


class _Configured:
    """Answers the library's questions, which it would otherwise put to Django's settings."""

    @staticmethod
    def get_settings(name: str, *default: Any) -> Any:
        sign_on, provider = _sign_on(), _provider()
        return {
            "OIDC_OP_AUTHORIZATION_ENDPOINT": provider.authorization_endpoint,
            "OIDC_OP_TOKEN_ENDPOINT": provider.token_endpoint,
            "OIDC_OP_USER_ENDPOINT": provider.userinfo_endpoint,
            "OIDC_OP_JWKS_ENDPOINT": provider.jwks_uri,
            "OIDC_TOKEN_USE_BASIC_AUTH": "client_secret_post" not in provider.token_endpoint_auth_methods_supported,
            "OIDC_RP_CLIENT_ID": sign_on.client_id,
            "OIDC_RP_CLIENT_SECRET": sign_on.client_secret,
            "OIDC_RP_SCOPES": sign_on.scopes,
            "OIDC_RP_SIGN_ALGO": "RS256",  # only makes it ask for the provider's keys, which name their own
            "OIDC_USE_PKCE": True,
            "OIDC_TIMEOUT": WAIT_SECONDS,
        }.get(name, *default)


class _Exchange(_Configured, OIDCAuthenticationBackend):  # type: ignore[misc]
    """Trades the browser's code for a user."""

    def get_token(self, payload: dict[str, str]) -> Any:
        with _asking("a token"):
            return super().get_token(payload)

    def retrieve_matching_jwk(self, token: str) -> jwt.PyJWK:
        """A provider that has one key need not name it."""
        with _asking("its keys"):
            keys = jwt.PyJWKSet.from_dict(_fetch(self.OIDC_OP_JWKS_ENDPOINT).json()).keys
        named = jwt.get_unverified_header(token).get("kid")
        for key in keys:
            if named in (None, key.key_id) and key.public_key_use != "enc":
                return key
        raise jwt.InvalidTokenError("It is signed with a key that the provider does not list")

    def get_payload_data(self, token: str, key: jwt.PyJWK) -> Claims:
        return verified(token, key, _provider().issuer, _sign_on().client_id)

    def get_or_create_user(self, access_token: str, id_token: str, payload: Claims) -> User:
        if self.OIDC_OP_USER_ENDPOINT and groups_in(payload, _sign_on().groups_claim) is None:
            with _asking("your groups"):
                more = self.get_userinfo(access_token, id_token, payload)
            if more.get("sub") != payload["sub"]:
                raise TurnedAway("The provider sent the details of another account than the one that signed in.")
            payload = {**more, **payload}
        return admit(payload, _sign_on())


def verified(token: str, key: jwt.PyJWK, issuer: str, client_id: str) -> Claims:
    claims = jwt.decode(
        token,
        key,
        _ALGORITHMS,
        {"require": ["exp", "sub"]},
        audience=client_id,
        issuer=issuer,
        leeway=_CLOCK_SKEW_SECONDS,
    )
    if claims.get("azp", client_id) != client_id:
        raise jwt.InvalidAudienceError("It was issued to another client")
    if not claims["sub"]:
        raise jwt.InvalidTokenError("It names no subject")
    return claims


class SignOnBackend(ModelBackend):
    """Django makes every backend for every check of a permission, so this one calls nobody until it has a code."""

    def authenticate(  # type: ignore[override]
        self, request: HttpRequest, *, nonce: str, code_verifier: str
    ) -> Any:
        return _Exchange().authenticate(request, nonce=nonce, code_verifier=code_verifier)


class _Start(_Configured, OIDCAuthenticationRequestView):  # type: ignore[misc]
    pass


class _Return(_Configured, OIDCAuthenticationCallbackView):  # type: ignore[misc]
    def get(self, request: HttpRequest) -> Any:
        begun, error = request.session.get("oidc_states", ()), request.GET.get("error")
        if error and begun:  # some providers leave the state out of a refusal
            raise TurnedAway(f"The provider did not sign you in: {request.GET.get('error_description') or error:.300}")
        if request.GET.get("state") not in begun:
            self.login_failure()
        return super().get(request)

    def login_failure(self) -> None:
        raise TurnedAway("This sign-in was used already, or was begun in another browser. Try again.")

    def login_success(self) -> HttpResponse:
        target = self.success_url  # a change of user empties the session
        auth.login(self.request, self.user)
        self.request.session.set_expiry(timedelta(hours=_sign_on().session_hours))
        self.request.session.clear_expired()
        return HttpResponseRedirect(target)


def _with_clear_errors(flow: Any) -> Any:
    @login_not_required
    @never_cache
    def view(request: HttpRequest) -> Any:
        try:
            return flow(request)
        except Unreachable as error:
            problem, status = str(error), 503
        except TurnedAway as error:
            problem, status = str(error), 403
        except (jwt.PyJWTError, SuspiciousOperation) as error:
            problem, status = f"The provider's token can't be trusted: {error}", 403
        log.warning("A single sign-on failed: %r", problem)
        return sign_in_page(request, problem, status, request.GET.get("next") or request.session.get("oidc_login_next"))

    return view


urlpatterns = [
    path("login/sso", _with_clear_errors(_Start.as_view()), name="sign_on"),
    path("login/sso/callback", _with_clear_errors(_Return.as_view()), name="oidc_authentication_callback"),
]
