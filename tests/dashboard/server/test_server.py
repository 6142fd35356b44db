"""Blocking queries and limits, on a real server whose memory is capped."""

import contextlib
import http.client
import json
import resource
import select
import signal
import sys

import pytest

from dashboard.server.gate import MOST_PARKED
from dashboard.server.web import Server
from tests.support.builders import group, job, node
from tests.support.clusters import ApiError, eventually
from tests.support.team import Team

MB = 2**20


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Team(tmp_path_factory.mktemp("server")) as team:
        server = team.server()
        server.log = team.folder / "log"
        if sys.platform == "linux":
            resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (1024 * MB, 1024 * MB))
        yield server
        assert "Traceback" not in team.log


@pytest.fixture
def connect():
    with contextlib.ExitStack() as stack:
        yield lambda server: stack.enter_context(
            contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=30))
        )


@pytest.fixture
def park(connect):
    """Sends a blocking query for the nodes, and leaves its answer unread."""

    def send(server, wait="5m"):
        index = server.get("/v1/operator/scheduler/configuration")["Index"]
        nodes = max([index, *(one["ModifyIndex"] for one in server.get("/v1/nodes"))])
        connection = connect(server)
        connection.request("GET", f"/v1/nodes?index={nodes}&wait={wait}")
        return connection

    return send


def answered(connection, seconds=0.2):
    return bool(select.select([connection.sock], [], [], seconds)[0])


def test_a_blocking_query_wakes_only_for_its_own_tables(server, park):
    parked = park(server)
    server.run(job("unrelated"))
    assert not answered(parked)
    server.add_nodes([node("awaited")])
    assert "awaited" in [one["Name"] for one in json.load(parked.getresponse())]


def test_a_blocking_query_ends_with_its_wait(server, park):
    assert park(server, "50ms").getresponse().status == 200


def test_shutting_down_answers_those_that_wait(tmp_path, park):
    with Team(tmp_path) as team:
        parked = park(server := team.server())
        assert not answered(parked)
        server.process.send_signal(signal.SIGTERM)
        assert parked.getresponse().status == 200
        server.process.wait(30)


def test_parked_requests_are_limited_and_hold_no_thread(server, connect):
    def refused():
        try:
            server.get("/v1/nodes?index=999999&wait=1ms")
        except ApiError as error:
            return error.status == 429

    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 2**16), most_files))
    parked = [connect(server) for _ in range(MOST_PARKED + 20)]
    answered = select.poll()
    for connection in parked:
        connection.request("GET", "/v1/nodes?index=999999")
        answered.register(connection.sock, select.POLLIN)
    # A probe sent any sooner could hold the last place while the others are refused, and then leave it free.
    eventually(lambda: len(answered.poll(0)) == len(parked) - MOST_PARKED, "refusals of those over the limit", 30)
    assert refused()
    assert server.submit(job("meanwhile"))
    for connection in parked:
        connection.close()
    eventually(lambda: not refused(), "clients that left giving up their places", 30)


def test_a_chunked_body_is_read(server, connect):
    connection = connect(server)
    connection.request("PUT", "/v1/namespace", iter([b'{"Name":', b'"chunked"}']))
    assert connection.getresponse().status == 200
    assert server.get("/v1/namespace/chunked")


@pytest.mark.parametrize("chunked", [False, True])
def test_an_offer_to_upgrade_is_declined_and_the_body_is_read(server, connect, chunked):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    connection = connect(server)
    for description in ("first", "second, on the same connection"):
        body = json.dumps({"Description": description}).encode()
        connection.request("PUT", "/v1/namespace/java", iter([body]) if chunked else body, offer)
        assert connection.getresponse().read() == b""
        assert server.get("/v1/namespace/java")["Description"] == description
    assert "upgrade" not in server.log.read_text()


def test_an_escaped_slash_reaches_the_routes_as_it_was_sent(server):
    for id in ("x", "x/versions"):
        server.submit(job(id))
    assert server.get("/v1/job/x%2Fversions")["ID"] == "x/versions"
    assert server.get("/v1/job/x/versions")["Versions"][0]["ID"] == "x"


def test_a_whole_address_may_stand_for_the_path(server):
    assert server.get(f"{server.url}/v1/regions") == ["global"]


def test_an_idle_connection_outlasts_those_of_load_balancers():
    """Google's keep theirs longest, for 600 seconds."""
    assert Server().config.timeout_keep_alive > 600


def test_a_body_that_is_declared_too_large_is_refused_unread(server, connect):
    connection = connect(server)
    connection.request("PUT", "/v1/jobs", headers={"Content-Length": str(33 * MB)})
    response = connection.getresponse()
    assert (response.status, response.read()) == (413, b"The body is larger than 32 MB")


def test_a_chunked_body_is_refused_once_it_is_too_large(server, connect):
    connection = connect(server)
    connection.request("PUT", "/v1/jobs", (b" " * MB for _ in range(40)))
    assert connection.getresponse().status == 413


def test_slow_senders_hold_no_thread_and_only_so_much_memory(server, connect):
    senders = [connect(server) for _ in range(9)]
    for connection in senders:
        connection.request("PUT", "/v1/jobs", b" " * 31 * MB, {"Content-Length": str(32 * MB)})
    [refused] = eventually(lambda: [one for one in senders if answered(one, 0)], "a refusal")
    assert refused.getresponse().status == 429
    assert server.get("/v1/regions") == ["global"]


OVER_A_LIMIT = {
    "values": ("/v1/jobs", lambda: b"[" + b"{}," * 10**7 + b"{}]", "2,000,000 values"),
    "just under the values": ("/v1/nodes", lambda: {"Nodes": [{}] * 990_000}, "at most 10000"),
    "nesting": ("/v1/jobs", lambda: b"[" * 10**6, "64 levels"),
    "nesting in HCL": ("/v1/jobs/parse", lambda: {"JobHCL": 'job "a" { x = ' + "[" * 10**5}, "nested"),
    "groups": ("/v1/jobs", lambda: {"Job": job("a", *(group(f"g{i}") for i in range(1001)))}, "1,?000"),
    "count": ("/v1/job/a/plan", lambda: {"Job": job("a", group(count=10**9))}, "50,?000"),
    "what-if": ("/v1/what-if", lambda: {"RemoveNodes": ["n"] * 10_001}, "10,?000"),
    "page of nodes": ("/v1/explain?per_page=10001", lambda: {"Job": job("a")}, "10,?000"),
}


@pytest.mark.parametrize("limit", OVER_A_LIMIT)
def test_input_over_a_limit_is_refused_by_name(server, limit):
    url, body, cause = OVER_A_LIMIT[limit]
    with pytest.raises(ApiError, match=cause) as refusal:
        server.put(url, body())
    assert refusal.value.status == 400
