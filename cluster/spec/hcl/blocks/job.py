"""The job, its groups and tasks, and the policies that they carry."""

from cluster.spec.base import Json
from cluster.spec.hcl.blocks import placement, runtime
from cluster.spec.hcl.blocks.services import SERVICES
from cluster.spec.hcl.errors import Fault
from cluster.spec.hcl.limits import check_items
from cluster.spec.hcl.shapes import (
    DURATION,
    FLAG,
    FREE_FORM,
    INTEGER,
    TEXT,
    TEXT_ENTRIES,
    TEXT_ENTRIES_OR_MAP,
    TEXTS,
    Fields,
    Shape,
    by_label,
    mandatory,
    many,
    nullable,
    one,
)

_TEXT, _FLAG, _INTEGER = nullable(TEXT), nullable(FLAG), nullable(INTEGER)

_HEALTH: Fields = {
    "max_parallel": _INTEGER,
    "health_check": _TEXT,
    "min_healthy_time": DURATION,
    "healthy_deadline": DURATION,
}
_MIGRATE = Shape(_HEALTH)
_UPDATE = Shape(
    {
        **_HEALTH,
        "stagger": DURATION,
        "progress_deadline": DURATION,
        "canary": _INTEGER,
        "auto_revert": _FLAG,
        "auto_promote": _FLAG,
    }
)
_RESCHEDULE = Shape(
    {
        "attempts": _INTEGER,
        "interval": DURATION,
        "delay": DURATION,
        "delay_function": _TEXT,
        "max_delay": DURATION,
        "unlimited": _FLAG,
    }
)
_DISCONNECT = Shape({"lost_after": DURATION, "stop_on_client_after": DURATION, "replace": _FLAG, "reconcile": _TEXT})


def _name_scaled_resource(policy: Json) -> None:
    resource = policy.pop("Resource").lower()
    if resource not in ("cpu", "mem"):
        raise Fault('the label must be "cpu" or "mem"')
    _set_scaling_type(policy, f"vertical_{resource}")


def _set_scaling_type(policy: Json, only: str = "horizontal") -> None:
    if policy.get("Type", "") not in ("", only):
        raise Fault(f'the type must be "{only}" here')
    policy["Type"] = only


_SCALING: Fields = {"min": _INTEGER, "max": _INTEGER, "enabled": _FLAG, "type": TEXT, "policy": FREE_FORM}
_TASK_SCALING = Shape(_SCALING, label="Resource", finish=_name_scaled_resource)
_GROUP_SCALING = Shape({**_SCALING, "max": mandatory(INTEGER)}, finish=_set_scaling_type)


def _finish_task(task: Json) -> None:
    scaled = [policy["Type"] for policy in task.get("ScalingPolicies", [])]
    if len(set(scaled)) < len(scaled):
        raise Fault("there are two scaling blocks for one resource")
    for identity in task.pop("Identities", []):
        if identity.get("Name", "") not in ("", "default") or "Identity" in task:
            task.setdefault("Identities", []).append(identity)
        else:
            task["Identity"] = identity


_EVERY_LEVEL: Fields = {
    "constraint": placement.CONSTRAINTS,
    "affinity": placement.AFFINITIES,
    "meta": TEXT_ENTRIES_OR_MAP,
    "vault": one(runtime.VAULT),
    "secret": runtime.SECRETS,
}
_TASK = Shape(
    {
        **_EVERY_LEVEL,
        "driver": TEXT,
        "user": TEXT,
        "kind": TEXT,
        "leader": FLAG,
        "kill_timeout": DURATION,
        "kill_signal": TEXT,
        "shutdown_delay": DURATION,
        "config": FREE_FORM,
        "env": TEXT_ENTRIES_OR_MAP,
        "lifecycle": one(Shape({"hook": mandatory(TEXT), "sidecar": FLAG})),
        "service": SERVICES,
        "resources": one(placement.RESOURCES),
        "restart": runtime.RESTART,
        "logs": runtime.LOGS,
        "artifact": many(runtime.ARTIFACT, "Artifacts"),
        "consul": one(runtime.CONSUL),
        "template": many(runtime.TEMPLATE, "Templates"),
        "dispatch_payload": one(Shape({"file": TEXT})),
        "volume_mount": runtime.VOLUME_MOUNTS,
        "csi_plugin": one(runtime.CSI_PLUGIN, "CSIPluginConfig"),
        "scaling": many(_TASK_SCALING, "ScalingPolicies"),
        "identity": many(runtime.IDENTITY, "Identities"),
        "action": many(runtime.ACTION, "Actions"),
        "schedule": one(runtime.SCHEDULE),
    },
    label="Name",
    finish=_finish_task,
)


