"""The admin site. It is apart from `cluster.admin` because importing that registers its tables with the site."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from cluster.models import Ledger
from cluster.transactions import write_lock


class AdminSite(admin.AdminSite):
    site_title = site_header = "Placewise"
    index_title = "Admin"
    enable_nav_sidebar = False  # the tables need the width

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        # The admin opens transactions of its own, and the lock has to come before them.
        @wraps(view)
        def locked(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            if request.method in ("GET", "HEAD"):
                return view(request, *args, **kwargs)
            with write_lock:
                return view(request, *args, **kwargs)

        return super().admin_view(locked, cacheable)

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        return sorted(super().get_app_list(request, app_label), key=lambda app: app["app_label"] != "cluster")

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        return super().each_context(request) | {"mirror_of": Ledger.read().mirror_of}
