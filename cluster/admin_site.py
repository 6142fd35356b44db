"""The admin site. It is apart from `cluster.admin` because settings name it before any model can be imported."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.apps import apps
from django.contrib import admin
from django.contrib.admin import apps as admin_apps
from django.http import HttpRequest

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
        ledger = apps.get_model("cluster", "Ledger").read()
        return super().each_context(request) | {"mirror_of": ledger.mirror_of}


class AdminConfig(admin_apps.AdminConfig):
    default_site = "cluster.admin_site.AdminSite"
