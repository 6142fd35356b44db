"""Up to what moment the mirror is known to have all that Nomad had.

That Nomad answers proves nothing about the event stream, and a quiet stream proves nothing about Nomad. So Nomad is
asked for the index of each table, and the mirror is current as of that question once events or a listing reach them.
"""

import time
from collections import deque
from typing import NamedTuple

from cluster.mirror.client import Client, Refused
from cluster.mirror.copier import Copier
from cluster.mirror.tables import NODES, TABLES, Table

_MOST_OPEN = 200  # probes


class _Probe(NamedTuple):
    asked_at: int
    indexes: dict[Table, int]  # of the tables that the token may list


class Freshness:
    def __init__(self, client: Client, copier: Copier) -> None:
        self._client, self._copier = client, copier
        self._probes: deque[_Probe] = deque(maxlen=_MOST_OPEN)  # oldest first
        self.heard_at = self.settled_at = 0

    def probe(self) -> None:
        asked_at, indexes = time.time_ns(), {}
        for table in TABLES:
            try:
                indexes[table] = self._client.index_of(table.name)
            except Refused as refusal:
                if refusal.status != 403:
                    raise
        self._probes.append(_Probe(asked_at, indexes))

    def advance(self) -> None:
        for probe in reversed(self._probes):
            if all(self._has(probe, table) for table in TABLES):
                self.heard_at = max(self.heard_at, probe.asked_at)
                if self._has_listed(probe, NODES):  # a node is purged without an event
                    self.settled_at = probe.asked_at
                    break
        while len(self._probes) > 1 and self._probes[0].asked_at <= self.settled_at:
            self._probes.popleft()

    def lacks(self, table: Table, asked_before: int) -> bool:
        """Whether Nomad had changed the table by then in a way that has not arrived."""
        probe = next((sent for sent in reversed(self._probes) if sent.asked_at <= asked_before), None)
        return probe is not None and not self._has(probe, table)

    def moved(self, table: Table) -> bool:
        """Since it was last listed."""
        return not self._has_listed(self._probes[-1], table)

    def _has(self, probe: _Probe, table: Table) -> bool:
        return self._has_listed(probe, table) or probe.indexes[table] <= self._copier.streamed

    def _has_listed(self, probe: _Probe, table: Table) -> bool:
        listing = self._copier.listings[table]
        return listing.began_at >= probe.asked_at or probe.indexes.get(table, listing.as_of) == listing.as_of
