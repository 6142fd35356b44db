"""This process's snapshots of the cluster, kept current by reading only the rows that changed."""

import threading
from collections import deque
from dataclasses import replace

import msgspec

from cluster import models
from cluster.spec.allocation import Holding
from cluster.spec.volume import by_key
from scheduler.core.world import recounted
from scheduler.engine.snapshot import Snapshot

_decode_holding = msgspec.json.Decoder(Holding).decode
_lock = threading.Lock()
_recent: deque[Snapshot] = deque(maxlen=4)  # a read that began before the last refresh needs an earlier one


def snapshot_at(ledger: models.Ledger) -> Snapshot:
    """Call it in the transaction that read `ledger`, before that writes anything: only committed rows may be cached."""
    with _lock:
        usable = (one for one in _recent if one.epoch == ledger.epoch and ledger.horizon <= one.index <= ledger.index)
        base = max(usable, key=lambda one: one.index, default=None)
        if base and base.index == ledger.index:
            return base
        snapshot = _advanced(base or Snapshot(ledger.epoch), ledger)
        _recent.append(snapshot)
        return snapshot


def _advanced(snapshot: Snapshot, ledger: models.Ledger) -> Snapshot:
    since, storage = snapshot.index, snapshot.storage

    def moved(table: str) -> bool:
        return ledger.index_of(table) > since

    if moved(models.Node.table):
        snapshot = _with_nodes(snapshot, since)
    if moved(models.Allocation.table):
        snapshot = _with_allocations(snapshot, since) if since else snapshot.with_stored(_all_holdings())
    if moved(models.Namespace.table):
        snapshot = replace(snapshot, namespaces={one.name: one for one in models.Namespace.where()})
    if moved(models.NodePool.table):
        snapshot = replace(snapshot, pools={one.name: one for one in models.NodePool.where()})
    if moved(models.Quota.table):
        snapshot = replace(snapshot, quotas={one.name: one for one in models.Quota.where()})
    if moved(models.Volume.table):
        snapshot = replace(snapshot, storage=replace(snapshot.storage, volumes=by_key(models.Volume.where())))
    if ledger.mirror_of and snapshot.storage is not storage:
        snapshot = replace(snapshot, storage=snapshot.storage.as_reported())
    # On a mirror, the real nodes report.
    reports = ledger.wait_for_reports or bool(ledger.mirror_of)
    return replace(snapshot, index=ledger.index, config=ledger.config, wait_for_reports=reports)


def _with_nodes(snapshot: Snapshot, since: int) -> Snapshot:
    rows = models.Node.ever.filter(stamp__gt=since).order_by("pk").values_list("pk", "removed", "document")
    nodes, ordinals, gone, shared = [], [], [], dict[str, str]()
    for ordinal, removed, document in rows.iterator():
        node = models.Node.decoder.decode(document)
        if removed:
            gone.append(node.id)
        else:
            # Most values are the same on many nodes, and a copy for each would be a good part of the server's memory.
            node.attributes.update({key: shared.setdefault(value, value) for key, value in node.attributes.items()})
            nodes.append(node)
            ordinals.append(ordinal)
    return snapshot.without_nodes(gone).with_nodes(nodes, ordinals)


def _all_holdings() -> list[Holding]:
    texts = models.Allocation.objects.exclude(holding="").values_list("holding", flat=True)
    return [_decode_holding(text) for text in texts.iterator()]


def _with_allocations(snapshot: Snapshot, since: int) -> Snapshot:
    deleted = models.select("SELECT allocation_id, node_id, '' FROM cluster_tombstone WHERE stamp > %s", since)
    stored = models.select("SELECT uuid, node_id, holding FROM cluster_allocation WHERE stamp > %s", since)
    latest = {(id, node_id): text for id, node_id, text in (*deleted, *stored)}
    return recounted(snapshot, {key: _decode_holding(text) if text else None for key, text in latest.items()})
