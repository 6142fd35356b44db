"""What every route does alike."""

import pytest
from django.db import OperationalError

from cluster import models
from dashboard.api import listing
from dashboard.server.threads import MAY_WAIT
from tests.support.builders import job, node


def walk_pages(client, url, **query):
    pages = []
    while not pages or query["next_token"]:
        response = client.get(url, query)
        pages.append([one["ID"] for one in response.json()])
        query["next_token"] = response.headers.get("X-Nomad-NextToken")
    return pages


@pytest.mark.parametrize("kind", ["jobs", "evaluations", "allocations", "deployments", "nodes"])
def test_pages_add_up_to_the_list_in_either_direction(lab, client, kind):
    lab.add_nodes([node(f"n{i}") for i in range(5)])
    for name in ("b", "A", "a", "é", "a/b"):
        lab.run(job(name))
    [whole] = walk_pages(client, f"/v1/{kind}")
    assert len(whole) >= 5
    in_twos = [whole[at : at + 2] for at in range(0, len(whole), 2)]
    assert walk_pages(client, f"/v1/{kind}", per_page=2) == in_twos
    assert [id for page in walk_pages(client, f"/v1/{kind}", per_page=2, reverse="true") for id in page] == whole[::-1]


def test_a_prefix_is_text_and_not_a_pattern(lab):
    for name in ("a_b", "axb", "A_b"):
        lab.submit(job(name))
    assert [one["ID"] for one in lab.get("/v1/jobs?prefix=a_")] == ["a_b"]


def test_the_index_moves_only_with_the_answers_tables(lab, client):
    def index():
        return int(client.get("/v1/nodes").headers["X-Nomad-Index"])

    before = index()
    lab.submit(job("web"))
    assert index() == before
    lab.add_nodes([node("n1")])
    assert index() > before


@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "multipart/form-data", "text/plain"])
def test_post_is_put_whatever_the_content_type(lab, client, content_type):
    body = b'\xef\xbb\xbf{"name": "team"}\r\n'
    assert (
        client.generic("POST", "/v1/namespace", body, content_type, headers={"Accept": "text/html"}).status_code == 200
    )
    assert lab.get("/v1/namespace/team")["Name"] == "team"


@pytest.mark.parametrize(
    ("request_line", "body", "status", "cause"),
    [
        ("GET /v1/jobs?index=soon", "", 400, "Invalid index"),
        ("GET /v1/jobs?wait=5", "", 400, "Invalid wait"),
        ("GET /v1/jobs?reverse=maybe", "", 400, "Invalid reverse"),
        ("GET /v1/jobs?next_token=WzFd", "", 400, "Invalid next_token"),
        ("GET /v1/jobs?filter=x", "", 400, "filter expression"),
        ("GET /v1/job/a%00b", "", 400, "null character"),
        ("GET /v1/job/absent", "", 404, "job not found"),
        ("GET /v1/acl/tokens", "", 404, "does not support"),
        ("DELETE /v1/jobs", "", 405, "DELETE"),
        ("PUT /v1/operator/scheduler/configuration", "", 400, "body is empty"),
        ("PUT /v1/namespace/default", "", 400, "body is empty"),
        ("PUT /v1/job/web/revert", " ", 400, "body is empty"),
        ("PUT /v1/jobs", '{"Job": ', 400, "line 1, column 9"),
        ("PUT /v1/nodes", '{"Nodes": [{"Name": 1}]}', 400, "Nodes[0].Name"),
    ],
)
def test_a_refusal_is_plain_text_and_stores_nothing(lab, client, request_line, body, status, cause):
    before = models.Ledger.read().index
    response = client.generic(*request_line.split(), body)
    assert (response.status_code, response.headers["Content-Type"]) == (status, "text/plain; charset=utf-8")
    assert cause in response.text
    assert models.Ledger.read().index == before


@pytest.mark.parametrize("url", ["/v1/jobs", "/", "/v1/agent/health"])
def test_without_the_database_the_answer_is_503(lab, client, monkeypatch, url):
    def away():
        raise OperationalError("the connection was refused")

    client.raise_request_exception = False
    with monkeypatch.context() as patch:
        patch.setattr(models.Ledger, "read", away)
        response = client.get(url)
    assert (response.status_code, "database" in response.text) == (503, True)


@pytest.mark.parametrize(("wait", "seconds"), [("", 300), ("1m30s", 90), ("1.5s", 1.5), ("24h", 600)])
def test_a_wait_has_a_default_and_a_limit(lab, client, wait, seconds):
    watch = client.get("/v1/jobs", {"index": 999, "wait": wait}, **{MAY_WAIT: True}).watch
    assert (watch.tables, watch.wait_seconds) == (("jobs",), seconds)


def test_no_page_is_larger_than_the_limit(lab, client, monkeypatch):
    monkeypatch.setattr(listing, "LARGEST_PAGE", 2)
    for name in "abc":
        lab.submit(job(name))
    assert walk_pages(client, "/v1/jobs") == walk_pages(client, "/v1/jobs", per_page=50) == [["a", "b"], ["c"]]
