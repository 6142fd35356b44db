"""The cluster's admin site, on which a second click changes nothing."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest

from cluster import admin_site
from dashboard.clicks import once


class AdminSite(admin_site.AdminSite):
    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        @wraps(view)
        def answered_once(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            if request.method != "POST":
                return view(request, *args, **kwargs)
            return once(request, lambda: view(request, *args, **kwargs))

        return super().admin_view(answered_once, cacheable)