def _hand_down(parent: Json, tasks: list[Json]) -> None:
    """The JSON has `vault` and `secret` only on tasks."""
    vault, secrets = parent.pop("Vault", None), parent.pop("Secrets", [])
    check_items(len(tasks) * len(secrets))
    for task in tasks:
        if vault:
            task.setdefault("Vault", vault)
        if secrets:
            task["Secrets"] = [*task.get("Secrets", []), *secrets]


_GROUP = Shape(
    {
        **_EVERY_LEVEL,
        "count": _INTEGER,
        "shutdown_delay": DURATION,
        "max_run_duration": DURATION,
        "stop_after_client_disconnect": DURATION,
        "max_client_disconnect": DURATION,
        "prevent_reschedule_on_lost": _FLAG,
        "task": many(_TASK, "Tasks"),
        "spread": placement.SPREADS,
        "volume": by_label(placement.VOLUME, "Volumes"),
        "restart": runtime.RESTART,
        "disconnect": one(_DISCONNECT),
        "reschedule": one(_RESCHEDULE, "ReschedulePolicy"),
        "ephemeral_disk": one(placement.EPHEMERAL_DISK),
        "update": one(_UPDATE),
        "migrate": one(_MIGRATE),
        "network": placement.NETWORKS,
        "service": SERVICES,
        "scaling": one(_GROUP_SCALING),
        "consul": one(runtime.CONSUL),
    },
    label="Name",
    finish=lambda group: _hand_down(group, group.get("Tasks", [])),
)


def _name_spec_type(periodic: Json) -> None:
    if "Spec" in periodic or "Specs" in periodic:
        periodic["SpecType"] = "cron"


_PERIODIC = Shape(
    {
        "enabled": _FLAG,
        "cron": _TEXT.under("Spec"),
        "crons": TEXTS.under("Specs"),
        "prohibit_overlap": _FLAG,
        "time_zone": _TEXT,
    },
    finish=_name_spec_type,
)
_PARAMETERIZED = Shape({"payload": TEXT, "meta_required": TEXTS, "meta_optional": TEXTS})
_REGION = Shape({"count": _INTEGER, "datacenters": TEXTS, "node_pool": TEXT, "meta": TEXT_ENTRIES}, label="Name")
_MULTIREGION = Shape(
    {"strategy": one(Shape({"max_parallel": _INTEGER, "on_failure": _TEXT})), "region": many(_REGION, "Regions")}
)
_UI = Shape({"description": TEXT, "link": many(Shape({"label": TEXT, "url": TEXT.under("URL")}), "Links")})


def _finish_job(job: Json) -> None:
    label = job.pop("Label")
    job.setdefault("ID", label)
    job.setdefault("Name", label)
    lone = [{"Name": task["Name"], "Tasks": [task]} for task in job.pop("Tasks", [])]
    job["TaskGroups"] = lone + job.get("TaskGroups", [])
    _hand_down(job, [task for group in job["TaskGroups"] for task in group.get("Tasks", [])])


JOB = Shape(
    {
        **_EVERY_LEVEL,
        "id": _TEXT,
        "name": _TEXT,
        "region": _TEXT,
        "namespace": _TEXT,
        "type": _TEXT,
        "priority": _INTEGER,
        "all_at_once": _FLAG,
        "datacenters": TEXTS,
        "node_pool": _TEXT,
        "group": many(_GROUP, "TaskGroups"),
        "task": many(_TASK, "Tasks"),
        "spread": placement.SPREADS,
        "update": one(_UPDATE),
        "migrate": one(_MIGRATE),
        "reschedule": one(_RESCHEDULE),
        "multiregion": one(_MULTIREGION),
        "periodic": one(_PERIODIC),
        "parameterized": one(_PARAMETERIZED, "ParameterizedJob"),
        "ui": one(_UI),
    },
    label="Label",
    finish=_finish_job,
)
