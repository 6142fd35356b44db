"""Services, their checks, and Consul's service mesh."""

from cluster.spec.hcl.blocks.placement import RESOURCES
from cluster.spec.hcl.blocks.runtime import IDENTITY, LOGS, VOLUME_MOUNTS
from cluster.spec.hcl.shapes import (
    DURATION,
    FLAG,
    FREE_FORM,
    INTEGER,
    LIST_ENTRIES,
    TEXT,
    TEXT_ENTRIES,
    TEXTS,
    Setting,
    Shape,
    by_label,
    integer,
    many,
    nullable,
    one,
)
from cluster.spec.hcl.values import to_integer, to_sequence

_PORT_NUMBERS = Setting(lambda ports: [to_integer(port, 0, 65535) for port in to_sequence(ports)], nullable=True)
_CHECK_RESTART = one(Shape({"limit": INTEGER, "grace": DURATION, "ignore_warnings": FLAG}))
_CHECK = Shape(
    {
        "name": TEXT,
        "type": TEXT,
        "command": TEXT,
        "args": TEXTS,
        "path": TEXT,
        "protocol": TEXT,
        "port": TEXT.under("PortLabel"),
        "expose": FLAG,
        "address_mode": TEXT,
        "advertise": TEXT,
        "interval": DURATION,
        "timeout": DURATION,
        "initial_status": TEXT,
        "notes": TEXT,
        "tls_server_name": TEXT.under("TLSServerName"),
        "tls_skip_verify": FLAG.under("TLSSkipVerify"),
        "header": LIST_ENTRIES,
        "method": TEXT,
        "body": TEXT,
        "check_restart": _CHECK_RESTART,
        "grpc_service": TEXT.under("GRPCService"),
        "grpc_use_tls": FLAG.under("GRPCUseTLS"),
        "task": TEXT.under("TaskName"),
        "success_before_passing": INTEGER,
        "failures_before_critical": INTEGER,
        "failures_before_warning": INTEGER,
        "on_update": TEXT,
    }
)

_UPSTREAM = Shape(
    {
        "destination_name": TEXT,
        "destination_namespace": TEXT,
        "destination_peer": TEXT,
        "destination_partition": TEXT,
        "destination_type": TEXT,
        "local_bind_port": INTEGER,
        "local_bind_address": TEXT,
        "local_bind_socket_path": TEXT,
        "local_bind_socket_mode": TEXT,
        "datacenter": TEXT,
        "mesh_gateway": one(Shape({"mode": TEXT})),
        "config": FREE_FORM,
    }
)
_EXPOSED_PATH = Shape({"path": TEXT, "protocol": TEXT, "local_path_port": INTEGER, "listener_port": TEXT})
_TRANSPARENT_PROXY = Shape(
    {
        "uid": TEXT.under("UID"),
        "outbound_port": integer(0, 65535),
        "exclude_inbound_ports": TEXTS,
        "exclude_outbound_ports": _PORT_NUMBERS,
        "exclude_outbound_cidrs": TEXTS.under("ExcludeOutboundCIDRs"),
        "exclude_uids": TEXTS.under("ExcludeUIDs"),
        "no_dns": FLAG,
    }
)
_PROXY = Shape(
    {
        "local_service_address": TEXT,
        "local_service_port": INTEGER,
        "expose": one(Shape({"path": many(_EXPOSED_PATH, "Paths")})),
        "upstreams": many(_UPSTREAM, "Upstreams"),
        "transparent_proxy": one(_TRANSPARENT_PROXY),
        "config": FREE_FORM,
    }
)
_SIDECAR_SERVICE = Shape(
    {
        "tags": TEXTS,
        "port": TEXT,
        "proxy": one(_PROXY),
        "disable_default_tcp_check": FLAG.under("DisableDefaultTCPCheck"),
        "meta": TEXT_ENTRIES,
    }
)
_SIDECAR_TASK = Shape(
    {
        "name": TEXT,
        "driver": TEXT,
        "user": TEXT,
        "config": FREE_FORM,
        "env": TEXT_ENTRIES,
        "resources": one(RESOURCES),
        "meta": TEXT_ENTRIES,
        "kill_timeout": DURATION,
        "logs": LOGS,
        "shutdown_delay": DURATION,
        "kill_signal": TEXT,
        "volume_mount": VOLUME_MOUNTS,
        "identity": many(IDENTITY, "Identities"),
    }
)

