from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.contrib.admin import apps as admin_apps
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created


def _limit_silence(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """Frees the write lock from a process that froze while it held it. PgBouncer refuses this as a start-up option."""
    given = connection.settings_dict["OPTIONS"].get("options", "")
    if connection.vendor == "postgresql" and "idle_in_transaction_session_timeout" not in given:
        connection.connection.execute(
            f"SET idle_in_transaction_session_timeout = {round(settings.FROZEN_SECONDS * 1000)}"
        )


class DashboardConfig(AppConfig):
    name = "dashboard"
    verbose_name = "Access"  # the admin shows only its tokens

    def ready(self) -> None:
        connection_created.connect(_limit_silence)


class AdminConfig(admin_apps.AdminConfig):
    default = False
    default_site = "dashboard.admin_site.AdminSite"
