"""Which changes a listener hears of, and the lines that tell them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any, NamedTuple

import msgspec

from cluster.events.changes import Change
from cluster.spec.base import Document
from cluster.spec.errors import Invalid

HEARTBEAT = b"{}\n"
MOST_TOPICS = 1_000
_EVENTS_A_FRAME = 500

Redaction = Callable[[Any], Any]


class _Event(Document, frozen=True):
    topic: str
    type: str
    key: str
    namespace: str
    filter_keys: tuple[str, ...] | None
    index: int
    payload: msgspec.Raw


class Encoded(NamedTuple):
    """A change with its payload, which is encoded once for all the listeners who may see the same."""

    change: Change
    payload: msgspec.Raw


def encoded(changes: Iterable[Change], redaction: Redaction | None) -> list[Encoded]:
    def payload(change: Change, document: Document) -> msgspec.Raw:
        return msgspec.Raw(
            msgspec.json.encode({change.topic: document} | ({"Deleted": True} if change.deleted else {}))
        )

    seen = ((change, redaction(change.document) if redaction else change.document) for change in changes)
    return [Encoded(change, payload(change, document)) for change, document in seen if document is not None]


def read_topics(texts: list[str]) -> dict[str, set[str]]:
    """The keys wanted of each topic. As in Nomad, a topic that is unknown is silent."""
    if len(texts) > MOST_TOPICS:
        raise Invalid(f"A stream may name at most {MOST_TOPICS:,} topics")
    topics: dict[str, set[str]] = {}
    for text in texts or ["*"]:
        topic, *keys = text.split(":")
        if len(keys) > 1:
            raise Invalid(f"Invalid topic {text!r:.100}: give a topic, or a topic and a key, such as Job:web")
        topics.setdefault(topic or "*", set()).update(keys or ["*"])
    return topics


@dataclass(frozen=True)
class Subscription:
    topics: Mapping[str, set[str]]
    namespace: str
    after: int  # the index that it starts behind
    redaction: Redaction | None  # it gives None for a document that the listener may not see at all

    def wants(self, change: Change) -> bool:
        if change.namespace and self.namespace not in ("*", change.namespace):
            return False
        keys = ("*", change.key, *(change.filter_keys or ()))
        return any(not self.topics[topic].isdisjoint(keys) for topic in (change.topic, "*") if topic in self.topics)

    def frames(self, changes: Iterable[Encoded], after: int, knows: int) -> Iterator[bytes]:
        """One for each index, or several for a large write. The listener `knows` of all that began up to that index."""
        wanted = (encoded for encoded in changes if encoded.change.stamp > after and self.wants(encoded.change))
        for index, group in groupby(wanted, lambda encoded: encoded.change.stamp):
            events = (_event(*encoded, knows) for encoded in group)
            while some := list(islice(events, _EVENTS_A_FRAME)):
                yield msgspec.json.encode({"Index": index, "Events": some}) + b"\n"


def _event(change: Change, payload: msgspec.Raw, knows: int) -> _Event:
    kind = change.first_type if change.began > knows else change.type
    return _Event(change.topic, kind, change.key, change.namespace, change.filter_keys, change.stamp, payload)
