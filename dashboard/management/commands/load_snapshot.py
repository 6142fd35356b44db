import sys
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from cluster.mirror.state_file import load_snapshot, read_snapshot
from cluster.spec.commands import shell_command
from cluster.spec.errors import Invalid
from dashboard.config import database


class Command(BaseCommand):
    help = "Loads the JSON of `nomad operator snapshot state` into an empty cluster, without the secrets in it."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", help="- reads standard input")
        parser.add_argument("--data-dir", metavar="DIR", help="a new folder (default: .data/cluster)")

    def handle(self, *args: Any, file: str, **options: Any) -> None:
        try:
            with sys.stdin.buffer if file == "-" else open(file, "rb") as source:
                batch = read_snapshot(source)
        except (OSError, Invalid) as error:
            raise CommandError(f"Can't read {file}: {getattr(error, 'strerror', error)}") from None
        with database.opened():
            loaded = load_snapshot(batch)
        self.stdout.write("\n".join([loaded.summary, *(f"- {note}" for note in loaded.notes)]))
        self.stdout.write(f"To see it: {shell_command('placewise', 'serve', '--data-dir', str(settings.DATA_DIR))}")
