"""Quota is charged once a node is chosen, never for one that was only tried."""

import msgspec

from cluster.spec.allocation import Footprint
from cluster.spec.quota import Amounts, Use, by_dimension
from scheduler.engine.ask import Ask
from scheduler.engine.snapshot import Snapshot


class QuotaHit(msgspec.Struct, frozen=True):
    quota: str
    dimension: str
    used: int
    needed: int  # the use with one more allocation
    limit: int

    def __str__(self) -> str:
        return f"{self.dimension} exhausted ({self.needed} needed > {self.limit} limit)"


class Meter:
    """A namespace's quota, through a run of placements."""

    def __init__(self, snapshot: Snapshot, ask: Ask) -> None:
        quota = snapshot.quota_of(ask.namespace)
        self.name = quota.name if quota else ""
        self.amounts = quota.limit_in(ask.region) if quota else Amounts()
        self.limits = {dimension: limit for dimension, limit in by_dimension(self.amounts).items() if limit}
        self.use = snapshot.use_of(self.name) if self.limits else Use()

    def hits(self, footprint: Footprint) -> list[QuotaHit]:
        """A dimension that the allocation does not use can't stop it, even where use is already over the limit."""
        if not self.limits:
            return []
        used = by_dimension(self.use.against(self.amounts))
        needed = by_dimension(self.use.plus([footprint]).against(self.amounts))
        return [
            QuotaHit(self.name, dimension, used[dimension], needed[dimension], limit)
            for dimension, limit in self.limits.items()
            if needed[dimension] > max(limit, used[dimension])
        ]

    def charge(self, footprint: Footprint) -> list[QuotaHit]:
        """Charges the allocation, unless that would hit a limit."""
        hits = self.hits(footprint)
        if self.limits and not hits:
            self.use = self.use.plus([footprint])
        return hits
