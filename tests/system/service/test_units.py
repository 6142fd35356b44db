"""The manual's systemd units."""

import subprocess
import sys

import pytest

from tests.support.programs import require
from tests.system.service.examples import PROGRAM, SERVER_UNIT, WORKER_UNIT


def complaints_about(unit, text, folder):
    """systemd only warns of a line that it doesn't know, and wants the program to exist."""
    (folder / unit.name).write_text(text.replace(PROGRAM, sys.executable))
    instance = folder / unit.name.replace("@", "@4646")
    done = subprocess.run([require("systemd-analyze"), "verify", instance], capture_output=True, text=True)
    return done.returncode, [line for line in done.stderr.splitlines() if "placewise" in line]


@pytest.mark.parametrize("unit", [SERVER_UNIT, WORKER_UNIT], ids=["server", "worker"])
def test_systemd_finds_no_fault_in_a_unit(unit, tmp_path):
    text = unit.read_text()
    assert complaints_about(unit, text, tmp_path) == (0, [])
    assert "Restrat" in str(complaints_about(unit, text.replace("Restart=", "Restrat="), tmp_path))
