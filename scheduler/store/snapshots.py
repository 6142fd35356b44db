"""This process's snapshots of the cluster, kept current by reading only the rows that changed."""

import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from django.db.models import QuerySet

from cluster import history, models
from cluster.spec.allocation import Holding
from cluster.spec.volume import by_key
from scheduler.core.world import recounted
from scheduler.engine.snapshot import Snapshot
from scheduler.engine.storage import Storage
from scheduler.store.sharing import Shared

_CAME_LATER = """
    SELECT uuid, node_id, '' FROM cluster_allocation WHERE holding != '' AND id IN (
        SELECT id FROM cluster_allocation WHERE stamp > %s
        EXCEPT SELECT "row" FROM cluster_pastallocation WHERE stamp <= %s AND until > %s
    )
"""
# Most changes are reports, after which an allocation holds what it held before.
_HELD_OTHERWISE = """
    SELECT was.uuid, was.node_id, was.holding
    FROM cluster_pastallocation AS was LEFT JOIN cluster_allocation AS today ON today.id = was."row"
    WHERE was.stamp <= %s AND was.until > %s AND was.holding != coalesce(today.holding, '')
"""
_lock = threading.Lock()
_recent: deque[Snapshot] = deque(maxlen=4)  # a read that began before the last refresh needs an earlier one
_past_lock = threading.Lock()
_past: dict[tuple[str, int], Snapshot] = {}  # by epoch and index
_PAST_KEPT = 3
_NODE = ("removed", "document")


def snapshot_at(ledger: models.Ledger) -> Snapshot:
    """Call it in the transaction that read `ledger`, before that writes anything: only committed rows may be cached."""
    if history.viewed():
        return _past_snapshot(ledger)
    with _lock:
        usable = (
            kept for kept in _recent if kept.epoch == ledger.epoch and ledger.horizon <= kept.index <= ledger.index
        )
        base = max(usable, key=lambda kept: kept.index, default=None)
        if base and base.index == ledger.index:
            return base
        snapshot = _advanced(base or Snapshot(ledger.epoch), ledger)
        _recent.append(snapshot)
        return snapshot


def _advanced(snapshot: Snapshot, ledger: models.Ledger) -> Snapshot:
    since, storage = snapshot.index, snapshot.storage
    if ledger.index_of(models.Node.table) > since:
        snapshot = _with_nodes(snapshot, models.Node.ever.filter(stamp__gt=since).values_list("pk", *_NODE))
    if ledger.index_of(models.Allocation.table) > since:
        snapshot = _with_allocations(snapshot, since) if since else snapshot.with_stored(_all_holdings(snapshot))
    return _with_the_rest(snapshot, ledger, since, storage)


def _with_the_rest(snapshot: Snapshot, ledger: models.Ledger, since: int, storage_before: Storage) -> Snapshot:
    def moved(table: str) -> bool:
        return ledger.index_of(table) > since

    if moved(models.Namespace.table):
        snapshot = replace(snapshot, namespaces={namespace.name: namespace for namespace in models.Namespace.where()})
    if moved(models.NodePool.table):
        snapshot = replace(snapshot, pools={pool.name: pool for pool in models.NodePool.where()})
    if moved(models.Quota.table):
        snapshot = replace(snapshot, quotas={quota.name: quota for quota in models.Quota.where()})
    if moved(models.Volume.table):
        snapshot = replace(snapshot, storage=replace(snapshot.storage, volumes=by_key(models.Volume.where())))
    if ledger.mirror_of and snapshot.storage is not storage_before:
        snapshot = replace(snapshot, storage=snapshot.storage.as_reported())
    # On a mirror, the real nodes report.
    reports = ledger.wait_for_reports or bool(ledger.mirror_of)
    return replace(snapshot, epoch=ledger.epoch, index=ledger.index, config=ledger.config, wait_for_reports=reports)


def _with_nodes(snapshot: Snapshot, rows: QuerySet[Any, Any]) -> Snapshot:
    nodes, ordinals, gone, shared = [], [], [], Shared()
    for ordinal, removed, document in rows.order_by("pk").iterator():
        node = models.Node.decoder.decode(document)
        if removed:
            gone.append(node.id)
        else:
            nodes.append(shared.node(node))
            ordinals.append(ordinal)
    return snapshot.without_nodes(gone).with_nodes(nodes, ordinals)


def _all_holdings(snapshot: Snapshot) -> list[Holding]:
    texts, shared = models.Allocation.objects.exclude(holding="").values_list("holding", flat=True), Shared()
    return [shared.holding(text, snapshot.fleet) for text in texts.iterator()]


def _with_allocations(snapshot: Snapshot, since: int) -> Snapshot:
    deleted = models.select("SELECT allocation_id, node_id, '' FROM cluster_tombstone WHERE stamp > %s", since)
    stored = models.select("SELECT uuid, node_id, holding FROM cluster_allocation WHERE stamp > %s", since)
    return _recounted(snapshot, [*deleted, *stored])


def _recounted(snapshot: Snapshot, rows: Iterable[tuple[str, str, str]]) -> Snapshot:
    """The last row of an allocation counts."""
    latest, shared = {(id, node_id): text for id, node_id, text in rows}, Shared()
    now = {key: shared.holding(text, snapshot.fleet) if text else None for key, text in latest.items()}
    return recounted(snapshot, now)


def _past_snapshot(ledger: models.Ledger) -> Snapshot:
    """The present one, with what has changed since put back. It shares all the rest."""
    with history.present():
        snapshot = snapshot_at(models.Ledger.read())
    with _past_lock:
        key = snapshot.epoch, ledger.index
        if key not in _past:
            with history.present():
                undone = _undone(snapshot, ledger.index)
            _past[key] = _with_the_rest(undone, ledger, 0, snapshot.storage)
            if len(_past) > _PAST_KEPT:
                del _past[next(iter(_past))]
        return replace(_past[key], epoch=ledger.epoch)


def _undone(snapshot: Snapshot, index: int) -> Snapshot:
    then = {"stamp__lte": index, "until__gt": index}
    nodes = models.PAST[models.Node]._default_manager.filter(**then)
    newer = models.Node.ever.filter(stamp__gt=index).exclude(pk__in=nodes.values("row"))
    snapshot = snapshot.without_nodes(list(newer.values_list("uuid", flat=True)))
    snapshot = _in_order(_with_nodes(snapshot, nodes.values_list("row", *_NODE)))
    came_later = models.select(_CAME_LATER, index, index, index)
    return _recounted(snapshot, [*came_later, *models.select(_HELD_OTHERWISE, index, index)])


def _in_order(snapshot: Snapshot) -> Snapshot:
    """Nodes that were put back came last."""
    nodes, ordinals = snapshot.fleet.nodes, snapshot.fleet.ordinals
    if (ordinals[:-1] < ordinals[1:]).all():
        return snapshot
    order = ordinals.argsort()
    return snapshot.without_nodes(snapshot.fleet.position).with_nodes(
        [nodes[at] for at in order], ordinals[order].tolist()
    )
