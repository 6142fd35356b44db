"""Brings the database up to date as a process starts."""

import secrets

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection

from dashboard import data_folder

ADMIN = "admin"


def migrate() -> None:
    if connection.vendor == "sqlite":
        data_folder.create(settings.DATA_DIR)
    call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def create_first_admin() -> str | None:
    """The generated password, if there was no user yet."""
    if User.objects.exists():
        return None
    password = secrets.token_urlsafe(12)
    User.objects.create_superuser(ADMIN, password=password)
    return password
