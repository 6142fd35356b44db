"""The event stream's listeners. None has a thread or a queue: one reader serves all that are ready for more."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from django.db import Error, connection

from cluster.events.changes import changes_after
from cluster.events.frames import HEARTBEAT, Encoded, Redaction, Subscription, encoded
from dashboard.server.answers import WATCH, Application, Message, Receive, Refused, Send, disconnection

log = logging.getLogger(__name__)

PATH = "/v1/event/stream"
MOST_LISTENERS = 200
HEARTBEAT_SECONDS = 10
SLOWEST_SECONDS = 30  # for a client to take one frame
_PAUSE_SECONDS = 0.05


class _Reading(NamedTuple):
    changes: Mapping[Redaction | None, list[Encoded]]
    up_to: int
    is_all: bool


@dataclass(eq=False)
class _Listener:
    subscription: Subscription
    index: int  # it was sent all up to this
    knows: int  # its index when it last had caught up


class Streams:
    def __init__(self, django: Application) -> None:
        self._django = django
        self._listeners = 0
        self._ready: dict[_Listener, asyncio.Future[_Reading | None]] = {}
        self._reader: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, "event reader")
        self._closing = False

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if self._listeners >= MOST_LISTENERS:
            refused = Refused(429, f"{MOST_LISTENERS} clients are listening for events already: try again shortly")
            return await refused.answer_to(scope).send(send)
        self._listeners += 1
        gone = asyncio.ensure_future(disconnection(receive))
        try:
            start, body = await self._ask(scope)
            if subscription := start.get(WATCH):
                await self._stream(scope, start, subscription, send, gone)
            else:
                await send(start)
                await send(body)
        finally:
            gone.cancel()
            self._listeners -= 1

    def release(self) -> None:
        """Ends every stream, or the server could not stop."""
        self._closing = True
        self._end(list(self._ready))

    async def _ask(self, scope: Message) -> list[Message]:
        """The view checks the token and the parameters, and attaches a subscription to its answer."""
        messages: list[Message] = []

        async def no_body() -> Message:
            return {"type": "http.request"}

        async def keep(message: Message) -> None:
            messages.append(message)

        await self._django(scope, no_body, keep)
        return messages

    async def _stream(
        self, scope: Message, start: Message, subscription: Subscription, send: Send, gone: "asyncio.Future[None]"
    ) -> None:
        async def tell(line: bytes) -> None:
            async with asyncio.timeout(SLOWEST_SECONDS):
                await send({"type": "http.response.body", "body": line, "more_body": bool(line)})
            await asyncio.sleep(0)  # sending gives way only once the client lags

        await send(
            {**start, "headers": [header for header in start["headers"] if header[0].lower() != b"content-length"]}
        )
        listener = _Listener(subscription, subscription.after, subscription.after)
        telling = asyncio.ensure_future(self._tell(listener, tell))
        beating = asyncio.ensure_future(self._beat(scope, subscription, tell))
        try:
            done, _ = await asyncio.wait([telling, beating, gone], return_when=asyncio.FIRST_COMPLETED)
            telling.cancel()
            beating.cancel()
            await asyncio.gather(*done)
            await tell(b"")
        except TimeoutError:
            log.warning("A client took no events for %d seconds, and was dropped", SLOWEST_SECONDS)
            _abort(send)
            await asyncio.wait([gone], timeout=1)
        finally:
            telling.cancel()
            beating.cancel()

    async def _beat(self, scope: Message, subscription: Subscription, tell: Callable[[bytes], Awaitable[None]]) -> None:
        """Until the same request would get another answer, as once its token is revoked or its role has changed."""
        while True:
            await tell(HEARTBEAT)
            await asyncio.sleep(HEARTBEAT_SECONDS)
            again = (await self._ask(scope))[0].get(WATCH)
            if again is None or again.redaction != subscription.redaction:
                return

    async def _tell(self, listener: _Listener, tell: Callable[[bytes], Awaitable[None]]) -> None:
        subscription = listener.subscription
        while not self._closing and (reading := await self._next(listener)):
            for frame in subscription.frames(reading.changes[subscription.redaction], listener.index, listener.knows):
                await tell(frame)
            listener.index = reading.up_to
            listener.knows = reading.up_to if reading.is_all else listener.knows

    async def _next(self, listener: _Listener) -> _Reading | None:
        waiting = self._ready[listener] = asyncio.Future[_Reading | None]()
        if self._reader is None or self._reader.done():
            self._reader = asyncio.create_task(self._read_while_wanted())
        try:
            return await waiting
        finally:
            self._ready.pop(listener, None)

    async def _read_while_wanted(self) -> None:
        """It rests for twice as long as it worked, so that listeners can't crowd out writes."""
        while self._ready:
            started = time.monotonic()
            await self._serve(sorted(self._ready, key=lambda listener: listener.index))
            await asyncio.sleep(max(_PAUSE_SECONDS, 2 * (time.monotonic() - started)))

    async def _serve(self, listeners: list[_Listener]) -> None:
        """One reading serves them all, unless some are far behind the others."""
        loop = asyncio.get_running_loop()
        while listeners:
            wanted = [(listener.subscription, listener.index) for listener in listeners]
            reading = await loop.run_in_executor(self._thread, _read, wanted)
            if reading is None or reading.up_to < listeners[0].index:  # the latter, if the database was restored
                return self._end(listeners)
            behind = [listener for listener in listeners if listener.index < reading.up_to]
            self._hand(behind, reading)
            listeners = [] if reading.is_all else listeners[len(behind) :]
        return None

    def _end(self, listeners: Collection[_Listener]) -> None:
        self._hand(listeners, None)

    def _hand(self, listeners: Collection[_Listener], reading: _Reading | None) -> None:
        for listener in listeners:
            if (waiting := self._ready.get(listener)) and not waiting.done():
                waiting.set_result(reading)


def _read(wanted: Sequence[tuple[Subscription, int]]) -> _Reading | None:
    """The lowest index comes first. None ends the streams, whose clients then know that they must connect again."""
    try:
        found, up_to, is_all = changes_after(
            {topic: index for subscription, index in reversed(wanted) for topic in subscription.topics}
        )
        redactions = {subscription.redaction for subscription, _ in wanted}
        return _Reading({redaction: encoded(found, redaction) for redaction in redactions}, up_to, is_all)
    except Error as error:
        log.warning("Events could not be read: %s", error)
        connection.close()
    except Exception:
        log.exception("Events could not be read")
    return None


def _abort(send: Send) -> None:
    """ASGI can only close a connection, which would wait for ever for the client to take what is buffered."""
    with contextlib.suppress(AttributeError):
        send.__self__.transport.abort()  # type: ignore[attr-defined]
