"""Opens the database as a process starts. Several may start at once."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.contrib.auth.models import Group, User
from django.core.files import locks
from django.core.management import CommandError, call_command
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor

from cluster.models import select
from cluster.spec.errors import Refusal
from dashboard.config import data_folder
from dashboard.rights import ROLES

ADMIN = "admin"
_START_LOCK = int.from_bytes(b"placewis")  # PostgreSQL names an advisory lock by a 64-bit number


def location() -> str:
    if connection.vendor == "sqlite":
        return str(settings.DATA_DIR)
    return f"the PostgreSQL database {connection.settings_dict['NAME']}"


@contextmanager
def opened() -> Iterator[None]:
    """Migrates. No other process starts until the block ends, and what fails in it ends the command with its cause."""
    try:
        with _file_lock() if connection.vendor == "sqlite" else _advisory_lock():
            _check_encoding()
            _migrate()
            yield
    except (OSError, Error, Refusal) as error:
        raise CommandError(f"Can't open the cluster in {location()}: {error}") from None


@contextmanager
def _file_lock() -> Iterator[None]:
    if connection.is_in_memory_db():  # type: ignore[attr-defined]
        yield
        return
    data_folder.create(settings.DATA_DIR)
    connection.settings_dict["NAME"].touch(0o600)  # SQLite gives its journal the same mode
    with (settings.DATA_DIR / "start.lock").open("w") as file:
        locks.lock(file, locks.LOCK_EX)
        yield


@contextmanager
def _advisory_lock() -> Iterator[None]:
    select("SELECT pg_advisory_lock(%s)", _START_LOCK)
    yield  # after an error the process ends, and the lock with its connection
    select("SELECT pg_advisory_unlock(%s)", _START_LOCK)


def _check_encoding() -> None:
    """SQL_ASCII stores whatever bytes it is given. Any other but UTF8 would fail at the first name that it lacks."""
    if connection.vendor == "postgresql":
        [(encoding,)] = select("SHOW server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise Refusal(
                f"its encoding is {encoding}, and Placewise needs UTF8. "
                "Make one with `createdb --encoding=UTF8 --template=template0 NAME`; `pg_restore` converts a dump"
            )


def _migrate() -> None:
    """The groups come last, so a start that was cut short is made up for, and every other start saves the time."""
    executor = MigrationExecutor(connection)
    loader = executor.loader
    if unknown := sorted(key for key in loader.applied_migrations if key not in loader.disk_migrations):
        raise Refusal(f"a newer Placewise has changed it (migration {'.'.join(unknown[-1])}). Upgrade this one")
    if executor.migration_plan(loader.graph.leaf_nodes()) or Group.objects.filter(name__in=ROLES).count() < len(ROLES):
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        Group.objects.bulk_create([Group(name=role) for role in ROLES], ignore_conflicts=True)


def migrate() -> None:
    with opened():
        pass


def new_password() -> str:
    return secrets.token_urlsafe(12)


def create_first_admin() -> str | None:
    """The generated password, if there was no administrator yet."""
    if User.objects.filter(is_superuser=True).exists() or User.objects.filter(username=ADMIN).exists():
        return None
    password = new_password()
    User.objects.create_superuser(ADMIN, password=password)
    return password
