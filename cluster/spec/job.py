"""A job as it is stored: every default filled in. Fields typed as `Json` or `Any` are not read by scheduling."""

from typing import Any

from msgspec import field

from cluster.spec.base import MINUTE, SECOND, Document, JobKey, Json
from cluster.spec.blocks import (
    Action,
    Artifact,
    Check,
    Consul,
    CsiPlugin,
    Disconnect,
    Identity,
    LogConfig,
    RestartPolicy,
    Secret,
    SidecarService,
    Template,
    Vault,
    VolumeMount,
)


class Constraint(Document, frozen=True):
    l_target: str = ""
    r_target: str = ""
    operand: str = ""

    def __str__(self) -> str:
        return f"{self.l_target} {self.operand} {self.r_target}"


class Affinity(Constraint, frozen=True):
    weight: int = 50


class SpreadTarget(Document, frozen=True):
    value: str = ""
    percent: int = 0


class Spread(Document, frozen=True):
    attribute: str = ""
    weight: int = 50
    spread_target: list[SpreadTarget] = []


class Port(Document, frozen=True):
    label: str = ""
    value: int = 0
    to: int = 0
    host_network: str = "default"
    ignore_collision: bool = False


class Network(Document, frozen=True):
    mode: str = ""
    device: str = ""
    cidr: str = ""
    ip: str = ""
    hostname: str = ""
    m_bits: int = 0
    dns: Json | None = None
    cni: Json | None = field(default=None, name="CNI")
    reserved_ports: list[Port] = []
    dynamic_ports: list[Port] = []


class DeviceRequest(Document, frozen=True):
    name: str = ""
    count: int = 1
    constraints: list[Constraint] = []
    affinities: list[Affinity] = []


class Resources(Document, frozen=True):
    cpu: int = 100
    cores: int = 0
    memory_mb: int = 300
    memory_max_mb: int = 0
    disk_mb: int = 0
    secrets_mb: int = 0
    networks: list[Network] = []
    devices: list[DeviceRequest] = []
    numa: Json | None = None
    iops: int = field(default=0, name="IOPS")


class Lifecycle(Document, frozen=True):
    hook: str = ""
    sidecar: bool = False


class SidecarTask(Document, frozen=True):
    """Changes to the Envoy task that a Connect service brings with it."""

    name: str = ""
    driver: str = ""
    user: str = ""
    config: Json = {}
    env: dict[str, str] = {}
    meta: dict[str, str] = {}
    resources: Resources = field(default_factory=Resources)
    kill_timeout: int = 5 * SECOND
    kill_signal: str = ""
    shutdown_delay: int = 0
    log_config: LogConfig = field(default_factory=LogConfig)
    volume_mounts: list[VolumeMount] = []
    identities: list[Identity] = []


class Connect(Document, frozen=True):
    native: bool = False
    sidecar_service: SidecarService | None = None
    sidecar_task: SidecarTask | None = None
    gateway: Json | None = None


class Service(Document, frozen=True):
    name: str = ""
    provider: str = "consul"
    cluster: str = "default"
    namespace: str = "default"
    kind: str = ""
    task_name: str = ""
    port_label: str = ""
    address: str = ""
    address_mode: str = "auto"
    tags: list[str] = []
    canary_tags: list[str] = []
    enable_tag_override: bool = False
    meta: dict[str, str] = {}
    canary_meta: dict[str, str] = {}
    tagged_addresses: dict[str, str] = {}
    weights: Json | None = None
    on_update: str = "require_healthy"
    checks: list[Check] = []
    connect: Connect | None = None
    identity: Identity | None = None


class Task(Document, frozen=True):
    name: str = ""
    driver: str = ""
    user: str = ""
    kind: str = ""
    config: Json = {}
    env: dict[str, str] = {}
    meta: dict[str, str] = {}
    constraints: list[Constraint] = []
    affinities: list[Affinity] = []
    resources: Resources = field(default_factory=Resources)
    lifecycle: Lifecycle | None = None
    kill_timeout: int = 5 * SECOND
    kill_signal: str = ""
    shutdown_delay: int = 0
    leader: bool = False
    services: list[Service] = []
    restart_policy: RestartPolicy | None = None
    log_config: LogConfig = field(default_factory=LogConfig)
    templates: list[Template] = []
    artifacts: list[Artifact] = []
    volume_mounts: list[VolumeMount] = []
    vault: Vault | None = None
    consul: Consul | None = None
    secrets: list[Secret] = []
    identity: Identity | None = None
    identities: list[Identity] = []
    actions: list[Action] = []
    csi_plugin_config: CsiPlugin | None = None
    dispatch_payload: Json | None = None
    scaling_policies: list[Json] = []
    schedule: Json | None = None


