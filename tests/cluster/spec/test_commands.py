"""A copied command passes on exactly the words that it was made of."""

import subprocess

import pytest

from cluster.spec.commands import shell_command
from tests.support.programs import require

AWKWARD = ["a b", "it's", "$HOME `id` $(id)", "\x1b[2J", "a\rb", "a\n1", "\\n'\t", "\x9b", "\u202eé", "=ls", "~", ""]


def test_an_ordinary_command_has_no_quotes():
    assert shell_command("nomad", "node", "drain", "-enable", names=["ab-12"]) == "nomad node drain -enable ab-12"


def test_a_name_is_never_a_flag():
    assert shell_command("nomad", "node", "drain", names=["-force"]) == "nomad node drain -- -force"


@pytest.mark.parametrize("name", AWKWARD)
def test_the_line_is_printable_and_the_shell_reads_the_name_back(name):
    line = shell_command("printf", "[%s]", names=[name])
    assert line.isprintable()
    assert subprocess.run([require("bash"), "-c", line], capture_output=True).stdout.decode() == f"[{name}]"
