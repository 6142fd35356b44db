"""Use against a limit: of nodes, and of quotas."""

from typing import NamedTuple

from cluster.spec.quota import REGION, Quota, by_dimension
from scheduler.queries import Positions, Row, Snapshot

_LABELS = {"cpu": "CPU", "memory": "Memory", "memory_max": "Memory max", "disk": "Disk", "cores": "Reserved cores"}
_UNITS = {"cpu": ("MHz", "GHz", 1000)} | dict.fromkeys(("memory", "memory_max", "disk"), ("MB", "GB", 1024))
_LONGEST_FIGURE = 99_999  # beyond it, the larger unit
NODE_ROWS = {"cpu": Row.CPU, "memory": Row.MEMORY, "disk": Row.DISK}


def percent(part: float, whole: float) -> float:
    return round(min(max(100 * part / whole, 0), 100), 1) if whole > 0 else 0


class Gauge(NamedTuple):
    dimension: str
    used: int
    limit: int

    @property
    def label(self) -> str:
        return _LABELS.get(self.dimension, self.dimension.capitalize())

    @property
    def percent(self) -> float:
        return percent(self.used, self.limit)

    @property
    def tone(self) -> str:
        return "bad" if self.used > self.limit else "warn" if self.percent >= 90 else "busy"

    @property
    def text(self) -> str:
        unit, larger, factor = _UNITS.get(self.dimension, ("", "", 1))
        if self.limit > _LONGEST_FIGURE:
            return f"{self.used / factor:,.0f} of {self.limit / factor:,.0f} {larger}"
        return f"{self.used:,} of {self.limit:,} {unit}".strip()


def node_gauges(snapshot: Snapshot, at: Positions | list[int], *, devices: bool = True) -> list[Gauge]:
    """Summed over the nodes at these positions."""
    used, capacity = snapshot.usage.used[:, at].sum(axis=1), snapshot.fleet.capacity[:, at].sum(axis=1)
    rows = NODE_ROWS | ({"devices": Row.DEVICES} if devices and capacity[Row.DEVICES] else {})
    return [Gauge(dimension, int(used[row]), int(capacity[row])) for dimension, row in rows.items()]


def quota_gauges(snapshot: Snapshot, quota: Quota) -> list[Gauge]:
    """One for each dimension that it limits."""
    limits = quota.limit_in(REGION)
    used = by_dimension(snapshot.use_of(quota.name).against(limits))
    return [Gauge(name, used[name], max(limit, 0)) for name, limit in by_dimension(limits).items() if limit]
