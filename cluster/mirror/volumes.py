"""Copies CSI volumes with their claims, and dynamic host volumes. Plugins come with the nodes that report them."""

import logging
import time
from collections.abc import Mapping
from urllib.parse import quote

from django.db.models import Q
from msgspec.structs import replace

from cluster import models
from cluster.mirror.client import Client, Read, Refused
from cluster.mirror.status import Gap, note_removal
from cluster.models.stored import batches
from cluster.operations import writing
from cluster.spec.base import Json
from cluster.spec.errors import Invalid
from cluster.spec.volume import UNREAD, Capability, Claim, Volume, VolumeKey, by_key
from cluster.spec.volume_rules import read_volume

log = logging.getLogger(__name__)

_RELIST_SECONDS = 60  # even if Nomad's index stands still: the token's policy may have changed
_GAPS = {
    "csi": Gap(
        'namespace "*" { capabilities = ["csi-list-volume", "csi-read-volume"] }',
        "CSI volumes are missing, so a job that waits for one seems to fit.",
    ),
    "host": Gap(
        'namespace "*" { capabilities = ["host-volume-read"] }',
        "Dynamic host volumes are taken for static ones, so a job that waits for one may seem to fit.",
    ),
}


class VolumeCopier:
    """It polls, since one topic that the token may not read would cost the whole event stream."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._listed: dict[str, tuple[object, float]] = {}  # by type: at what state of things, and when
        self._denied: dict[str, set[str]] = {}  # by type: the namespaces
        self._used: dict[str, tuple[int, bool]] = {}  # by type: as of what index, and whether

    def copy(self) -> list[Gap]:
        """Says what the token may not read, if the cluster has any use for it."""
        ledger = models.Ledger.read()
        for type in _GAPS:
            index = self._index(type)
            # A purged job leaves its claims behind, and Nomad's index does not show that.
            forgotten = _with_forgotten_claims() if type == "csi" else set()
            state = index, ledger.index_of(models.Namespace.table), forgotten
            before, at = self._listed.get(type, (None, 0))
            if state != before or time.monotonic() > at + _RELIST_SECONDS:
                self._relist(type, index, forgotten)
                self._listed[type] = state, time.monotonic()
        return [gap for type, gap in _GAPS.items() if self._denied[type] and self._is_used(type, ledger)]

    def _is_used(self, type: str, ledger: models.Ledger) -> bool:
        index = ledger.index_of(models.Job.table, models.Node.table)
        if type not in self._used or self._used[type][0] != index:
            self._used[type] = index, _is_used(type)
        return self._used[type][1]

    def _index(self, type: str, namespace: str = "*") -> int | None:
        """None if it is denied. A Nomad from before dynamic host volumes may refuse that type, and has none."""
        try:
            return self._client.index_of("volumes", type=type, namespace=namespace)
        except Refused as refusal:
            if refusal.status >= 500:
                raise
            return None if refusal.status == 403 else 0

    def _relist(self, type: str, index: int | None, outdated: set[VolumeKey]) -> None:
        pages = self._client.pages("volumes", type=type) if index else ()
        stubs = {(stub["Namespace"], stub["ID"]): stub for page in pages for stub in page.items}
        stored = by_key(models.Volume.where(type__in=[type, UNREAD] if type == "csi" else [type]))
        wanted = {
            key: stored[key]
            for key, stub in stubs.items()
            if key in stored and key not in outdated and stored[key].modify_index == stub.get("ModifyIndex")
        }
        changed = [key for key in stubs if key not in wanted]
        raws = self._client.get_each(Read(f"volume/{type}/{quote(id, safe='')}", name) for name, id in changed)
        wanted |= by_key(filter(None, (_read(raw, type, stored) for raw in raws if raw)))
        # Asked for all namespaces, Nomad leaves out in silence those that the token may not list.
        empty = set(models.Namespace.objects.values_list("name", flat=True)) - {name for name, _ in wanted}
        unread = {name for name, _ in stubs} & empty
        self._denied[type] = unread | {name for name in empty - unread if self._index(type, name) is None}
        if type == "csi":
            wanted |= by_key(Volume(namespace=name, type=UNREAD) for name in self._denied[type])
        if wanted != stored:
            _store(wanted, stored, index or 0)


def _store(wanted: Mapping[VolumeKey, Volume], stored: Mapping[VolumeKey, Volume], index: int) -> None:
    with writing("mirror") as write:
        write.copy(models.Volume, [volume for key, volume in wanted.items() if volume != stored.get(key)])
        for namespace, id in (gone := stored.keys() - wanted.keys()):
            write.delete(models.Volume.objects.filter(namespace=namespace, volume_id=id))
        if gone:
            note_removal(index)


def _read(raw: Json, type: str, stored: Mapping[VolumeKey, Volume]) -> Volume | None:
    try:
        volume = read_volume(raw, type)
    except Invalid as error:
        log.warning("Volume %r is left out of the mirror: %s", raw.get("ID"), error)
        return None
    nodes = {claim.alloc_id: claim.node_id for claim in stored.get(volume.key, volume).reported_claims}
    stubs = {stub["ID"]: stub for stub in raw.get("Allocations") or []}
    modes = Capability(raw.get("AccessMode") or "", raw.get("AttachmentMode") or "")
    claims = [
        Claim(id, stub.get("NodeID") or nodes.get(id, ""), stub.get("JobID", ""), field == "WriteAllocs", modes)
        for field in ("WriteAllocs", "ReadAllocs")
        for id in sorted(raw.get(field) or ())
        for stub in [stubs.get(id, {})]
    ]
    return replace(volume, reported_claims=claims)


def _with_forgotten_claims() -> set[VolumeKey]:
    """The volumes with a claim whose allocation has left the mirror since they were read."""
    claimed = models.Volume.where(type="csi", document__contains='"AllocID"')
    keys = {claim.alloc_id: volume.key for volume in claimed for claim in volume.reported_claims if claim.job_id}
    rows = models.Allocation.objects.values_list("uuid", flat=True)
    present = {id for some in batches(keys) for id in rows.filter(uuid__in=some)}
    return {key for id, key in keys.items() if id not in present}


def _is_used(type: str) -> bool:
    if type == "csi":
        asking = models.Job.objects.filter(~Q(status="dead"), document__contains='"Type":"csi"')
        return models.Node.objects.filter(document__contains='"CSINodePlugins":{"').exists() or asking.exists()
    return models.Node.objects.filter(document__regex=r'"ReadOnly":\w+,"ID":"[^"]').exists()
