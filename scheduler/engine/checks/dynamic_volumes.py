"""What a dynamic host volume asks beyond being on the node: its namespace, its modes, one writer, and sticking."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cluster.spec.allocation import Holding
from cluster.spec.node import Node
from cluster.spec.volume import SOLE_WRITER, Mount
from scheduler.engine.ask import Ask
from scheduler.engine.findings import Finding, Need, Seen, judged
from scheduler.engine.fleet import UNLIMITED, Column, Fleet, Mask
from scheduler.engine.snapshot import Snapshot

_REASON = "missing compatible host volumes"
_USABLE = Seen("usable")


def volumes(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    for request in ask.volumes:
        mount = Mount.of(request, ask.index)
        if mount.type == "host" and any((ids := _ids(snapshot.fleet, mount.source)).values):
            yield _usable(snapshot, ask, mount, ids)
            if not mount.read_only:
                yield _one_writer(snapshot, mount, ids.where(bool))
            at = snapshot.fleet.position.get(ask.sticks_to) if request.sticky else None
            if at is not None and ids.values[ids.codes[at]]:
                need = Need("sticky_volume", "filtered", _REASON, mount.source, snapshot.fleet.nodes[at].name)
                yield Finding(need, np.arange(len(ids.codes)) == at, np.zeros_like(ids.codes), [Seen("another")])


def _ids(fleet: Fleet, source: str) -> Column[str]:
    def read(node: Node) -> str:
        return node.host_volumes[source].id if source in node.host_volumes else ""

    return fleet.column(("dynamic volume", source), read)


def _usable(snapshot: Snapshot, ask: Ask, mount: Mount, ids: Column[str]) -> Finding:
    """One that is not registered here, as on a mirror that may not read them, counts as a static one."""

    def judge(id: str) -> tuple[bool, Seen]:
        volume = snapshot.storage.host_volumes.get(id)
        if volume and volume.namespace != ask.namespace:
            return False, Seen("namespace", volume.namespace)
        if volume and volume.state != "ready":
            return False, Seen("state", volume.state)
        if volume and mount.capability not in volume.requested_capabilities:
            return False, Seen("modes", " or ".join(map(str, volume.requested_capabilities)))
        return True, _USABLE

    return judged(Need("dynamic_volume", "filtered", _REASON, mount.source, str(mount.capability)), ids, judge)


def _one_writer(snapshot: Snapshot, mount: Mount, dynamic: Mask) -> Finding:
    """What is seen is the job that writes already, and its namespace."""
    alone = mount.access_mode == SOLE_WRITER

    def excludes(holding: Holding) -> bool:
        writing = (
            other
            for other in holding.mounts
            if (other.type, other.source, other.read_only) == ("host", mount.source, False)
        )
        return any(alone or mount.access_mode == SOLE_WRITER for mount in writing)

    codes, kinds = np.zeros(len(dynamic), np.intp), {Seen(None): 0}
    for at in np.flatnonzero(dynamic).tolist():
        if writers := [holding.job_key for holding in snapshot.holdings_at(at) if excludes(holding)]:
            namespace, id = min(writers)
            codes[at] = kinds.setdefault(Seen(id, namespace), len(kinds))
    finding = Finding(
        Need("volume_writer", "filtered", _REASON, mount.source), codes == 0, codes, list(kinds), stays=True
    )
    return replace(finding, room=lambda at: np.where(dynamic[at], 1, UNLIMITED)) if alone else finding
