"""The blocks of a job that tell a node how to run it.

Placement reads little of them. They are typed so that two spellings of one job are stored alike, and make one version.
"""

from msgspec import field

from cluster.spec.base import MINUTE, SECOND, Document, Json


class RestartPolicy(Document, frozen=True):
    attempts: int = 2
    interval: int = 30 * MINUTE
    delay: int = 15 * SECOND
    mode: str = "fail"
    render_templates: bool = False


class LogConfig(Document, frozen=True):
    max_files: int = 10
    max_file_size_mb: int = 10
    disabled: bool = False


class Disconnect(Document, frozen=True):
    lost_after: int = 0
    replace: bool = True
    reconcile: str = "best_score"
    stop_on_client_after: int | None = None


class Consul(Document, frozen=True):
    namespace: str = ""
    cluster: str = "default"
    partition: str = ""


class Vault(Document, frozen=True):
    role: str = ""
    namespace: str = ""
    cluster: str = "default"
    env: bool = True
    disable_file: bool = False
    change_mode: str = "restart"
    change_signal: str = "SIGHUP"
    allow_token_expiration: bool = False


class Identity(Document, frozen=True):
    name: str = ""
    audience: list[str] = []
    change_mode: str = ""
    change_signal: str = ""
    env: bool = False
    file: bool = False
    filepath: str = ""
    service_name: str = ""
    ttl: int = field(default=0, name="TTL")


class Secret(Document, frozen=True):
    name: str = ""
    provider: str = ""
    path: str = ""
    config: Json = {}
    env: dict[str, str] = {}


class ChangeScript(Document, frozen=True):
    command: str = ""
    args: list[str] = []
    timeout: int = 5 * SECOND
    fail_on_error: bool = False
    run_on_first_render: bool = False


class Wait(Document, frozen=True):
    min: int | None = None
    max: int | None = None


class Template(Document, frozen=True):
    source_path: str = ""
    dest_path: str = ""
    embedded_tmpl: str = ""
    change_mode: str = "restart"
    change_signal: str = ""
    change_script: ChangeScript | None = None
    once: bool = False
    splay: int = 5 * SECOND
    perms: str = "0644"
    uid: int | None = None
    gid: int | None = None
    left_delim: str = "{{"
    right_delim: str = "}}"
    envvars: bool = False
    vault_grace: int = 0
    wait: Wait | None = None
    err_missing_key: bool = False


class Artifact(Document, frozen=True):
    getter_source: str = ""
    getter_options: dict[str, str] = {}
    getter_headers: dict[str, str] = {}
    getter_mode: str = "any"
    getter_insecure: bool = False
    relative_dest: str = ""
    chown: bool = False


class VolumeMount(Document, frozen=True):
    volume: str = ""
    destination: str = ""
    read_only: bool = False
    propagation_mode: str = "private"
    selinux_label: str = field(default="", name="SELinuxLabel")


class CsiPlugin(Document, frozen=True):
    id: str = ""
    type: str = ""
    mount_dir: str = "/csi"
    stage_publish_base_dir: str = "/local/csi"
    health_timeout: int = 30 * SECOND


class Action(Document, frozen=True):
    name: str = ""
    command: str = ""
    args: list[str] = []


class CheckRestart(Document, frozen=True):
    limit: int = 0
    grace: int = SECOND
    ignore_warnings: bool = False


class Check(Document, frozen=True):
    name: str = ""
    type: str = ""
    command: str = ""
    args: list[str] = []
    path: str = ""
    protocol: str = ""
    port_label: str = ""
    expose: bool = False
    address_mode: str = ""
    interval: int = 0
    timeout: int = 0
    initial_status: str = ""
    notes: str = ""
    tls_server_name: str = field(default="", name="TLSServerName")
    tls_skip_verify: bool = field(default=False, name="TLSSkipVerify")
    method: str = ""
    header: dict[str, list[str]] = {}
    body: str = ""
    check_restart: CheckRestart | None = None
    grpc_service: str = field(default="", name="GRPCService")
    grpc_use_tls: bool = field(default=False, name="GRPCUseTLS")
    task_name: str = ""
    success_before_passing: int = 0
    failures_before_critical: int = 0
    failures_before_warning: int = 0
    on_update: str = ""


class SidecarService(Document, frozen=True):
    tags: list[str] = []
    port: str = ""
    proxy: Json | None = None
    disable_default_tcp_check: bool = field(default=False, name="DisableDefaultTCPCheck")
    meta: dict[str, str] = {}
