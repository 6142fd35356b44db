"""A study on real processes, which die under it."""

import os
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.builders import group, job, node
from tests.support.driver import eventually
from tests.support.processes import children_of
from tests.support.studying import ask, ended
from tests.support.team import kill


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_a_study_outlives_its_process_and_its_worker_and_holds_up_no_pass(on_sqlite, tmp_path):
    server = on_sqlite.server()
    server.add_nodes([node("a", memory=1000), node("b", memory=1000)])
    server.submit(job("web", group(count=2, memory=800)))
    worker = on_sqlite.worker()
    eventually(lambda: server.live("web"), "a pass", 60)
    assert children_of(worker) == [], "there is no process for studies until there is a study"

    route = ask(server, "survival")
    [first] = eventually(lambda: children_of(worker), "a process for the study", every=0.005)
    os.kill(first, signal.SIGKILL)
    [second] = eventually(lambda: set(children_of(worker)) - {first}, "another in its place", every=0.005)
    eventually(
        lambda: os.getpriority(os.PRIO_PROCESS, second) > os.getpriority(os.PRIO_PROCESS, 0), "it giving way", 60
    )
    os.kill(second, signal.SIGSTOP)
    server.submit(job("small", group(memory=100)))
    eventually(lambda: server.live("small"), "a pass beside the study")
    assert server.get(route)["Status"] == "running"

    os.kill(second, signal.SIGCONT)
    kill(worker)
    eventually(lambda: has_ended(second), "the study's process ending with its worker", 60)
    with closing(sqlite3.connect(tmp_path / "data/placewise.sqlite3")) as database, database:
        database.execute("UPDATE studies_studypart SET leased_until = 0")  # as ten seconds later
    on_sqlite.worker()
    report = ended(server, route)
    assert [(domain["Allocations"], domain["Stranded"]) for domain in report["Result"]["Domains"]] == [(1, 1), (1, 1)]
