"""Use against a limit: of nodes, of quotas and of namespaces."""

import math
from typing import NamedTuple

import numpy as np

from cluster.models.regions import enforcement
from cluster.spec.amounts import use_of
from cluster.spec.quota import Quota, Use, by_dimension
from cluster.spec.sight import sees
from scheduler.queries import Positions, Row, Snapshot

_LABELS = {"cpu": "CPU", "memory": "Memory", "memory_max": "Memory max", "disk": "Disk", "cores": "Reserved cores"}
NODE_ROWS = {"cpu": Row.CPU, "memory": Row.MEMORY, "disk": Row.DISK}


def percent(part: float, whole: float) -> float:
    """The length of a bar, which ends at 100."""
    return round(min(max(100 * part / whole, 0), 100), 1) if whole > 0 else 0


class Gauge(NamedTuple):
    dimension: str
    used: int
    limit: int  # a negative one allows nothing
    note: str = ""

    @property
    def label(self) -> str:
        return _LABELS.get(self.dimension) or self.dimension[0].upper() + self.dimension[1:]

    @property
    def fullness(self) -> float:
        """1 is full. With nothing to use, it is full too."""
        return self.used / self.limit if self.limit > 0 else math.inf if self.used else 1

    @property
    def percent(self) -> float:
        """The length of its bar."""
        return percent(min(self.fullness, 1), 1) if self.limit or self.used else 0

    @property
    def scale(self) -> int:
        """What a whole bar stands for."""
        return max(self.used, self.limit)

    @property
    def share(self) -> str:
        """It reads 0% only when empty, and 100% only when exactly full."""
        if self.limit <= 0:
            return "over" if self.used else "closed" if self.limit else "–"
        nearest = round(100 * self.fullness)
        if self.used > self.limit:
            return f"{max(nearest, 101)}%"
        if 0 < self.used < self.limit:
            return f"{min(nearest, 99)}%" if nearest else "<1%"
        return f"{nearest}%"

    @property
    def tone(self) -> str:
        return "bad" if self.fullness > 1 else "warn" if self.fullness >= 0.9 else "busy"

    @property
    def text(self) -> str:
        return use_of(self.dimension, self.used, self.limit) + (self.note and f", {self.note}")

    @property
    def exact(self) -> str:
        return use_of(self.dimension, self.used, self.limit, exact=True)


def node_gauges(snapshot: Snapshot, at: Positions | list[int], *, devices: bool = True) -> list[Gauge]:
    """Summed over the nodes at these positions."""
    used, capacity = snapshot.usage.used[:, at].sum(axis=1), snapshot.fleet.capacity[:, at].sum(axis=1)
    gauges = [Gauge(dimension, int(used[row]), int(capacity[row])) for dimension, row in NODE_ROWS.items()]
    if devices and capacity[Row.DEVICES]:
        broken = _idle_unhealthy_devices(snapshot, np.asarray(at))
        note = f"and {broken} unhealthy" if broken else ""
        gauges.append(Gauge("devices", int(used[Row.DEVICES]), int(capacity[Row.DEVICES]) - broken, note))
    return gauges


def _idle_unhealthy_devices(snapshot: Snapshot, among: Positions) -> int:
    """They are not in use, and yet no room."""
    column = snapshot.fleet.column("unhealthy devices", lambda node: tuple(node.unhealthy_devices))
    count = 0
    for at in among[column.where(bool)[among]].tolist():
        held = {device for holding in snapshot.holdings_at(at) for device in holding.footprint.devices}
        count += len(set(column.values[column.codes[at]]) - held)
    return count


def quota_gauges(snapshot: Snapshot, quota: Quota) -> list[Gauge]:
    """One for each dimension of each limit that is in force."""
    gauges = []
    for limit, note in enforcement(quota, snapshot.namespaces_under(quota.name)).limits:
        used = by_dimension(snapshot.use_of(quota.name).against(limit.region_limit))
        gauges += [
            Gauge(name, used[name], most, note) for name, most in by_dimension(limit.region_limit).items() if most
        ]
    return gauges


def namespace_gauges(snapshot: Snapshot) -> dict[str, dict[str, Gauge]]:
    """By namespace and dimension, against the nodes that take work."""
    up = snapshot.fleet.column("takes work", lambda node: node.state == "ready").where(bool)
    capacity = snapshot.fleet.capacity[:, up].sum(axis=1).tolist()
    uses = {name: snapshot.usage.by_namespace.get(name, Use()) for name in snapshot.namespaces if sees(name)}
    return {
        name: {
            "cpu": Gauge("cpu", use.cpu, capacity[Row.CPU]),
            "memory": Gauge("memory", use.memory_mb, capacity[Row.MEMORY]),
        }
        for name, use in uses.items()
    }
