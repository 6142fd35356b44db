"""The volumes, with their claims and the nodes that they are attached to.

Only stored allocations count. So, as in Nomad, what a plan places or stops has no bearing on the rest of that plan.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from cluster.spec.allocation import Holding
from cluster.spec.node import HostVolume, Node
from cluster.spec.volume import Claim, Mount, Volume, VolumeKey, by_key
from scheduler.engine.usage import Lookup


def _mounted(holding: Holding) -> Iterator[tuple[VolumeKey, Mount]]:
    return (((holding.namespace, mount.source), mount) for mount in holding.mounts if mount.type == "csi")


_BY_VOLUME = Lookup(lambda holding: {key for key, _ in _mounted(holding)})


@dataclass(frozen=True, eq=False)
class Storage:
    volumes: Mapping[VolumeKey, Volume] = field(default_factory=dict)
    claims: Mapping[VolumeKey, Sequence[Claim]] = field(default_factory=dict)  # the earliest first
    users: Lookup[VolumeKey] = _BY_VOLUME  # whether they have started or not

    def find(self, type: str, key: VolumeKey) -> Volume | None:
        volume = self.volumes.get(key)
        return volume if volume and volume.type == type else None

    def claims_on(self, key: VolumeKey) -> Sequence[Claim]:
        return self.claims.get(key, ())

    @cached_property
    def host_volumes(self) -> Mapping[str, Volume]:
        """By ID, in all namespaces."""
        return {volume.id: volume for volume in self.volumes.values() if volume.type == "host"}

    def host_volumes_for(self, namespace: str, node: Node) -> dict[str, HostVolume]:
        """All of the node's, but for the dynamic ones of other namespaces."""
        known = self.host_volumes
        return {
            name: volume
            for name, volume in node.host_volumes.items()
            if volume.id not in known or known[volume.id].namespace == namespace
        }

    @cached_property
    def attached(self) -> Mapping[str, Counter[str]]:
        """By plugin: how many of its volumes each node has."""
        counts: dict[str, Counter[str]] = {}
        for key, holdings in self.users.items():
            if volume := self.find("csi", key):
                counts.setdefault(volume.plugin_id, Counter()).update({holding.node_id for holding in holdings})
        return counts

    def changed(self, added: Sequence[Holding], removed: Sequence[Holding]) -> "Storage":
        """A holding that changes is among both. One that starts takes its claims, and one that goes releases them."""
        added, removed = ([holding for holding in some if holding.mounts] for some in (added, removed))
        if not added and not removed:
            return self
        claims, staying = dict(self.claims), {holding.id for holding in added}
        for holding in removed:
            for key, _ in () if holding.id in staying else _mounted(holding):
                claims[key] = [claim for claim in claims.get(key, ()) if claim.alloc_id != holding.id]
        started = {holding.id for holding in removed if holding.claims_since}
        for holding in added:
            for key, mount in _mounted(holding) if holding.claims_since and holding.id not in started else ():
                claims[key] = _claimed(claims.get(key, ()), holding, mount)
        return Storage(self.volumes, claims, self.users.changed(added, removed))

    def with_volumes(self, volumes: Sequence[Volume]) -> "Storage":
        """Added or replaced. A reported claim that a volume no longer has is released."""
        claims = dict(self.claims)
        for volume in volumes:
            released = set(self.volumes.get(volume.key, volume).reported_claims) - set(volume.reported_claims)
            claims[volume.key] = [claim for claim in self.claims_on(volume.key) if claim not in released]
        return Storage({**self.volumes, **by_key(volumes)}, claims, self.users)

    def as_reported(self) -> "Storage":
        """On a mirror, the claims are those that Nomad has, whatever became of their allocations."""
        return replace(self, claims={key: volume.reported_claims for key, volume in self.volumes.items()})

    def unattached(self) -> "Storage":
        return replace(self, users=_BY_VOLUME)


def _claimed(claims: Sequence[Claim], holding: Holding, mount: Mount) -> Sequence[Claim]:
    writes = not mount.read_only
    if any((claim.alloc_id, claim.writes) == (holding.id, writes) for claim in claims):
        return claims
    new = Claim(holding.id, holding.node_id, holding.job_id, writes, mount.capability, holding.claims_since)
    return sorted([*claims, new], key=lambda claim: (claim.since, claim.job_id, claim.node_id))
