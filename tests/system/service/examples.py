"""The files that the manual gives for running Placewise as a service."""

import re
import shlex
from pathlib import Path

DOCS = Path(__file__).resolve().parents[3] / "docs"
EXAMPLES = DOCS / "examples"
SERVER_UNIT, WORKER_UNIT = EXAMPLES / "placewise@.service", EXAMPLES / "placewise-worker.service"
PROGRAM = "/usr/local/lib/placewise/bin/placewise"


def arguments_of(unit, instance=""):
    """What the unit passes to `placewise`, with no SERVE_OPTIONS."""
    [line] = re.findall(r"^ExecStart=(.*)", unit.read_text(), re.MULTILINE)
    program, *arguments = shlex.split(line.replace("%i", str(instance)).replace("$SERVE_OPTIONS", ""))
    assert program == PROGRAM
    return arguments


def nginx_block(replacements):
    [block] = re.findall(r"```nginx\n(.*?)```", (DOCS / "service.md").read_text(), re.DOTALL)
    for written, actual in replacements.items():
        assert block.count(written) == 1, written
        block = block.replace(written, actual)
    return block
