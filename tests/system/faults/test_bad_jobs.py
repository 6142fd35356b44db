"""One job that breaks the engine must not halt the others."""

import sys

import pytest

from tests.support.builders import job, node
from tests.support.clusters import eventually

# `placewise`, with an engine that fails on one job.
FAULTY = """
import os, signal
from scheduler.engine import plan

def plan_job(snapshot, state, *arguments, plan_job=plan.plan_job, **options):
    if state.key[1] == "poison":
        {fault}
    return plan_job(snapshot, state, *arguments, **options)

plan.plan_job = plan_job
from dashboard.cli import main
main()
"""


@pytest.mark.parametrize(
    ("fault", "description"),
    [("1 / 0", "ZeroDivisionError"), ("os.kill(os.getpid(), signal.SIGKILL)", "delivery limit")],
    ids=["raises", "kills its worker"],
)
def test_a_job_that_breaks_the_engine_fails_alone(on_sqlite, fault, description):
    server = on_sqlite.server()
    server.add_nodes([node("n1")])
    evaluation = server.submit(job("poison", Priority=90))
    server.submit(job("innocent"))
    on_sqlite.command = [sys.executable, "-c", FAULTY.format(fault=fault)]
    workers = [on_sqlite.worker()]

    def placed_under_a_supervisor():
        if workers[-1].poll() is not None:
            workers.append(on_sqlite.worker())
        return server.live("innocent")

    eventually(placed_under_a_supervisor, "the other job being placed", 90)
    failed = server.get(f"/v1/evaluation/{evaluation}")
    assert (failed["Status"], description in failed["StatusDescription"]) == ("failed", True)
    assert description in server.get("/v1/job/poison/placement")["Summary"]
