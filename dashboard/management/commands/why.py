import json
import os
import sys
from argparse import ArgumentParser
from itertools import zip_longest
from typing import Any
from urllib.parse import quote

from django.core.management.base import CommandParser

from cluster.spec.base import JobKey
from cluster.spec.errors import Invalid, Refusal
from cluster.spec.reading import require_storable
from cluster.spec.times import plain_time, read_time
from dashboard.management.asking import AskingCommand, add_variables, console_for, rendered
from dashboard.pages.history.addresses import address_at, time_in_address
from dashboard.pages.links import Segment
from dashboard.why.arguments import duration
from dashboard.why.client import Client
from dashboard.why.fixing import fix
from dashboard.why.local import LocalJob, read_jobs
from dashboard.why.markdown import markdown
from dashboard.why.report import printable, report, without_repeats
from dashboard.why.stalls import health_of, looks_at
from scheduler.explain.answers import Explanation

_NODES_SHOWN, _NODES_IN_JSON = 3, 100
_WAIT_SECONDS = 300
_WIDEST = 110
_FILE_ENDINGS = (".hcl", ".nomad", ".json")


def _is_file(target: str) -> bool:
    """A file with a bare name, such as the program `web`, is not taken for the job `web`. `./web` would be."""
    exists = os.path.exists(target) and not os.path.isdir(target)
    return target == "-" or target.lower().endswith(_FILE_ENDINGS) or (exists and ("." in target or os.sep in target))


def _waits(options: dict[str, Any]) -> bool:
    return options["wait"] or options["healthy"] or options["timeout"] is not None


def _moment(options: dict[str, Any]) -> int:
    """0 for the present."""
    if options["at"] is None:
        return 0
    if _waits(options):
        raise Invalid("--at asks about a past moment, in which there is nothing to wait for")
    return read_time("--at", options["at"])


def _files(options: dict[str, Any], namespace: str) -> list[LocalJob]:
    """None where a registered job is meant."""
    target = options["target"]
    if options["more"] or _is_file(target):
        if _waits(options):
            raise Invalid("--wait follows a registered job. Run the file first, and then give the job's ID")
        return read_jobs([target, *options["more"]], dict(options["var"]), options["var_file"], namespace)
    require_storable(target)
    if options["var"] or options["var_file"] or options["fix"]:
        flags = "--fix is" if options["fix"] else "-var and -var-file are"
        raise Invalid(f'{flags} for a job file, and there is no file "{target}"')
    return []


class Command(AskingCommand):
    help = (
        "Says why a job is not placed, and what would fix it. Asks the Placewise at NOMAD_ADDR, with NOMAD_TOKEN. "
        "Exits 0 if the job is placed or the file's job would be, 2 if not, and 1 on an error."
    )

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, allow_abbrev=False, **kwargs)
        parser.parse_args = parser.parse_intermixed_args  # type: ignore[method-assign]  # flags between the files
        return parser

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("target", metavar="JOB|FILE", help="a job's ID, or a job file in HCL or JSON (- for standard input)")
        add("more", metavar="FILE", nargs="*", help="more files, to be judged together with the first")
        add("-namespace", "--namespace", help="default: NOMAD_NAMESPACE. A namespace in the file wins")
        add("-json", "--json", action="store_true", help="print the API's answer")
        add("-format", "--format", choices=("text", "markdown", "json"), type=str.lower, help="default: text")
        add("-fix", "--fix", action="store_true", help="print only a diff, for patch -p1, that makes the files fit")
        add("-at", "--at", metavar="TIME", help="as of a past moment, such as 2026-03-01T03:00Z; UTC if it has no zone")
        add("-wait", "--wait", action="store_true", help="first wait until the job is placed, fails or is stopped")
        add("-healthy", "--healthy", action="store_true", help="also wait for the rollout; exit 2 if it is stalled")
        add("-timeout", "--timeout", type=duration, metavar="DURATION", help="wait at most this long (default: 5m)")
        add_variables(parser)

    def answer(self, client: Client, options: dict[str, Any]) -> bool:
        """Says whether every job is placed, or would be."""
        form = options["format"] or ("json" if options["json"] else "text")
        if options["fix"] and form != "text":
            raise Invalid("--fix prints only a diff. --format markdown has the edits too")
        nodes = _NODES_IN_JSON if form == "json" else _NODES_SHOWN
        namespace = options["namespace"] or os.environ.get("NOMAD_NAMESPACE") or "default"
        require_storable([namespace, options["var"]])
        if at := _moment(options):
            client.http.params = {"at": time_in_address(at)}
        files = _files(options, namespace)
        if files:
            response = client.explain_drafts([local.raw for local in files], nodes)
        else:
            if _waits(options):
                seconds = _WAIT_SECONDS if options["timeout"] is None else options["timeout"]
                self._wait(client, (namespace, options["target"]), seconds, healthy=options["healthy"])
            response = client.explain_job((namespace, options["target"]), nodes)
        explanations = client.explanations(response)
        placed = all(explanation.state == "placed" for explanation in explanations)
        placed &= not options["healthy"] or bool(health_of(explanations[0]))
        if files and not placed:
            pools = client.default_pools()
            files = [local.with_default_pool(pools.get(local.job.namespace, "default")) for local in files]
        if form == "json":
            self.stdout.write(json.dumps(response.json(), indent=2))
        elif not options["fix"]:
            self._print(list(zip_longest(without_repeats(explanations), files)), form, client.address, options)
        elif not placed and not client.stale:
            self._fix(client, files, explanations)
        if client.stale:
            raise Refusal(f"This answer can't be trusted. {client.stale}")
        return placed

    def _fix(self, client: Client, files: list[LocalJob], explanations: list[Explanation]) -> None:
        diff, notes = fix(files, explanations, lambda jobs: client.explanations(client.explain_drafts(jobs, 1)))
        for note in notes:
            self.stderr.write(printable(note), str)
        if not client.stale:
            sys.stdout.buffer.write(diff.encode())  # the file's own bytes, whatever the terminal's encoding

    def _wait(self, client: Client, key: JobKey, seconds: float, *, healthy: bool) -> None:
        if healthy:
            looks = looks_at(client.glimpses(key, seconds))
        else:
            looks = (
                (placement.state not in ("blocked", "pending"), placement.summary)
                for placement in client.placements(key, seconds)
            )
        said = ""
        for is_settled, words in looks:
            if is_settled:
                return
            if words != said:
                said = words
                self.stderr.write(printable(said), str)
        self.stderr.write("Timed out.\n\n", str)

    def _print(
        self, answers: list[tuple[Explanation, LocalJob | None]], form: str, address: str, options: dict[str, Any]
    ) -> None:
        first, local = answers[0]
        path = "/".join(quote(Segment().to_url(name)) for name in (first.namespace, first.job_id))
        link = "" if local else f"{address}/jobs/{path}"
        as_of = ""
        if at := _moment(options):
            link, as_of = link and address_at(link, at), f"As of {plain_time(first.time)}, and not as it is now.\n\n"
        console = console_for(options)
        if form == "markdown":
            text = as_of + markdown(answers, link)
            self.stdout.write(text.encode(console.encoding, "xmlcharrefreplace").decode(console.encoding))
            return
        parts = [part for explanation, local in answers for part in (report(explanation, local, link=link), "")]
        self.stdout.write(as_of + rendered(console, parts, _WIDEST))
