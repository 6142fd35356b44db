"""Blocking queries. A request whose answer is not newer than its `?index=` waits here, at no cost in threads."""

import asyncio
import contextlib
import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from django.db import Error, connection

from cluster import models
from cluster.operations import committed
from dashboard.server.answers import WATCH, Application, Message, Receive, Refused, Send, disconnection
from dashboard.server.paths import without_origin
from dashboard.server.streams import PATH, Streams
from dashboard.server.threads import MAY_WAIT

log = logging.getLogger(__name__)

MOST_PARKED = 2000
_POLL_SECONDS = 0.05  # for writes by other processes
_EAGER_ASKS = 2
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.01, 1


@dataclass(frozen=True)
class Watch:
    """A view that has nothing new to say attaches this to its answer, which is then dropped."""

    tables: tuple[str, ...]
    seen_index: int
    wait_seconds: float


class Gate:
    def __init__(self, django: Application) -> None:
        self._django = django
        self._streams = Streams(django)
        self._indexes: dict[str, int] = {}
        self._parked: dict[asyncio.Event, Watch] = {}
        self._waiting = 0  # parked, or being asked again
        self._closing = False
        self._poller = ThreadPoolExecutor(1, "ledger poller")

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["method"] == "GET" and without_origin(scope)["path"] == PATH:
            await self._streams(scope, receive, send)
        elif scope["method"] != "GET" or b"index=" not in scope["query_string"]:
            await self._django(scope, receive, send)
        elif self._waiting >= MOST_PARKED:
            refused = Refused(429, f"{MOST_PARKED} blocking queries are waiting already: try again shortly")
            await refused.answer_to(scope).send(send)
        else:
            self._waiting += 1
            try:
                await self._answer_when_newer(scope, receive, send)
            finally:
                self._waiting -= 1

    async def watch_ledger(self) -> None:
        """Runs as long as the server."""
        loop = asyncio.get_running_loop()

        def on_commit(ledger: models.Ledger, **_: Any) -> None:
            loop.call_soon_threadsafe(self._note, ledger.tables)

        committed.connect(on_commit)
        try:
            while True:
                await asyncio.sleep(_POLL_SECONDS)
                if self._parked:
                    self._note(await loop.run_in_executor(self._poller, _stored_indexes))
        finally:
            committed.disconnect(on_commit)

    def release(self) -> None:
        """Answers every parked request, or the server could not stop."""
        self._closing = True
        self._streams.release()
        for moved in self._parked:
            moved.set()

    def _note(self, indexes: Mapping[str, int]) -> None:
        newer = {table: index for table, index in indexes.items() if index > self._indexes.get(table, 0)}
        self._indexes |= newer
        for moved, watch in self._parked.items() if newer else ():
            if self._has_moved(watch):
                moved.set()

    def _has_moved(self, watch: Watch) -> bool:
        return self._closing or any(self._indexes.get(table, 0) > watch.seen_index for table in watch.tables)

    async def _answer_when_newer(self, scope: Message, receive: Receive, send: Send) -> None:
        gone, asks = asyncio.ensure_future(disconnection(receive)), 0
        try:
            watch = await self._ask(scope, send, gone, may_wait=True)
            deadline = asyncio.get_running_loop().time() + (watch.wait_seconds if watch else 0)
            while watch:
                in_time = await self._park(watch, gone, deadline, asks)
                if gone.done():
                    return
                watch, asks = await self._ask(scope, send, gone, may_wait=in_time and not self._closing), asks + 1
        finally:
            gone.cancel()

    async def _park(self, watch: Watch, gone: "asyncio.Future[None]", deadline: float, asks: int) -> bool:
        """Until a table moves. A request that was woken in vain is asked less eagerly each time."""
        moved = asyncio.Event()

        def wake(_: object) -> None:
            moved.set()

        self._parked[moved] = watch
        gone.add_done_callback(wake)
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    if asks >= _EAGER_ASKS:
                        await asyncio.sleep(
                            min(_FIRST_PAUSE_SECONDS * 2 ** min(asks - _EAGER_ASKS, 10), _LONGEST_PAUSE_SECONDS)
                        )
                    if not self._has_moved(watch):
                        await moved.wait()
                    return True
            return False
        finally:
            gone.remove_done_callback(wake)
            del self._parked[moved]

    async def _ask(self, scope: Message, send: Send, gone: "asyncio.Future[None]", may_wait: bool) -> Watch | None:
        """What to wait for, unless the request has been answered."""
        unread: list[Message] = [{"type": "http.request"}]
        watch: Watch | None = None

        async def no_body() -> Message:
            if unread:
                return unread.pop()
            await asyncio.shield(gone)
            return {"type": "http.disconnect"}

        async def unless_waiting(message: Message) -> None:
            nonlocal watch
            if not (watch := watch or message.get(WATCH)):
                await send(message)

        await self._django({**scope, MAY_WAIT: may_wait}, no_body, unless_waiting)
        return watch


def _stored_indexes() -> Mapping[str, int]:
    try:
        return models.Ledger.read().tables  # type: ignore[no-any-return]
    except Error as error:
        log.debug("The ledger could not be read: %s", error)
        connection.close()
        return {}
