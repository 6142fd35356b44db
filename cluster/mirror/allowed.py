"""The fields of Nomad's documents that may be stored. All others are dropped, since any of them may hold a secret."""

import json
from collections.abc import Callable
from functools import cache
from itertools import zip_longest
from typing import Any, TypeVar

import msgspec
from django.conf import settings
from django.utils.crypto import salted_hmac
from msgspec.structs import replace

from cluster.spec import allocation, blocks, job, node, quota, scopes, tasks
from cluster.spec.admission.defaults import DEFAULT_IDENTITY
from cluster.spec.base import SECOND, Json
from cluster.spec.job_updates import comparable, fixed_in_group, spec_of
from cluster.spec.reading import folded
from cluster.spec.withheld import DIGEST, is_stripped
from cluster.spec.writes.namespaces import Capabilities, PoolRules, rules_in

T = TypeVar("T")

WITHHELD = "withheld"

_USERS_OWN = ("Config", "Policy", "Meta", "Env")  # where an empty value is a value
_SET_BY_NOMAD = dict.fromkeys(("Scaling", "ScalingPolicies"), ("ID", "Target", "CreateIndex", "ModifyIndex"))
_INDEXES = "create_index modify_index"
# A type that is not named here holds only names, numbers and rules of placement, and is kept whole.
# Of services, Vault, secrets and identities, just enough stays to tell which constraints they implied.
_KEPT: dict[type, str] = {
    job.Job: f"""id name namespace region type priority all_at_once datacenters node_pool constraints affinities spreads
        task_groups update periodic parameterized_job multiregion stop parent_id dispatched status stable version
        submit_time job_modify_index {_INDEXES}""",
    job.TaskGroup: """name count tasks constraints affinities spreads networks volumes ephemeral_disk update migrate
        reschedule_policy restart_policy services consul disconnect max_run_duration""",
    job.Task: """name driver kind constraints affinities resources lifecycle leader kill_timeout kill_signal services
        restart_policy log_config templates vault consul secrets identity identities schedule""",
    job.Resources: "cpu cores memory_mb memory_max_mb disk_mb secrets_mb networks devices numa",
    job.Network: "mode device cidr ip m_bits reserved_ports dynamic_ports",
    job.VolumeRequest: "name type source read_only sticky per_alloc access_mode attachment_mode",
    job.Service: "name provider cluster namespace task_name port_label address_mode checks connect identity",
    job.Connect: "native sidecar_service gateway",
    blocks.SidecarService: "port proxy",
    blocks.Vault: "cluster change_mode change_signal",
    blocks.Secret: "name provider",
    blocks.Identity: "name audience",
    node.Node: f"""id name datacenter node_class node_pool status status_description status_updated_at
        scheduling_eligibility drain drain_strategy http_addr attributes meta drivers host_volumes node_resources
        reserved_resources node_max_allocs csi_node_plugins csi_controller_plugins {_INDEXES}""",
    allocation.Allocation: f"""id name namespace job_id job_type job_version job_priority task_group eval_id node_id
        node_name allocated_resources metrics desired_status desired_description desired_transition client_status
        task_states deployment_id deployment_status previous_allocation next_allocation
        followup_eval_id reschedule_tracker preempted_allocations preempted_by_allocation mounts finish_time create_time
        modify_time alloc_states {_INDEXES}""",
    scopes.Namespace: f"name description quota capabilities node_pool_configuration {_INDEXES}",
    scopes.NodePool: f"name description scheduler_configuration {_INDEXES}",
    quota.Amounts: "cpu cores memory_mb memory_max_mb devices",
}


def _naming(*keys: str) -> Callable[[Json], Json]:
    """For a block of which only the presence of some parts matters."""
    return lambda block: {key: {} for key in keys if key.lower() in folded(block)}


def _region_names(multiregion: Any) -> Json:
    return {"Regions": [{"Name": folded(region).get("name")} for region in folded(multiregion).get("regions", [])]}


def _signals_only(templates: list[blocks.Template]) -> list[blocks.Template]:
    """A node must support each signal that a template sends."""
    signals = sorted({template.change_signal for template in templates if template.change_mode == "signal"})
    return [
        blocks.Template(WITHHELD, f"{WITHHELD}/{signal}", change_mode="signal", change_signal=signal)
        for signal in signals
    ]


def _any_check(checks: list[blocks.Check]) -> list[blocks.Check]:
    """Having a check at all can imply a constraint."""
    owner = {"task_name": checks[0].task_name, "on_update": checks[0].on_update}
    return [replace(blocks.Check(WITHHELD, "tcp", port_label=WITHHELD, interval=SECOND, timeout=SECOND), **owner)]


def _task_states(states: tasks.TaskStates) -> tasks.TaskStates:
    """They are classified while their messages are still there."""
    stored = tasks.as_stored(states, 0)
    if settings.KEEP_TASK_MESSAGES:
        return stored
    return {
        name: replace(task, events=[event.without_text() for event in task.events]) for name, task in stored.items()
    }


