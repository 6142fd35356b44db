"""CSI volumes and dynamic host volumes: what allocations mount, and who has a claim on it."""

from collections.abc import Iterable, Mapping, Sequence

from cluster.spec.base import Document
from cluster.spec.job import TaskGroup, VolumeRequest

VolumeKey = tuple[str, str]  # namespace, volume ID

ONE_READER, ONE_WRITER = "single-node-reader-only", "single-node-writer"
MANY_READERS, MANY_WRITERS = "multi-node-reader-only", "multi-node-multi-writer"
READERS_AND_ONE_WRITER = "multi-node-single-writer"
SOLE_WRITER, SHARED_WRITERS = "single-node-single-writer", "single-node-multi-writer"  # of a host volume
READER_MODES = (ONE_READER, MANY_READERS)
ACCESS_MODES = {
    "csi": (ONE_WRITER, ONE_READER, MANY_READERS, READERS_AND_ONE_WRITER, MANY_WRITERS),
    "host": (ONE_WRITER, ONE_READER, SOLE_WRITER, SHARED_WRITERS),
}
ATTACHMENT_MODES = ("file-system", "block-device")
UNREAD = "unread"  # the type of a volume that stands for a namespace's CSI volumes, where a mirror may not read them


class Zone(Document, frozen=True):
    """A topology, in CSI's words."""

    segments: dict[str, str] = {}

    def __str__(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in sorted(self.segments.items()))

    def within(self, other: "Zone") -> bool:
        return other.segments.items() <= self.segments.items()


class Capability(Document, frozen=True):
    access_mode: str = ""
    attachment_mode: str = ""

    def __str__(self) -> str:
        return self.access_mode + ("" if self.attachment_mode == ATTACHMENT_MODES[0] else f" ({self.attachment_mode})")


class Mount(Document, frozen=True, omit_defaults=True):
    """One allocation's use of one volume."""

    type: str
    source: str  # with the allocation's index, if each has a volume of its own
    read_only: bool = False
    access_mode: str = ""
    attachment_mode: str = ""
    unchecked: bool = False  # placed by a release that took no account of CSI, so no check may move it

    @classmethod
    def of(cls, request: VolumeRequest, index: int) -> "Mount":
        source = f"{request.source}[{index}]" if request.per_alloc else request.source
        return cls(request.type, source, request.read_only, request.access_mode, request.attachment_mode)

    @property
    def capability(self) -> Capability:
        """Only a host volume may be asked for without modes."""
        mode = self.access_mode or (ONE_READER if self.read_only else ONE_WRITER)
        return Capability(mode, self.attachment_mode or ATTACHMENT_MODES[0])


def mounts_of(group: TaskGroup, index: int) -> tuple[Mount, ...]:
    return tuple(Mount.of(request, index) for request in group.volumes.values())


class Claim(Document, frozen=True):
    """A node takes it as the allocation starts, and releases it as that ends."""

    alloc_id: str
    node_id: str
    job_id: str  # empty if Nomad has forgotten the allocation
    writes: bool
    capability: Capability
    since: int = 0  # an index; the earliest claim sets the volume's modes


class Volume(Document, frozen=True):
    """It has no field for secrets, parameters, context or mount flags, so those are never stored."""

    id: str = ""
    name: str = ""
    namespace: str = "default"
    type: str = "csi"
    plugin_id: str = ""
    requested_capabilities: list[Capability] = []
    external_id: str = ""
    topologies: list[Zone] = []  # it is reachable from any one of them, or with none from everywhere
    capacity: int = 0  # bytes
    node_id: str = ""  # of a host volume, like the next two
    host_path: str = ""
    state: str = ""
    reported_claims: list[Claim] = []  # on a mirror. Elsewhere, claims follow from the allocations
    create_index: int = 0
    modify_index: int = 0

    @property
    def key(self) -> VolumeKey:
        return self.namespace, self.id

    @property
    def source(self) -> str:
        """What jobs call it."""
        return self.id if self.type == "csi" else self.name

    @property
    def zones(self) -> str:
        return " or ".join(map(str, self.topologies))

    def reachable_from(self, zone: Zone | None) -> bool:
        return not self.topologies or (zone is not None and any(map(zone.within, self.topologies)))

    def writable(self, claims: Sequence[Claim]) -> bool:
        """While it is claimed, only the mode of the first claim counts."""
        offered = [claims[0].capability] if claims else self.requested_capabilities
        return any(capability.access_mode not in READER_MODES for capability in offered)


def rivals(claims: Sequence[Claim], job_id: str) -> list[Claim]:
    """The claims that keep this job from writing. Its own don't, so that it can replace its allocations."""
    if not claims or claims[0].capability.access_mode == MANY_WRITERS:
        return []
    return [claim for claim in claims if claim.writes and claim.job_id != job_id]


def by_key(volumes: Iterable[Volume]) -> Mapping[VolumeKey, Volume]:
    return {volume.key: volume for volume in volumes}
