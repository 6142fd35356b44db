"""The sign-in page."""

from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render

from dashboard.access.outside import TurnedAway, Unreachable


def sign_in_page(request: HttpRequest, problem: str, status: int, next_url: str | None) -> HttpResponse:
    """After a sign-in without a password has failed."""
    context = {"form": AuthenticationForm(request), "problem": problem, "next": next_url or ""}
    return render(request, "registration/login.html", context, status=status)


class SignIn(LoginView):
    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not (settings.NOMAD_TOKENS and "nomad_token" in request.POST):
            return super().post(request, *args, **kwargs)
        from dashboard.access.nomad_cookie import hand_over
        from dashboard.access.nomad_tokens import user_of

        secret = request.POST["nomad_token"].strip()
        try:
            user_of(secret)
        except TurnedAway as refusal:
            return sign_in_page(request, f"You were not signed in: {refusal}.", 403, self.get_redirect_url())
        except Unreachable as error:
            return sign_in_page(request, str(error), 503, self.get_redirect_url())
        auth.logout(request)
        response = HttpResponseRedirect(self.get_success_url())
        hand_over(response, secret)
        return response