_REDUCED: dict[tuple[type, str], Callable[[Any], Any]] = {
    (allocation.Allocation, "task_states"): _task_states,
    (scopes.Namespace, "capabilities"): lambda block: msgspec.to_builtins(rules_in(block, Capabilities)),
    (scopes.Namespace, "node_pool_configuration"): lambda block: msgspec.to_builtins(rules_in(block, PoolRules)),
    (job.Job, "multiregion"): _region_names,
    (job.Task, "templates"): _signals_only,
    (job.Task, "schedule"): _naming("Cron"),
    (job.Resources, "numa"): lambda numa: {"Affinity": folded(numa).get("affinity", "")},
    (job.Service, "checks"): _any_check,
    (job.Connect, "gateway"): _naming("Ingress", "Terminating", "Mesh"),
    (blocks.SidecarService, "proxy"): _naming("TransparentProxy"),
}


def allowed(documents: T) -> T:
    """A document, or a list of them, as it may be stored. Doing this twice changes nothing more."""
    return _kept(documents)  # type: ignore[no-any-return]


@cache
def is_kept(kind: type, attribute: str) -> bool:
    """Whether a mirror has it, if only in part. What a subclass adds is derived from what is kept."""
    stored: Any = next((base for base in kind.__mro__ if base in _KEPT), None)
    return stored is None or attribute not in stored.__struct_fields__ or attribute in _KEPT[stored].split()


def _kept(value: Any) -> Any:
    kind: Any = type(value)
    if kind is str or kind is int:
        return value
    if kind is list or kind is tuple:
        return kind(map(_kept, value))
    if kind is dict:
        return {key: _kept(item) for key, item in value.items()}
    if not isinstance(value, msgspec.Struct):
        return value
    if isinstance(value, job.Job):
        value = _spelled_alike(value)
    kept = kind(**{name: (part := getattr(value, name)) and keep(part) for name, keep in _fields(kind)})
    return _with_digests(kept, value) if isinstance(value, job.Job) else kept


@cache
def _fields(kind: type[msgspec.Struct]) -> list[tuple[str, Callable[[Any], Any]]]:
    names = _KEPT[kind].split() if kind in _KEPT else kind.__struct_fields__
    return [(name, _REDUCED.get((kind, name), _kept)) for name in names]


def _spelled_alike(whole: job.Job) -> job.Job:
    """Defaults that only some versions of Nomad write out, which would show as changes against a job's own file."""

    def task_of(task: job.Task) -> job.Task:
        identity = task.identity or DEFAULT_IDENTITY
        named = replace(identity, name=DEFAULT_IDENTITY.name, audience=DEFAULT_IDENTITY.audience)
        policies = [{"Max": -1, "Enabled": True} | policy for policy in task.scaling_policies or []]
        return replace(task, identity=identity if identity.name else named, scaling_policies=policies)

    def group_of(group: job.TaskGroup) -> job.TaskGroup:
        consul = None if group.consul == blocks.Consul() else group.consul
        return replace(group, consul=consul, tasks=[task_of(task) for task in group.tasks])

    return replace(whole, task_groups=[group_of(group) for group in whole.task_groups])


def _with_digests(kept: job.Job, whole: job.Job) -> job.Job:
    digests = (group.meta.get(DIGEST) or _digest(whole, group) for group in whole.task_groups)
    groups = [replace(group, meta={DIGEST: digest}) for group, digest in zip(kept.task_groups, digests, strict=True)]
    if is_stripped(whole):
        return replace(kept, task_groups=groups, meta={DIGEST: whole.meta[DIGEST]} if DIGEST in whole.meta else {})
    dropped = _dropped(*(msgspec.to_builtins(spec_of(version)) for version in (whole, kept)))
    return replace(kept, task_groups=groups, meta={DIGEST: _keyed(dropped)})


def _dropped(whole: Any, kept: Any, name: str = "") -> Any:
    """What only the whole document says. Blanks don't count, since each version of Nomad writes out other ones."""
    if name in _USERS_OWN or not isinstance(whole, dict | list | tuple):
        return None if whole == kept else whole
    if isinstance(whole, dict):
        others, skipped = kept if isinstance(kept, dict) else {}, _SET_BY_NOMAD.get(name, ())
        parts = {key: _dropped(part, others.get(key), key) for key, part in whole.items() if key not in skipped}
    else:
        pairs = zip_longest(whole, (kept or [])[: len(whole)])
        by_name = name in ("TaskGroups", "Tasks")
        parts = {
            item["Name"] if by_name else str(at): _dropped(item, other, name) for at, (item, other) in enumerate(pairs)
        }
    return {key: part for key, part in parts.items() if part}


def _digest(whole: job.Job, group: job.TaskGroup) -> str:
    """Changes whenever what was dropped changes in a way that replaces allocations, as a new image does.

    It leaves out what remedies edit.
    """
    unedited = replace(
        group,
        tasks=[replace(task, driver="", resources=job.Resources()) for task in group.tasks],
        networks=[replace(network, reserved_ports=[], dynamic_ports=[]) for network in group.networks],
        volumes={name: replace(request, source="", read_only=False) for name, request in group.volumes.items()},
        ephemeral_disk=job.EphemeralDisk(),
    )
    return _keyed(comparable(fixed_in_group(whole, unedited)))


def _keyed(value: Any) -> str:
    """With the secret key, so that a reader can't test guesses at a password against it."""
    # Nomad gives the 8080 in a task's config back as 8080.0.
    text = json.dumps(json.loads(msgspec.json.encode(value), parse_int=float), sort_keys=True)
    return salted_hmac(DIGEST, text, algorithm="sha256").hexdigest()[:24]
