"""Servers and workers as separate processes."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.builders import job, node
from tests.support.driver import Unavailable, eventually
from tests.support.team import ready


@pytest.fixture(params=["on_sqlite", "on_postgres"])
def team(request):
    return request.getfixturevalue(request.param)


def test_processes_that_start_together_share_one_cluster(team, tmp_path):
    elsewhere = {"PLACEWISE_DATA_DIR": str(tmp_path / "other")} if "DATABASE_URL" in team.environment else {}
    worker, first, second = team.worker(), team.start_server(), team.start_server(**elsewhere)
    ready(first).submit(job("web"))
    eventually(lambda: first.get("/v1/job/web/placement")["State"] == "blocked", "a pass", 60)

    index = ready(second).get("/v1/job/web")["ModifyIndex"]
    with ThreadPoolExecutor(1) as pool:
        parked = pool.submit(second.get, f"/v1/job/web/placement?index={index}&wait=10m")
        first.add_nodes([node("n1")])
        assert parked.result(30)["State"] == "placed"

    with httpx.stream("GET", f"{second.url}/v1/event/stream?topic=Job:web", trust_env=False, timeout=30) as stream:
        events = (event for line in stream.iter_lines() for event in json.loads(line).get("Events", []))
        assert next(events)["Type"] == "JobRegistered"
        first.stop("web", purge=True)
        assert any(event["Payload"].get("Deleted") for event in events), "one server tells what the other deleted"

    with httpx.Client(trust_env=False) as browser:
        team.sign_in(browser, first)
        assert browser.get(f"{second.url}/admin/").status_code == 200, "one server's session holds at the other"

    for process in (worker, first.process, second.process):
        process.send_signal(signal.SIGINT)
    assert [process.wait(30) for process in (first.process, second.process)] == [0, 0]
    worker.wait(30)
    assert "Traceback" not in team.log


def test_work_waits_for_a_worker_and_the_health_says_so(on_sqlite, redis):
    server = on_sqlite.server()
    server.add_nodes([node("n1")])
    server.submit(job("web"))
    assert eventually(lambda: redis.call("LLEN", "placewise"), "a task in Redis")
    assert server.get("/v1/job/web/placement")["State"] == "pending"
    with pytest.raises(Unavailable, match=r"503 .*no worker"):
        server.get("/v1/agent/health")

    on_sqlite.worker()
    eventually(lambda: server.live("web") and not redis.call("LLEN", "placewise"), "the worker taking both", 60)
    eventually(lambda: b"placewise_workers 1" in server.raw("GET", "/metrics"), "the worker's heartbeat")
    assert server.get("/v1/agent/health")["scheduler"]["ok"]
