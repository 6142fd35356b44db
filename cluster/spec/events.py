"""The words for what a write changed. Each takes a thing as it was and as it is; None is for one that did not exist."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from cluster.spec.base import JobKey
from cluster.spec.deployment import Deployment
from cluster.spec.history import Event
from cluster.spec.node import Node
from cluster.spec.standing import JobListing, Placement, counted
from cluster.spec.volume import Volume

_NOW_IN_STATE = {
    "down": "went down",
    "disconnected": "was disconnected",
    "draining": "began to drain",
    "ineligible": "was made ineligible",
}
_READY_AFTER = {"draining": "stopped draining, and is eligible", "ineligible": "was made eligible"}
# What bears on placing. A client refreshes its unique attributes, such as its free disk, all the time.
_NODE_PARTS: dict[str, Callable[[Node], object]] = {
    "name": lambda node: node.name,
    "datacenter": lambda node: node.datacenter,
    "pool": lambda node: node.node_pool,
    "class": lambda node: node.node_class,
    "size": lambda node: (node.usable_cpu, node.usable_memory_mb, node.usable_disk_mb, node.node_max_allocs),
    "devices": lambda node: (len(node.node_resources.devices), sorted(node.unhealthy_devices)),
    "meta": lambda node: node.meta,
    "attributes": lambda node: {key: value for key, value in node.attributes.items() if not key.startswith("unique.")},
    "drivers": lambda node: {name: driver.healthy for name, driver in node.drivers.items()},
    "host volumes": lambda node: node.host_volumes,
    "host networks": lambda node: node.host_networks,
    "CSI plugins": lambda node: {name: plugin.healthy for name, plugin in node.csi_node_plugins.items()},
}


def of_node(old: Node | None, new: Node | None) -> Iterator[Event]:
    if node := new or old:
        for kind, what in _node_changes(old, new):
            yield Event(kind, f"Node {node.name} {what}.", node_id=node.id)


def _node_changes(old: Node | None, new: Node | None) -> Iterator[tuple[str, str]]:
    if not new:
        yield "removed", "was removed"
    elif not old:
        yield "joined", "joined" if new.state == "ready" else f"joined, and is {new.state}"
    else:
        if parts := [name for name, part in _NODE_PARTS.items() if part(old) != part(new)]:
            yield "node-changed", f"changed its {', '.join(parts)}"
        if new.state == "ready" != old.state:
            yield "ready", _READY_AFTER.get(old.state, "came back")
        elif (old.state, new.state) == ("draining", "ineligible"):
            yield "ineligible", "stopped draining, and stays ineligible"
        elif old.silent and not new.silent:
            yield new.state, f"came back, and is {new.state}"
        elif new.state != old.state:
            yield new.state, _NOW_IN_STATE[new.state]


def _of_named(kind: str, noun: str, old: Any, new: Any) -> Iterator[Event]:
    name = (new or old).name
    yield Event(kind, f"{noun} {name} was {_fate(old, new)}.", namespace=name if kind == "namespace" else "")


of_quota = partial(_of_named, "quota", "Quota")
of_namespace = partial(_of_named, "namespace", "Namespace")
of_pool = partial(_of_named, "pool", "Node pool")


def _fate(old: object, new: object) -> str:
    return "deleted" if not new else "changed" if old else "created"


def of_volume(old: Volume | None, new: Volume | None) -> Iterator[Event]:
    if volume := new or old:
        yield Event("volume", f"Volume {volume.source} was {_fate(old, new)}.", namespace=volume.namespace)


def of_deployment(old: Deployment | None, new: Deployment | None) -> Iterator[Event]:
    """A rollout's start is told by its version."""
    if not (old and new):
        return
    what = {"running": "was resumed", "paused": "was paused", "successful": "succeeded", "failed": "failed"}
    told = ["was promoted"] * (old.awaits_promotion and not new.awaits_promotion)
    told += [what[new.status]] if new.status != old.status and new.status in what else []
    for each in told:
        yield _of_job(new.job_key, "rollout", f"The rollout of {new.job_id}'s version {new.job_version} {each}.")


class Standing(NamedTuple):
    listing: JobListing
    placement: Placement

    @property
    def desired(self) -> int:
        return sum(group.desired for group in self.placement.groups.values())

    @property
    def missing(self) -> int:
        return sum(group.missing for group in self.placement.groups.values())

    def tally(self, *statuses: str) -> int:
        return sum(getattr(group, status) for group in self.listing.job_summary.summary.values() for status in statuses)


def of_job(old: Standing | None, new: Standing, version: int) -> Iterator[Event]:
    id, key = new.listing.id, (new.listing.namespace, new.listing.id)
    if not old or old.listing.submit_time != new.listing.submit_time or old.listing.stop != new.listing.stop:
        if new.listing.stop:
            yield _of_job(key, "stopped", f"{id} was stopped.")
        elif not old:
            yield _of_job(key, "submitted", f"{id} was {'launched' if new.listing.parent_id else 'submitted'}.")
        else:
            scaled = f", for {counted(new.desired, 'allocation')} in place of {old.desired}"
            same = new.desired == old.desired or old.listing.stop or new.listing.type in ("system", "sysbatch")
            yield _of_job(key, "submitted", f"Version {version} of {id} was submitted{'' if same else scaled}.")
    for kind, statuses in _TALLIED.items():
        if (more := new.tally(*statuses) - (old.tally(*statuses) if old else 0)) > 0:
            what = "failed" if kind == "failed" else f"{'was' if more == 1 else 'were'} {kind}"
            yield _of_job(key, kind, f"{counted(more, 'allocation')} of {id} {what}.")


_TALLIED = {
    "failed": ("failed",),
    "lost": ("lost",),
    "placed": ("starting", "running", "complete", "failed", "lost", "unknown"),
}


def of_allocations(time: int, kind: str, key: JobKey, node_id: str, node_name: str, count: int) -> Event:
    """Of one job on one node."""
    what = {"complete": "ended", "failed": "failed"}.get(kind) or f"{'was' if count == 1 else 'were'} {kind}"
    where = f"{'from' if kind in ('removed', 'evicted') else 'on'} {node_name}"
    return Event(kind, f"{counted(count, 'allocation')} of {key[1]} {what} {where}.", time, *key, node_id)


def of_deleted_job(key: JobKey) -> Event:
    return _of_job(key, "purged", f"{key[1]} was removed.")


def of_wait(key: JobKey, cause: str) -> Event:
    """With no cause, for the end of one."""
    if cause:
        words = cause if cause[1:2].isupper() else cause[0].lower() + cause[1:]  # CSI keeps its capital
        return _of_job(key, "stuck", f"{key[1]} began to wait: {words}.")
    return _of_job(key, "unstuck", f"{key[1]} stopped waiting.")


def _of_job(key: JobKey, kind: str, text: str) -> Event:
    return Event(kind, text, namespace=key[0], job_id=key[1])
