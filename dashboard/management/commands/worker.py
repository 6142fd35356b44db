from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import connection

from dashboard.config import database
from dashboard.monitoring.workers import Heartbeat
from scheduler.worker.process import run_worker
from scheduler.worker.upkeep import start_database_upkeep, start_retention


class Command(BaseCommand):
    help = "Runs scheduling passes and studies, for the servers that share its REDIS_URL and database."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--data-dir", metavar="DIR", help="the server's folder, unless DATABASE_URL is set")

    def handle(self, *args: Any, **options: Any) -> None:
        if not settings.REDIS_URL:
            raise CommandError("REDIS_URL is not set. Without it, `serve` runs a worker of its own.")
        database.migrate()
        connection.close()
        start_retention()
        start_database_upkeep()
        self.stdout.write(f"The worker is running (data in {database.location()}). Ctrl-C stops it.")
        self.stdout.flush()
        run_worker(Heartbeat())
