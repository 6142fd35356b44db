"""The cluster's admin site, which the operator role opens, and on which a second click changes nothing."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse

from cluster import admin_site
from dashboard.access.roles import roles_of
from dashboard.clicks import once


class AdminSite(admin_site.AdminSite):
    def has_permission(self, request: HttpRequest) -> bool:
        return super().has_permission(request) or "operator" in roles_of(request.user)

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        from django.contrib.auth.forms import AuthenticationForm  # it needs the models, and this site is made first

        # The admin's own form turns away all but staff, as if their password were wrong.
        self.login_form = AuthenticationForm
        return super().login(request, extra_context)

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        @wraps(view)
        def answered_once(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            if request.method != "POST":
                return view(request, *args, **kwargs)
            return once(request, lambda: view(request, *args, **kwargs))

        return super().admin_view(answered_once, cacheable)
