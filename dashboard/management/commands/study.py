import json
import math
import os
from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress
from time import monotonic, sleep
from typing import Any

import httpx
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from cluster.spec.base import Json
from cluster.spec.conditions import conditions_in
from cluster.spec.errors import Invalid, Refusal
from cluster.spec.reading import require_storable
from dashboard.capacity.terminal import paragraphs
from dashboard.management.asking import AskingCommand, add_variables, console_for, rendered
from dashboard.why.arguments import duration
from dashboard.why.client import Client
from dashboard.why.local import read_jobs, read_text
from dashboard.why.report import printable
from scheduler.studies.shapes.report import StudyReport

_WAIT_SECONDS, _LOOK_EVERY_SECONDS = 3600, 0.25
_WIDEST = 130
_KINDS = {
    "survival": "what the loss of any one node, rack, zone or datacenter would do",
    "purchase": "the cheapest mix of node types that places the work",
    "consolidation": "the nodes that can go",
    "waves": "the fewest rounds in which to drain and patch nodes",
    "rebalance": "the fewest moves that restore spreads and affinities",
}


def _priced(text: str) -> tuple[str, float]:
    name, equals, price = text.rpartition("=")
    with suppress(ValueError):
        if equals and 0 <= float(price) < math.inf:
            return name, float(price)
    raise ArgumentTypeError(f"{text!r} is not of the form NAME=PRICE, such as general=0.25")


def _add_question(kind: str, parser: ArgumentParser) -> None:
    add = parser.add_argument
    if kind == "survival":
        add("--by", default="node", metavar="PROPERTY", help="such as meta.rack or datacenter (default: node)")
    if kind == "purchase":
        offers = parser.add_mutually_exclusive_group(required=True).add_argument
        offers("--offers", metavar="FILE", help="node types and prices, as CSV or JSON (- for standard input)")
        offers("--like", type=_priced, action="append", metavar="NODE=PRICE", help="offers more nodes like this one")
        add("--job", action="append", default=[], metavar="FILE", help="a job that is still to come")
        add_variables(parser)
    if kind == "consolidation":
        add("--price", type=_priced, action="append", default=[], metavar="CLASS=PRICE", help="of a node of that class")
    if kind in ("purchase", "consolidation"):
        add("--survive", default="", metavar="PROPERTY", help="also survive the loss of any one, such as meta.rack")
    if kind == "waves":
        add("--select", action="append", default=[], metavar="CONDITION", help="such as 'node.class = general'")
    if kind == "rebalance":
        add("--job", default="", metavar="ID", help="default: every job")
    if kind in ("purchase", "rebalance"):
        add("-namespace", "--namespace", default="", help="default: NOMAD_NAMESPACE")


def _question(options: dict[str, Any]) -> Json:
    namespace = options.get("namespace") or os.environ.get("NOMAD_NAMESPACE", "")
    match options["kind"]:
        case "survival":
            return {"By": options["by"]}
        case "consolidation":
            return {"Prices": dict(options["price"]), "Survive": options["survive"]}
        case "waves":
            return {"Select": [constraint for line in options["select"] for constraint in conditions_in(line)]}
        case "rebalance":
            return {"JobID": options["job"], "Namespace": namespace}
    like = [{"Like": name, "Price": price} for name, price in options["like"] or ()]
    files = options["job"] and read_jobs(
        options["job"], dict(options["var"]), options["var_file"], namespace or "default"
    )
    coming = {"Change": {"Jobs": [file.raw for file in files]}} if files else {}
    return {"Offers": like or read_text(options["offers"]), "Survive": options["survive"], **coming}


class Command(AskingCommand):
    help = (
        "Runs a study of capacity, and prints its result. Asks the Placewise at NOMAD_ADDR, with NOMAD_TOKEN. "
        "Exits 2 if the work would not survive a loss, 1 on an error, and otherwise 0."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        kinds = parser.add_subparsers(dest="kind", metavar="KIND", required=True)
        for kind, about in _KINDS.items():
            of_kind = kinds.add_parser(kind, help=about, description=f"Finds {about}.", allow_abbrev=False)
            _add_question(kind, of_kind)
            of_kind.add_argument("-json", "--json", action="store_true", help="print the API's answer")
            of_kind.add_argument(
                "--timeout", type=duration, default=_WAIT_SECONDS, metavar="DURATION", help="then cancel (default: 1h)"
            )

    def answer(self, client: Client, options: dict[str, Any]) -> bool:
        require_storable(options)
        started = client.call("PUT", "/v1/studies", {"Kind": options["kind"], **_question(options)})
        route = f"/v1/study/{client.read(started, dict[str, Any]).get('ID')}"
        try:
            response = _wait(client, route, options["timeout"])
        except (KeyboardInterrupt, TimeoutError) as stop:
            client.call("DELETE", route)
            raise Invalid(f"The study was canceled{' as it took too long' * isinstance(stop, TimeoutError)}.") from None
        report = client.read(response, StudyReport)
        if options["json"]:
            self.stdout.write(json.dumps(response.json(), indent=2))
        elif report.result:
            parts = paragraphs(report, report.result, f"{client.address}/capacity/studies/{report.id}")
            self.stdout.write(rendered(console_for(options), parts, _WIDEST))
        if report.result is None:
            raise Refusal(f"The study failed. {report.summary}")
        if report.is_stale:
            raise Refusal(f"This answer can't be trusted. {report.warnings[0]}")
        return not report.does_not_survive


def _wait(client: Client, route: str, most_seconds: float) -> httpx.Response:
    """The bar goes to standard error, and only if that is a terminal."""
    console, deadline = Console(stderr=True), monotonic() + most_seconds
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Asking", total=1)
        while not (report := client.read(response := client.call("GET", route), StudyReport)).has_ended:
            if monotonic() > deadline:
                raise TimeoutError
            words = printable(report.title) if report.status == "running" else "Waiting for a worker"
            bar.update(task, completed=report.progress, description=words)
            sleep(_LOOK_EVERY_SECONDS)
    return response