_GATEWAY_PROXY = Shape(
    {
        "connect_timeout": DURATION,
        "envoy_gateway_bind_tagged_addresses": FLAG,
        "envoy_gateway_bind_addresses": by_label(
            Shape({"address": TEXT, "port": INTEGER}, label="Name"), "EnvoyGatewayBindAddresses"
        ),
        "envoy_gateway_no_default_bind": FLAG,
        "envoy_dns_discovery_type": TEXT,
        "config": FREE_FORM,
    }
)
_TLS = one(
    Shape(
        {
            "enabled": FLAG,
            "tls_min_version": TEXT.under("TLSMinVersion"),
            "tls_max_version": TEXT.under("TLSMaxVersion"),
            "cipher_suites": TEXTS,
            "sds": one(Shape({"cluster_name": TEXT, "cert_resource": TEXT}), "SDS"),
        }
    ),
    "TLS",
)
_HEADER_CHANGES = one(Shape({"add": TEXT_ENTRIES, "set": TEXT_ENTRIES, "remove": TEXTS}))
_LIMIT = nullable(integer(0, 2**32 - 1))
_INGRESS_SERVICE = Shape(
    {
        "name": TEXT,
        "hosts": TEXTS,
        "tls": _TLS,
        "request_headers": _HEADER_CHANGES,
        "response_headers": _HEADER_CHANGES,
        "max_connections": _LIMIT,
        "max_pending_requests": _LIMIT,
        "max_concurrent_requests": _LIMIT,
    }
)
_LISTENER = Shape({"port": INTEGER, "protocol": TEXT, "service": many(_INGRESS_SERVICE, "Services")})
_LINKED_SERVICE = Shape(
    {"name": TEXT, "ca_file": TEXT.under("CAFile"), "cert_file": TEXT, "key_file": TEXT, "sni": TEXT.under("SNI")}
)
_GATEWAY = Shape(
    {
        "proxy": one(_GATEWAY_PROXY),
        "ingress": one(Shape({"tls": _TLS, "listener": many(_LISTENER, "Listeners")})),
        "terminating": one(Shape({"service": many(_LINKED_SERVICE, "Services")})),
        "mesh": one(Shape({})),
    }
)

_CONNECT = Shape(
    {
        "native": FLAG,
        "gateway": one(_GATEWAY),
        "sidecar_service": one(_SIDECAR_SERVICE),
        "sidecar_task": one(_SIDECAR_TASK),
    }
)
SERVICES = many(
    Shape(
        {
            "name": TEXT,
            "tags": TEXTS,
            "canary_tags": TEXTS,
            "enable_tag_override": FLAG,
            "port": TEXT.under("PortLabel"),
            "address_mode": TEXT,
            "address": TEXT,
            "check": many(_CHECK, "Checks"),
            "check_restart": _CHECK_RESTART,
            "connect": one(_CONNECT),
            "meta": TEXT_ENTRIES,
            "canary_meta": TEXT_ENTRIES,
            "tagged_addresses": TEXT_ENTRIES,
            "task": TEXT.under("TaskName"),
            "on_update": TEXT,
            "identity": one(IDENTITY),
            "weights": one(Shape({"passing": INTEGER, "warning": INTEGER})),
            "provider": TEXT,
            "cluster": TEXT,
            "kind": TEXT,
        }
    ),
    "Services",
)
