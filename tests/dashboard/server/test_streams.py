"""The listeners' plumbing, with a stand-in for the view and for the database."""

import asyncio
from types import SimpleNamespace

import pytest

from cluster.events.changes import Change, Changes
from cluster.events.frames import HEARTBEAT, Subscription
from cluster.spec.job import Job
from dashboard.server import streams
from dashboard.server.answers import Answer


class Client:
    def __init__(self, server, *, reads=True):
        self.messages, self.reads, self.gone = [], reads, asyncio.Event()
        self.transport = SimpleNamespace(abort=self.gone.set)
        self.task = asyncio.create_task(server({"method": "GET", "path": streams.PATH}, self.receive, self.send))

    async def receive(self):
        await self.gone.wait()
        return {"type": "http.disconnect"}

    async def send(self, message):
        if self.messages and not self.reads:
            await asyncio.Future()
        self.messages.append(message)

    async def hears(self, text):
        async with asyncio.timeout(10):
            while not any(text in message.get("body", b"") for message in self.messages):
                await asyncio.sleep(0.001)


@pytest.fixture
def view(monkeypatch):
    async def view(scope, receive, send):
        await Answer(200, [], b"", view.subscription).send(send)

    view.subscription = Subscription({"*": {"*"}}, "*", 0, None)
    change = Change(1, "Job", "web", Job("web"), "JobRegistered")
    monkeypatch.setattr(streams, "changes_after", lambda indexes: Changes([change], 1, True))
    return view


def run(scenario):
    asyncio.run(asyncio.wait_for(scenario, 20))


def test_a_listener_past_the_limit_is_refused_until_one_has_gone(view, monkeypatch):
    async def scenario():
        server = streams.Streams(view)
        first, second = Client(server), Client(server)
        await second.task
        assert second.messages[0]["status"] == 429
        first.gone.set()
        await first.task
        third = Client(server)
        await third.hears(b"JobRegistered")
        server.release()
        await third.task
        assert [message["body"][:9] for message in third.messages[1:]] == [HEARTBEAT, b'{"Index":', b""]

    monkeypatch.setattr(streams, "MOST_LISTENERS", 1)
    run(scenario())


def test_a_client_that_takes_nothing_is_dropped_and_holds_up_no_other(view, monkeypatch):
    async def scenario():
        server = streams.Streams(view)
        slow, quick = Client(server, reads=False), Client(server)
        await quick.hears(b"JobRegistered")
        await slow.task
        assert slow.gone.is_set()
        assert not quick.task.done()

    monkeypatch.setattr(streams, "SLOWEST_SECONDS", 0.05)
    run(scenario())


@pytest.mark.parametrize("later", [None, Subscription({"*": {"*"}}, "*", 0, str)])
def test_a_stream_ends_once_its_caller_may_see_less(view, monkeypatch, later):
    async def scenario():
        client = Client(streams.Streams(view))
        await client.hears(b"JobRegistered")
        view.subscription = later
        await client.task
        assert not client.messages[-1]["more_body"]

    monkeypatch.setattr(streams, "HEARTBEAT_SECONDS", 0.01)
    run(scenario())