class EphemeralDisk(Document, frozen=True):
    sticky: bool = False
    size_mb: int = 300
    migrate: bool = False


class VolumeRequest(Document, frozen=True):
    name: str = ""
    type: str = ""
    source: str = ""
    read_only: bool = False
    sticky: bool = False
    per_alloc: bool = False
    access_mode: str = ""
    attachment_mode: str = ""
    mount_options: Json | None = None


class UpdateStrategy(Document, frozen=True):
    stagger: int = 30 * SECOND
    max_parallel: int = 1
    health_check: str = "checks"
    min_healthy_time: int = 10 * SECOND
    healthy_deadline: int = 5 * MINUTE
    progress_deadline: int = 10 * MINUTE
    auto_revert: bool = False
    auto_promote: bool = False
    canary: int = 0


class MigrateStrategy(Document, frozen=True):
    max_parallel: int = 1
    health_check: str = "checks"
    min_healthy_time: int = 10 * SECOND
    healthy_deadline: int = 5 * MINUTE


class ReschedulePolicy(Document, frozen=True):
    attempts: int = 0
    interval: int = 0
    delay: int = 0
    delay_function: str = ""
    max_delay: int = 0
    unlimited: bool = False


class TaskGroup(Document, frozen=True):
    name: str = ""
    count: int = 1
    tasks: list[Task] = []
    meta: dict[str, str] = {}
    constraints: list[Constraint] = []
    affinities: list[Affinity] = []
    spreads: list[Spread] = []
    networks: list[Network] = []
    volumes: dict[str, VolumeRequest] = {}
    ephemeral_disk: EphemeralDisk = field(default_factory=EphemeralDisk)
    update: UpdateStrategy | None = None
    migrate: MigrateStrategy | None = None
    reschedule_policy: ReschedulePolicy | None = None
    scaling: Json | None = None
    services: list[Service] = []
    restart_policy: RestartPolicy | None = None
    shutdown_delay: int | None = None
    consul: Consul | None = None
    disconnect: Disconnect | None = None
    max_run_duration: int | None = None


class Periodic(Document, frozen=True):
    enabled: bool = True
    spec: str = ""
    specs: list[str] = []
    spec_type: str = "cron"
    prohibit_overlap: bool = False
    time_zone: str = "UTC"


class Parameterized(Document, frozen=True):
    payload: str = "optional"
    meta_required: list[str] = []
    meta_optional: list[str] = []


class Submission(Document, frozen=True):
    """The file that a job came from."""

    source: str = ""
    format: str = ""
    variable_flags: dict[str, str] = {}
    variables: str = ""


class Job(Document, frozen=True):
    id: str = ""
    name: str = ""
    namespace: str = "default"
    region: str = "global"
    type: str = "service"
    priority: int = 50
    all_at_once: bool = False
    datacenters: list[str] = []
    node_pool: str = "default"
    constraints: list[Constraint] = []
    affinities: list[Affinity] = []
    spreads: list[Spread] = []
    task_groups: list[TaskGroup] = []
    update: UpdateStrategy | None = None
    periodic: Periodic | None = None
    parameterized_job: Parameterized | None = None
    meta: dict[str, str] = {}
    multiregion: Any = None
    payload: str | None = None  # base64
    stop: bool = False
    ui: Json | None = None
    vault_namespace: str = ""

    # Set by the server; a submitted value is ignored.
    parent_id: str = ""
    consul_namespace: str = ""
    nomad_token_id: str = ""
    version_tag: Json | None = None
    dispatched: bool = False
    dispatch_idempotency_token: str = ""
    status: str = ""
    status_description: str = ""
    stable: bool = False
    version: int = 0
    submit_time: int = 0
    create_index: int = 0
    modify_index: int = 0
    job_modify_index: int = 0

    @property
    def key(self) -> JobKey:
        return self.namespace, self.id

    @property
    def uses_csi(self) -> bool:
        return any(request.type == "csi" for group in self.task_groups for request in group.volumes.values())

    @property
    def on_every_node(self) -> bool:
        return self.type in ("system", "sysbatch")

    @property
    def runs_to_completion(self) -> bool:
        return self.type in ("batch", "sysbatch")

    @property
    def is_template(self) -> bool:
        """A periodic or parameterized job is never placed itself: its children are."""
        return self.periodic is not None or (self.parameterized_job is not None and not self.dispatched)

    def group(self, name: str) -> TaskGroup | None:
        return next((group for group in self.task_groups if group.name == name), None)
