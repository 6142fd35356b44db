"""What the commands that ask a server have in common."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from typing import Any

from django.core.management import BaseCommand
from rich.console import Console, Group, RenderableType

from cluster.spec.errors import Refusal
from dashboard.why.arguments import variable
from dashboard.why.client import Client
from dashboard.why.report import printable

_ERROR, _NO = 1, 2


class AskingCommand(BaseCommand):
    """Asks the Placewise at NOMAD_ADDR. It exits 0 for good news, 2 for bad news and 1 on an error."""

    requires_system_checks = []
    suppressed_base_arguments = {"--version", "--verbosity", "--settings", "--pythonpath", "--traceback"}

    def answer(self, client: Client, options: dict[str, Any]) -> bool:
        """Prints the answer, and says whether it is good news."""
        raise NotImplementedError

    def run_from_argv(self, argv: list[str]) -> None:
        self._called_from_command_line = True
        try:
            self.create_parser(argv[0], argv[1]).parse_args(argv[2:])
        except SystemExit as end:
            sys.exit(_ERROR if end.code else 0)  # argparse's 2 would read as an answer
        super().run_from_argv(argv)

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            client = Client(os.environ)
            with client.http:
                is_good = self.answer(client, options)
        except Refusal as refusal:
            self.stderr.write("\n".join(map(printable, str(refusal).expandtabs(2).split("\n"))))
            sys.exit(_ERROR)
        except KeyboardInterrupt:
            sys.exit(_ERROR)
        if not is_good:
            sys.exit(_NO)


def add_variables(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-var", "--var", type=variable, action="append", default=[], metavar="NAME=VALUE", help="an HCL variable")
    add("-var-file", "--var-file", action="append", default=[], metavar="FILE", help="a file of HCL variables")


def console_for(options: dict[str, Any]) -> Console:
    return Console(force_terminal=options["force_color"] or None, no_color=options["no_color"] or None)


def rendered(console: Console, parts: Iterable[RenderableType], widest: int) -> str:
    """Each part begins a line. One that must not be wrapped, such as a command, stays whole."""
    with console.capture() as captured:
        console.print(Group(*parts), width=min(console.width, widest), crop=False)
    text = "\n".join(line.rstrip() for line in captured.get().rstrip().splitlines())
    text = text.replace("━", "=") if console.options.ascii_only else text
    return text.encode(console.encoding, "backslashreplace").decode(console.encoding)
