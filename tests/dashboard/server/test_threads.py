"""Questions have threads of their own."""

import asyncio
import re
import sys
import threading

import httpx
import pytest
from django.http import HttpResponse
from django.urls import path

from dashboard.api.urls import ROUTES
from dashboard.pages.urls import urlpatterns as pages
from dashboard.server.bridge import Bridge
from dashboard.server.questions import QUESTION_THREADS
from dashboard.server.threads import IS_WANTED, READ_THREADS, WRITE_THREADS, is_question, question
from scheduler.engine.plan import plan_job
from tests.support.builders import group, job, node, node_id

PATIENCE = 60  # seconds, after which a test that hangs fails
entered, released = threading.Semaphore(0), threading.Event()


def plain(request):
    return HttpResponse(threading.current_thread().name)


@question
def held(request, name):
    entered.release()
    assert released.wait(PATIENCE)
    return plain(request)


plain.csrf_exempt = held.csrf_exempt = True
urlpatterns = [path("plain", plain), path("held/<name>", held)]


@pytest.mark.urls(__name__)
@pytest.mark.parametrize("name", ["short", "long" * 100], ids=["a short path", "a path too long to cache"])
def test_a_write_and_a_read_are_answered_while_more_questions_wait_than_there_are_threads(db, name):
    async def scenario(client):
        methods = ["GET", "PUT"] * (READ_THREADS + WRITE_THREADS + QUESTION_THREADS)
        questions = [
            asyncio.create_task(client.request(method, f"/held/{name}?{n}")) for n, method in enumerate(methods)
        ]
        try:
            for _ in range(QUESTION_THREADS):
                assert await asyncio.to_thread(entered.acquire, timeout=PATIENCE)
            assert (await client.put("/plain")).text.startswith("write")
            assert (await client.get("/plain")).text.startswith("read")
            assert (await client.get("/nowhere")).status_code == 404
            assert not any(task.done() for task in questions)
        finally:
            released.set()
        assert {answer.text.partition("_")[0] for answer in await asyncio.gather(*questions)} == {"question"}

    async def connected():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(Bridge()), base_url="http://localhost:1") as client:
            await scenario(client)

    released.clear()
    while entered.acquire(blocking=False):
        pass
    asyncio.run(connected())


def test_the_routes_that_a_viewer_may_put_to_are_questions_and_no_write_is():
    for route, endpoint in ROUTES.items():
        if route.startswith("stud"):  # a study is stored, and a worker does its dry runs
            assert not endpoint.is_question
        elif hasattr(endpoint, "put") or hasattr(endpoint, "delete"):
            assert is_question("/v1/" + re.sub("<[^>]+>", "x", route)) == (endpoint.writer == "viewer"), route


def runs_the_scheduler(client, url):
    called = set()
    sys.setprofile(lambda frame, event, argument: called.add(frame.f_code.co_name))
    try:
        client.get(url, {"view": "now", "job": "default/web"})
    finally:
        sys.setprofile(None)
    return plan_job.__name__ in called


def test_every_route_that_runs_the_scheduler_is_a_question(lab, client):
    lab.add_nodes([node("n1")])
    evaluation = lab.run(job("web", group(count=2, memory=5000)))
    names = ["web", node_id("n1"), evaluation["ID"], lab.live("web")[0]["ID"]]
    routes = [*(f"/v1/{route}" for route in ROUTES), *(f"/{page.pattern}" for page in pages)]
    urls = {re.sub("<[^>]+>", name, route.replace("<name:namespace>", "default")) for route in routes for name in names}
    asking = {url for url in urls if runs_the_scheduler(client, url)}
    assert asking >= {"/jobs/default/web", "/v1/job/web/explain", f"/nodes/{node_id('n1')}/drain/outcome"}
    assert [url for url in asking if not is_question(url)] == []


@pytest.mark.parametrize("url", ["/v1/stuck", "/v1/job/web/explain", "/jobs/default/web/remedies"])
def test_dry_runs_end_once_nobody_waits_for_them(lab, client, url):
    lab.add_nodes([node("n1")])
    lab.run(job("web", group(count=2, memory=5000)))
    assert client.get(url, **{IS_WANTED: lambda: False}).status_code == 499
    assert client.get(url, **{IS_WANTED: lambda: True}).status_code == 200


@pytest.mark.parametrize("url", ["/submit", "/what-if", "/fix", "/fix/mark", "/v1/job/a/b/headroom", "/v1/stuck"])
def test_a_route_that_asks_only_with_some_input_is_a_question(url):
    assert is_question(url)


@pytest.mark.parametrize("url", ["/", "/v1/agent/health", "/v1/jobs", "/v1/job/what-if", "/admin/", "/static/a.css"])
def test_a_plain_read_or_write_is_not(url):
    assert not is_question(url)
