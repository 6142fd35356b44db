from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from scheduler.worker import run_worker


class Command(BaseCommand):
    help = "Runs scheduling passes, for the servers that share its REDIS_URL and database."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--data-dir", metavar="DIR", help="the server's folder, unless DATABASE_URL is set")

    def handle(self, *args: Any, **options: Any) -> None:
        if not settings.REDIS_URL:
            raise CommandError("REDIS_URL is not set. Without it, `serve` runs a worker of its own.")
        self.stdout.write("The worker is running. Ctrl-C stops it.")
        self.stdout.flush()
        run_worker()
