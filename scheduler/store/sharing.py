"""Keeps one copy of what many nodes or allocations have in common, which would be most of a snapshot's memory."""

from collections.abc import Hashable
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from cluster.spec.allocation import Holding
from cluster.spec.node import Node
from scheduler.engine.fleet import Fleet

T = TypeVar("T", bound=Hashable)

_PARTS = ("meta", "drivers", "host_volumes", "host_networks", "node_resources", "reserved_resources")
_decode_holding = msgspec.json.Decoder(Holding).decode


class Shared:
    """For one reading of the database."""

    def __init__(self) -> None:
        self._seen: dict[Hashable, Any] = {}

    def _same(self, value: T) -> T:
        same: T = self._seen.setdefault(value, value)
        return same

    def node(self, node: Node) -> Node:
        seen, parts = self._seen, ((name, getattr(node, name)) for name in _PARTS)
        shared = {name: seen.setdefault((name, msgspec.json.encode(part)), part) for name, part in parts}
        attributes = {seen.setdefault(key, key): seen.setdefault(text, text) for key, text in node.attributes.items()}
        return replace(node, attributes=attributes, **shared)

    def holding(self, text: str, fleet: Fleet) -> Holding:
        holding = _decode_holding(text)
        node = fleet.node(holding.node_id)
        return replace(
            holding,
            node_id=node.id if node else holding.node_id,
            namespace=self._same(holding.namespace),
            job_id=self._same(holding.job_id),
            group=self._same(holding.group),
            footprint=self._same(holding.footprint),
        )
