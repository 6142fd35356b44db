"""Nomad's event stream, read by a thread of its own so that nothing is missed while lists are read."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from queue import Empty, SimpleQueue

import httpx
import msgspec

from cluster.mirror.client import Client, LinkError, Refused, patiently, translated
from cluster.spec.base import Document, Json

TOPICS = ("Node", "Job", "Deployment", "Allocation", "Evaluation")  # by name: `*` needs a management token
GREETING_SECONDS = 3
_MOST_AT_ONCE = 2_000  # events in one write
_MOST_WAITING = 100_000  # frames


class Event(Document, frozen=True):
    topic: str = ""
    type: str = ""  # of the write, not of the document
    index: int = 0
    payload: Json | None = None

    @property
    def document(self) -> Json:
        return (self.payload or {}).get(self.topic) or {}


class _Frame(Document, frozen=True):
    events: list[Event] | None = None  # a heartbeat has none


class Stream:
    """It gives nothing unless it is `live`."""

    def __init__(self, client: Client, topics: tuple[str, ...] = TOPICS) -> None:
        self._waiting: SimpleQueue[list[Event] | LinkError] = SimpleQueue()
        self._greeted = threading.Event()
        self._socket: socket.socket | None = None
        self.refusal: Refused | None = None
        try:
            query = {"namespace": "*", "topic": topics}
            response = patiently(partial(client.open, "event/stream", query, encoding="identity"))
        except Refused as refusal:
            self.refusal = refusal
            return
        self._socket = response.extensions["network_stream"].get_extra_info("socket")
        threading.Thread(target=self._read, args=[response], name="mirror stream", daemon=True).start()

    @property
    def live(self) -> bool:
        return self._greeted.is_set()

    def greets(self) -> bool:
        """Waits for the first heartbeat. Where Nomad 1.11 won't or can't stream, it says 200 and then nothing."""
        return not self.refusal and self._greeted.wait(GREETING_SECONDS)

    def close(self) -> None:
        """Wakes the reader, which closes the connection."""
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def take(self, wait_seconds: float = 0) -> list[Event]:
        """Those that have arrived. Raises `LinkError` once the stream has ended."""
        events: list[Event] = []
        if not self.live:
            time.sleep(wait_seconds)
            return events
        with suppress(Empty):
            while len(events) < _MOST_AT_ONCE:
                arrived = self._waiting.get(timeout=wait_seconds)
                if isinstance(arrived, LinkError):
                    raise arrived
                events += arrived
                wait_seconds = 0
        return events

    def _read(self, response: httpx.Response) -> None:
        end = LinkError("The connection for Nomad's events was closed.")
        try:
            for events in _frames(response):
                self._greeted.set()
                if self._waiting.qsize() > _MOST_WAITING:
                    raise LinkError("Events came faster than they could be stored.")
                self._waiting.put(events)
        except LinkError as error:
            end = error
        finally:
            self._waiting.put(end)


def _frames(response: httpx.Response) -> Iterator[list[Event]]:
    """`iter_lines` would also split at the Unicode line breaks inside a string."""
    decode, pending = msgspec.json.Decoder(_Frame).decode, bytearray()
    with closing(response), translated():
        for chunk in response.iter_bytes():
            pending += chunk
            if b"\n" in chunk:
                *lines, pending = pending.split(b"\n")
                yield from (decode(line).events or [] for line in lines if line.strip())
