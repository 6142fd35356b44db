"""Checkpoints and backups of a real SQLite file."""

import re
import sqlite3
import stat
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.programs import require
from tests.support.team import Team

MANUAL = Path(__file__).resolve().parents[3] / "docs" / "backups.md"
CHECKPOINT_BESIDE_A_RIVAL = """
import os, sqlite3
from django.db import connection
from django.db.backends.signals import connection_created
from cluster.models import select
from scheduler.store.maintenance import checkpoint

path = connection.settings_dict["NAME"]
rival = sqlite3.connect(path, timeout=0, isolation_level=None)

def try_to_write(sql):
    if "wal_checkpoint" in sql:
        try:
            rival.executescript("BEGIN IMMEDIATE; ROLLBACK")
            print("a write could begin")
        except sqlite3.OperationalError as error:
            print(error)

connection_created.connect(lambda connection, **_: connection.connection.set_trace_callback(try_to_write), weak=False)
print("automatic:", *select("PRAGMA wal_autocheckpoint")[0])
rival.execute("CREATE TABLE grown AS SELECT zeroblob(100000)")
size = os.path.getsize(path)
checkpoint()
print("copied:", os.path.getsize(path) > size)
"""


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sqlite")
    with Team(folder, PLACEWISE_DATA_DIR=str(folder / ".data" / "cluster")) as team:
        team.run("user", "first")
        yield team


def test_no_write_can_begin_during_a_checkpoint(team):
    shown = team.run("shell", "-v0", "-c", CHECKPOINT_BESIDE_A_RIVAL)
    assert shown.stdout.splitlines() == ["automatic: 0", "database is locked", "copied: True"], shown.stderr


def test_only_its_owner_can_read_the_manuals_backup(team):
    require("sqlite3")
    [command] = re.findall(r"^.*sqlite3 .*\.backup .*$", MANUAL.read_text(), re.MULTILINE)
    subprocess.run(command, shell=True, cwd=team.folder, check=True, umask=0o022)
    backup = team.folder / "placewise.backup"
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    with closing(sqlite3.connect(backup)) as database:
        assert database.execute("SELECT username FROM auth_user").fetchall() == [("first",)]
