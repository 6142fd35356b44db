import json
import os
import sys
from argparse import ArgumentParser, ArgumentTypeError
from typing import Any
from urllib.parse import quote

from django.core.management import BaseCommand
from django.core.management.base import CommandParser
from rich.console import Console

from cluster.spec.base import SECOND, JobKey
from cluster.spec.errors import Invalid, Refusal
from cluster.spec.reading import folded, require_storable
from dashboard.pages.links import Segment
from dashboard.why.client import DEFAULT_ADDRESS, Client
from dashboard.why.report import printable, report
from scheduler.explain.answers import Explanation

PLACED, ERROR, NOT_PLACED = 0, 1, 2
_NODES_SHOWN, _NODES_IN_JSON = 3, 100
_WAIT_SECONDS = 300
_WIDEST = 110
_FILE_ENDINGS = (".hcl", ".nomad", ".json")


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise ArgumentTypeError(f"{text!r} is not of the form name=value")
    return name, value


def _seconds(text: str) -> float:
    from cluster.spec.hcl.durations import parse_duration  # here and below: the HCL reader is slow to import
    from cluster.spec.hcl.errors import Fault

    try:
        return parse_duration(f"{text}s" if text.isdigit() else text) / SECOND
    except Fault as fault:
        raise ArgumentTypeError(str(fault)) from None


def _is_file(target: str) -> bool:
    """A file with a bare name, such as the program `web`, is not taken for the job `web`. `./web` would be."""
    exists = os.path.exists(target) and not os.path.isdir(target)
    return target == "-" or target.lower().endswith(_FILE_ENDINGS) or (exists and ("." in target or os.sep in target))


class Command(BaseCommand):
    help = (
        "Says why a job is not placed, and what would fix it. Asks the Placewise at NOMAD_ADDR, with NOMAD_TOKEN. "
        "Exits 0 if the job is placed or the file's job would be, 2 if not, and 1 on an error."
    )
    requires_system_checks = []
    suppressed_base_arguments = {"--version", "--verbosity", "--settings", "--pythonpath", "--traceback"}

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        return super().create_parser(prog_name, subcommand, allow_abbrev=False, **kwargs)

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("target", metavar="JOB|FILE", help="a job's ID, or a job file in HCL or JSON (- for standard input)")
        add("-namespace", "--namespace", help="default: NOMAD_NAMESPACE. A namespace in the file wins")
        add("-json", "--json", action="store_true", help="print the API's answer")
        add("-wait", "--wait", action="store_true", help="first wait until the job is placed, fails or is stopped")
        add("-timeout", "--timeout", type=_seconds, metavar="DURATION", help="wait at most this long (default: 5m)")
        add("-var", "--var", type=_variable, action="append", default=[], metavar="NAME=VALUE", help="an HCL variable")
        add("-var-file", "--var-file", action="append", default=[], metavar="FILE", help="a file of HCL variables")

    def run_from_argv(self, argv: list[str]) -> None:
        self._called_from_command_line = True
        try:
            self.create_parser(argv[0], argv[1]).parse_args(argv[2:])
        except SystemExit as end:
            sys.exit(ERROR if end.code else 0)  # argparse's 2 would read as "not placed"
        super().run_from_argv(argv)

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            client = Client(
                os.environ.get("NOMAD_ADDR", "").strip() or DEFAULT_ADDRESS, os.environ.get("NOMAD_TOKEN", "").strip()
            )
            with client.http:
                placed = self._explain(client, options)
        except Refusal as refusal:
            self.stderr.write("\n".join(map(printable, str(refusal).expandtabs(2).split("\n"))))
            sys.exit(ERROR)
        except KeyboardInterrupt:
            sys.exit(ERROR)
        if not placed:
            sys.exit(NOT_PLACED)

    def _explain(self, client: Client, options: dict[str, Any]) -> bool:
        target, nodes = options["target"], _NODES_IN_JSON if options["json"] else _NODES_SHOWN
        namespace = options["namespace"] or os.environ.get("NOMAD_NAMESPACE") or "default"
        require_storable([namespace, options["var"]])
        waits, draft = options["wait"] or options["timeout"] is not None, _is_file(target)
        if draft:
            from dashboard.why.local import read_job

            if waits:
                raise Invalid("--wait follows a registered job. Run the file first, and then give the job's ID")
            job = read_job(target, dict(options["var"]), options["var_file"])
            response = client.explain_draft(job, folded(job).get("namespace") or namespace, nodes)
        else:
            require_storable(target)
            if options["var"] or options["var_file"]:
                raise Invalid(f'-var and -var-file are for a job file, and there is no file "{target}"')
            if waits:
                self._wait(client, (namespace, target), options["timeout"])
            response = client.explain_job((namespace, target), nodes)
        explanation = client.read(response, Explanation)
        if options["json"]:
            self.stdout.write(json.dumps(response.json(), indent=2))
        else:
            self._print(explanation, draft, client.address, options)
        return explanation.state == "placed"

    def _wait(self, client: Client, key: JobKey, seconds: float | None) -> None:
        said = ""
        for placement in client.placements(key, _WAIT_SECONDS if seconds is None else seconds):
            if placement.state not in ("blocked", "pending"):
                return
            if placement.summary != said:
                said = placement.summary
                self.stderr.write(printable(said), str)
        self.stderr.write("Timed out.\n\n", str)

    def _print(self, explanation: Explanation, draft: bool, address: str, options: dict[str, Any]) -> None:
        path = "/".join(quote(Segment().to_url(name)) for name in (explanation.namespace, explanation.job_id))
        console = Console(force_terminal=options["force_color"] or None, no_color=options["no_color"] or None)
        with console.capture() as captured:
            shown = report(explanation, draft=draft, link="" if draft else f"{address}/jobs/{path}")
            console.print(shown, width=min(console.width, _WIDEST))
        text = "\n".join(line.rstrip() for line in captured.get().splitlines())
        if console.options.ascii_only:
            text = text.replace("━", "=").encode(console.encoding, "backslashreplace").decode(console.encoding)
        self.stdout.write(text)
