import contextlib
import gc
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import connection

from cluster.operations import open_cluster
from cluster.operations.scopes import is_empty
from cluster.spec.commands import shell_command
from dashboard.config import database
from dashboard.monitoring.workers import Heartbeat
from dashboard.monitoring.writes import write_probe
from dashboard.server.web import Server, listen
from scheduler.worker.process import start_embedded_worker, wake_workers_on_commit
from scheduler.worker.upkeep import start_database_upkeep, start_retention


class Command(BaseCommand):
    help = "Serves the pages, the admin and the API, with a worker of its own unless REDIS_URL is set."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=4646)
        parser.add_argument("--bind", metavar="ADDRESS", help="the address to listen on (default: 127.0.0.1)")
        parser.add_argument(
            "--data-dir", metavar="DIR", help="a new folder is an empty cluster (default: .data/cluster)"
        )
        parser.add_argument("--wait-for-reports", action="store_true", help="allocations stay pending until reported")
        source = parser.add_mutually_exclusive_group()
        source.add_argument(
            "--demo", action="store_true", help="loads the demo cluster first, if the database is empty"
        )
        source.add_argument("--follow", metavar="URL", help="mirrors the Nomad at this address, read-only")

    def handle(self, *args: Any, **options: Any) -> None:
        if settings.NOMAD_TOKENS and not options["follow"]:
            raise CommandError("PLACEWISE_NOMAD_TOKENS is for a mirror: give --follow, or unset it.")
        try:
            listener = listen(settings.BIND, options["port"])
        except (OSError, OverflowError) as error:
            raise CommandError(f"Can't listen on {settings.BIND} port {options['port']}: {error}") from None
        with database.opened():
            _open_cluster(options)
            password = database.create_first_admin()
        connection.close()
        server = Server()
        if settings.NOMAD_TOKENS:
            from dashboard.access.nomad_tokens import accept_tokens_of

            accept_tokens_of(options["follow"])
        _start_threads(options["follow"])
        self._announce(listener.getsockname()[1], password, bool(options["follow"]))
        gc.freeze()  # so that collections never walk the modules again
        with contextlib.suppress(KeyboardInterrupt):
            server.run([listener])

    def _announce(self, port: int, password: str | None, follows: bool) -> None:
        host = f"[{settings.BIND}]" if ":" in settings.BIND else settings.BIND
        self.stdout.write(f"Placewise is at http://{host}:{port}/ (data in {database.location()}). Ctrl-C stops it.")
        if settings.REDIS_URL and not follows:
            folder = ["--data-dir", str(settings.DATA_DIR)] if connection.vendor == "sqlite" else []
            worker = shell_command("placewise", "worker", *folder)
            self.stdout.write(f"REDIS_URL is set, so jobs are scheduled only while `{worker}` runs.")
        if settings.SIGN_IN:
            self.stdout.write("Pages need a sign-in, and the API a token: see `placewise token`.")
        if password:
            self.stdout.write(f"Sign in to /admin/ as {database.ADMIN}, password {password} (shown only this once).")
        self.stdout.flush()


def _open_cluster(options: dict[str, Any]) -> None:
    if options["demo"] and is_empty():
        from dashboard.demo import load_demo

        load_demo()
    if options["follow"]:
        from scheduler.worker.following import open_mirror

        open_mirror(options["follow"])
    else:
        open_cluster(wait_for_reports=options["wait_for_reports"])


def _start_threads(follow: str | None) -> None:
    start_database_upkeep()
    write_probe.start()
    if follow:
        from scheduler.worker.following import start_following

        start_following(follow)
        start_embedded_worker()
        start_retention()
        return
    wake_workers_on_commit()
    if not settings.REDIS_URL:
        start_embedded_worker(Heartbeat())
        start_retention()
