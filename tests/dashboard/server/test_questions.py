"""Questions share their work, end with their client, and are refused when too many wait."""

import asyncio
import contextlib
import json
import queue
import threading

import pytest
from django.http import HttpResponse
from django.urls import path

from dashboard.server import threads
from dashboard.server.bridge import Bridge
from dashboard.server.gate import Gate
from dashboard.server.questions import MOST_WAITING, QUESTION_THREADS
from dashboard.server.threads import IS_WANTED, READ_THREADS, question

pytestmark = [pytest.mark.urls(__name__), pytest.mark.django_db]

PATIENCE = 60  # seconds, after which a test that hangs fails


class Site:
    """Its slow views tell that they have begun, and wait to be released."""

    def reset(self):
        self.begun, self.released, self.index, self.runs = queue.Queue(), threading.Event(), 1, 0

    def work(self, request):
        index, self.runs = self.index, self.runs + 1
        self.begun.put(request)
        assert self.released.wait(PATIENCE)
        return HttpResponse(f"{index} {request.headers.get('X-Nomad-Token', '')}{request.body.decode()}".strip())

    async def next_begun(self):
        return await asyncio.to_thread(self.begun.get, timeout=PATIENCE)


site = Site()


def view(answer):
    def exempt(request):
        return answer(request)

    exempt.csrf_exempt, exempt.login_required = True, False
    return exempt


urlpatterns = [
    path("v1/slow", question(view(site.work))),
    path("slow", question(view(site.work))),
    path("quick", question(view(lambda request: HttpResponse("quick")))),
    path("read", view(site.work)),
    path("v1/agent/health", view(lambda request: site.work(request) if request.GET else HttpResponse("well"))),
    path("login", view(HttpResponse), name="login"),
]


class Call:
    def __init__(self, application, url, method="GET", body=b"", **headers):
        path, _, query = url.partition("?")
        scope = {"method": method, "path": path, "raw_path": path.encode(), "query_string": query.encode()}
        scope |= {"server": ("localhost", 80), "client": None}
        scope["headers"] = [(name.replace("_", "-").encode(), value.encode()) for name, value in headers.items()]
        self._incoming, self.sent = asyncio.Queue(), []
        self._incoming.put_nowait({"type": "http.request", "body": body})
        self._task = asyncio.create_task(application(scope, self._incoming.get, self._send))

    async def _send(self, message):
        self.sent.append(message)

    async def leave(self):
        self._incoming.put_nowait({"type": "http.disconnect"})
        await arrival()

    async def text(self):
        await asyncio.wait_for(self._task, PATIENCE)
        return self.sent[1]["body"].decode()


async def arrival():
    """Lets the event loop do all that it can without a thread."""
    for _ in range(30):
        await asyncio.sleep(0)


@pytest.fixture
def play(monkeypatch):
    def run(scenario):
        async def released_in_the_end():
            application = Gate(Bridge())
            with contextlib.ExitStack() as stack:
                stack.callback(site.released.set)
                await scenario(lambda *arguments, **headers: Call(application, *arguments, **headers))

        site.reset()
        asyncio.run(released_in_the_end())

    ledger = threads.models.Ledger
    monkeypatch.setattr(ledger, "read", lambda: ledger(index=site.index, epoch="one"))
    return run


@pytest.mark.parametrize(
    ("written", "sign_in", "runs"),
    [(False, False, 1), (True, False, 2), (False, True, 2)],
    ids=["nothing changed", "a write came between", "a token may have been revoked"],
)
def test_identical_questions_share_their_work_but_never_an_outdated_answer(play, settings, written, sign_in, runs):
    async def scenario(call):
        first = call("/v1/slow")
        await site.next_begun()
        site.index += written
        later = [call("/v1/slow", x_request_id=str(number)) for number in range(2 * MOST_WAITING)]
        await arrival()
        site.released.set()
        assert await first.text() == "1"
        assert {await one.text() for one in later} == {str(site.index)}
        assert site.runs == runs

    settings.SIGN_IN = sign_in
    play(scenario)


def test_another_asker_or_another_body_is_another_question(play):
    async def scenario(call):
        calls = [call("/v1/slow", x_nomad_token=token) for token in "ab"]
        calls += [call("/v1/slow", "PUT", body) for body in (b"c", b"d")]
        await arrival()
        site.released.set()
        assert [await one.text() for one in calls] == ["1 a", "1 b", "1 c", "1 d"]

    play(scenario)


@pytest.mark.parametrize("url", ["/v1/slow", "/v1/slow?index=1"])
def test_a_running_question_is_unwanted_once_its_client_has_gone(play, url):
    async def scenario(call):
        first = call(url)
        is_wanted = (await site.next_begun()).META[IS_WANTED]
        second = call(url)
        await arrival()
        assert is_wanted()
        await first.leave()
        assert not is_wanted()
        site.released.set()
        assert (await second.text(), site.runs, first.sent) == ("1", 2, [])

    play(scenario)


def test_a_waiting_question_is_dropped_with_its_last_client(play):
    async def scenario(call):
        running = [call(f"/v1/slow?{number}") for number in range(QUESTION_THREADS)]
        await arrival()
        dropped, leaver, stayer = call("/v1/slow?dropped"), call("/v1/slow?shared"), call("/v1/slow?shared")
        await arrival()
        await dropped.leave()
        await leaver.leave()
        site.released.set()
        assert {await one.text() for one in (*running, stayer)} == {"1"}
        assert site.runs == QUESTION_THREADS + 1

    play(scenario)


def test_a_form_that_may_write_is_neither_shared_nor_dropped(play):
    async def scenario(call):
        forms = [call("/slow", "POST") for _ in range(QUESTION_THREADS + 2)]
        await arrival()
        await forms[-1].leave()
        site.released.set()
        assert {await one.text() for one in forms} == {"1"}
        assert site.runs == len(forms)

    play(scenario)


@pytest.mark.parametrize("url", ["/v1/slow", "/slow"])
def test_too_many_are_refused_and_other_routes_go_on(play, url):
    async def scenario(call):
        admitted = [call(f"{url}?{number}") for number in range(QUESTION_THREADS + MOST_WAITING)]
        await arrival()
        refused = call(f"{url}?more")
        text, headers = await refused.text(), dict(refused.sent[0]["headers"])
        assert (refused.sent[0]["status"], headers[b"retry-after"]) == (429, b"5")
        if url == "/slow":
            assert ("<h1>Placewise is busy" in text, headers[b"refresh"]) == (True, b"5")
        else:
            assert text.startswith("64 questions")
        assert await call("/quick").text() == "quick"
        site.released.set()
        assert {await one.text() for one in admitted} == {"1"}

    play(scenario)


def test_the_health_waits_for_no_read_and_not_long_for_itself(play, monkeypatch):
    async def scenario(call):
        reads = [call("/read") for _ in range(READ_THREADS + 1)]
        await arrival()
        monkeypatch.setattr(threads, "HEALTH_SECONDS", PATIENCE)
        assert await call("/v1/agent/health").text() == "well"
        monkeypatch.setattr(threads, "HEALTH_SECONDS", 0.01)
        stalled = call("/v1/agent/health?stall")
        assert (json.loads(await stalled.text())["server"]["ok"], stalled.sent[0]["status"]) == (False, 503)
        site.released.set()
        assert {await one.text() for one in reads} == {"1"}

    play(scenario)
