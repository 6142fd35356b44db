"""Submitted jobs, and changes to them, that the unit tests and the comparison with Nomad share."""

import copy
from typing import Any

from tests.support.builders import SECOND, Json, constraint, group, job

GROUP = "TaskGroups.0"
TASK = f"{GROUP}.Tasks.0"
BRIDGE = [{"Mode": "bridge"}]
ANYWHERE = constraint("${attr.kernel.name}", "=", "linux")
SIDECAR = {"Name": "web", "PortLabel": "80", "Connect": {"SidecarService": {}}}
CHECK = {"Type": "tcp", "Interval": 5 * SECOND, "Timeout": SECOND}
TEMPLATE = {"EmbeddedTmpl": "a", "DestPath": "local/a"}


def changed(base: Json, changes: dict[str, Any]) -> Json:
    """A copy with a value set at each dotted path."""
    result = copy.deepcopy(base)
    for path, value in changes.items():
        *steps, last = path.split(".")
        place: Any = result
        for step in steps:
            place = place[int(step) if step.isdigit() else step]
        place[last] = copy.deepcopy(value)
    return result


def web(changes: dict[str, Any] | None = None) -> Json:
    return changed(job("web", group()), changes or {})


ACCEPTED = {
    **{kind: web({"Type": kind}) for kind in ("service", "batch", "system", "sysbatch")},
    "minimal": {"ID": "web", "TaskGroups": [{"Name": "app", "Tasks": [{"Name": "main", "Driver": "docker"}]}]},
    "blanks": web({"Priority": 0, "Region": "", "Namespace": "", "NodePool": "", "Datacenters": []}),
    "server fields": web({"ParentID": "a", "Status": "dead", "Version": 4, "Stable": True, "Dispatched": True}),
    "merged update": web({"Update": {"MaxParallel": 3, "Canary": 1}, f"{GROUP}.Update": {"Canary": 0}}),
    "no deployment": web({"Update": {"MaxParallel": 0}}),
    "merged policies": web(
        {
            "Migrate": {"MaxParallel": 4},
            "Reschedule": {"Delay": 10 * SECOND},
            f"{GROUP}.ReschedulePolicy": {"DelayFunction": "constant"},
            f"{GROUP}.RestartPolicy": {"Attempts": 5},
            f"{TASK}.RestartPolicy": {"Mode": "delay"},
        }
    ),
    "cores and devices": web({f"{TASK}.Resources": {"Cores": 2, "Devices": [{"Name": "gpu"}], "MemoryMaxMB": -1}}),
    "sysbatch with a count": web({"Type": "sysbatch", f"{GROUP}.Count": 2, "Affinities": [ANYWHERE]}),
    "periodic": web({"Type": "batch", "Periodic": {"Specs": ["@daily"], "TimeZone": "Asia/Tokyo"}}),
    "parameterized": web({"Type": "batch", "ParameterizedJob": {"Payload": "", "MetaRequired": ["a"]}}),
    "unnamed services": web({f"{GROUP}.Services": [{}], f"{TASK}.Services": [{}, {"Name": "${TASK}-${NOMAD_DC}"}]}),
    "nomad service": web({f"{GROUP}.Services": [{"Provider": "nomad", "PortLabel": "80", "Checks": [CHECK]}]}),
    "own consul constraint": web(
        {f"{GROUP}.Services": [{}], f"{GROUP}.Constraints": [constraint("${attr.consul.version}", "semver", "> 1")]}
    ),
    "sidecar": web({f"{GROUP}.Networks": BRIDGE, f"{GROUP}.Services": [SIDECAR], f"{TASK}.Driver": "podman"}),
    "changed sidecar": web(
        {
            f"{GROUP}.Networks": BRIDGE,
            f"{GROUP}.Services": [SIDECAR],
            f"{GROUP}.Services.0.Connect.SidecarTask": {"Name": "envoy", "Resources": {"CPU": 50}},
        }
    ),
    "every implied constraint": web(
        {
            f"{GROUP}.Networks": BRIDGE,
            f"{GROUP}.Consul": {"Partition": "west"},
            f"{GROUP}.Services": [SIDECAR],
            f"{GROUP}.Services.0.Connect.SidecarService": {"Proxy": {"TransparentProxy": {"NoDNS": True}}},
            f"{TASK}.KillSignal": "SIGINT",
            f"{TASK}.Templates": [{**TEMPLATE, "ChangeMode": "signal"}],
            f"{TASK}.Secrets": [{"Name": "a", "Provider": "nomad", "Path": "a"}],
            f"{TASK}.Identities": [{"Name": "other", "Audience": ["a"]}, {"Name": "default", "Env": True}],
        }
    ),
    "files": web(
        {
            f"{GROUP}.Volumes": {"data": {"Type": "host", "Source": "data"}},
            f"{TASK}.VolumeMounts": [{"Volume": "data", "Destination": "/data"}],
            f"{TASK}.Artifacts": [{"GetterSource": "a/b.zip", "GetterMode": "file"}, {"GetterSource": "c"}],
        }
    ),
}


def _constrained(left: str, operand: str, right: str = "") -> Json:
    return web({"Constraints": [constraint(left, operand, right)]})


def _ports(**ports: Any) -> Json:
    return web({f"{GROUP}.Networks": [ports]})


# By a phrase of Nomad's refusal.
REFUSED = {
    "Job ID contains a space": web({"ID": "my web"}),
    "Invalid job type": web({"Type": "daemon"}),
    "priority must be between [1, 100]": web({"Priority": 101}),
    "Missing job task groups": web({"TaskGroups": []}),
    "redefines 'app' from group 1": job("web", group(), group()),
    "Missing tasks for task group": web({f"{GROUP}.Tasks": []}),
    "count can't be negative": web({f"{GROUP}.Count": -1}),
    "job_max_count: 50001 > 50000": web({f"{GROUP}.Count": 50_001}),
    "Count cannot exceed 1": web({"Type": "system", f"{GROUP}.Count": 2}),
    "System jobs may not have an affinity": web({"Type": "system", "Affinities": [ANYWHERE]}),
    "should not have a reschedule policy": web({"Type": "system", "Reschedule": {}}),
    "does not allow update block": web({"Type": "batch", "Update": {}}),
    "Periodic can only be used with": web({"Periodic": {"Spec": "@daily"}}),
    "syntax error in minute field": web({"Type": "batch", "Periodic": {"Spec": "60 * * * *"}}),
    "Invalid time zone": web({"Type": "batch", "Periodic": {"Spec": "@daily", "TimeZone": "../Mars"}}),
    "can't be submitted with a payload": web({"Payload": "aGk="}),
    "Unknown constraint type": _constrained("${meta.a}", "like", "b"),
    'unsupported attribute "${node.zone}"': _constrained("${node.zone}", "=", "b"),
    "requires an RTarget": _constrained("${meta.a}", "="),
    "Regular expression failed to compile": _constrained("${meta.a}", "regexp", "(?=a)"),
    "Semver constraint is invalid": _constrained("${meta.a}", "semver", "~> 1.0"),
    "allowed count of 1 or greater": _constrained("${meta.a}", "distinct_property", "0"),
    "disallowed Operand at task level": web({f"{TASK}.Constraints": [constraint("", "distinct_hosts")]}),
    "Affinity weight cannot be zero": web({"Affinities": [{**ANYWHERE, "Weight": 0}]}),
    "must not be greater than 100%": web({"Spreads": [{"Attribute": "a", "SpreadTarget": [{"Percent": 101}]}]}),
    "minimum MemoryMB value is 10": web({f"{TASK}.Resources.MemoryMB": 5}),
    "'cpu' or 'cores' resource, not both": web({f"{TASK}.Resources.Cores": 1}),
    "should be larger than MemoryMB": web({f"{TASK}.Resources.MemoryMaxMB": 20}),
    "log storage (100 MB) must be less": web({f"{GROUP}.EphemeralDisk.SizeMB": 100}),
    "ProgressDeadline (10m0s)": web({f"{TASK}.KillTimeout": 700 * SECOND}),
    "Auto Promote requires a Canary": web({"Update": {"AutoPromote": True}}),
    "Delay cannot be less than 5s (got 1s)": web({"Reschedule": {"Delay": SECOND}}),
    "at least 30s to accommodate 6": web({"Type": "batch", "Reschedule": {"Attempts": 6, "Interval": 20 * SECOND}}),
    "maximum count must be specified": web({f"{GROUP}.Scaling": {}}),
    "Port label a already in use": _ports(DynamicPorts=[{"Label": "a"}, {"Label": "a"}]),
    "Static port 80 already reserved": _ports(ReservedPorts=[{"Label": label, "Value": 80} for label in "ab"]),
    "cannot be greater than 65535": _ports(ReservedPorts=[{"Label": "a", "Value": 65536}]),
    "must be valid per RFC 1123": web({f"{GROUP}.Services": [{"Name": "a_b"}]}),
    'port label "http" referenced by services': web({f"{TASK}.Services": [{"PortLabel": "http"}]}),
    "exactly one network for Consul Connect": web({f"{GROUP}.Services": [SIDECAR]}),
    "must have an access mode": web({f"{GROUP}.Volumes": {"v": {"Type": "csi", "Source": "v"}}}),
}

RUNNING = web(
    {
        f"{GROUP}.Networks": [{"DynamicPorts": [{"Label": "http"}]}],
        f"{GROUP}.Update": {"MaxParallel": 0},
        f"{TASK}.Meta": {"team": "a"},
    }
)
# Changes to RUNNING.
DESTRUCTIVE = [
    {"Meta": {"a": "b"}},
    {f"{GROUP}.EphemeralDisk.Sticky": True},
    {f"{GROUP}.Networks.0.DynamicPorts.0.To": 80},
    {f"{GROUP}.Networks.0.DNS": {"Servers": ["127.0.0.1"]}},
    {f"{GROUP}.RestartPolicy": {"RenderTemplates": True}},
    {f"{TASK}.Name": "other"},
    {f"{TASK}.Config.image": "app:2"},
    {f"{TASK}.Env": {"a": "b"}},
    {f"{TASK}.User": "nobody"},
    {f"{TASK}.Templates": [TEMPLATE]},
    {f"{TASK}.Identity": {"Env": True}},
    {f"{TASK}.LogConfig": {"Disabled": True}},
    {f"{TASK}.Resources.MemoryMaxMB": 900},
]
IN_PLACE = [
    {"Priority": 60},
    {"Meta": {"team": "hidden by the task's"}},
    {"Constraints": [ANYWHERE]},
    {"Affinities": [ANYWHERE]},
    {f"{GROUP}.RestartPolicy": {"Attempts": 1}},
    {f"{GROUP}.Services": [{"Provider": "nomad"}]},
    {f"{TASK}.KillTimeout": SECOND},
    {f"{TASK}.LogConfig": {"MaxFiles": 3}},
    {f"{TASK}.Lifecycle": {"Hook": "prestart"}},
]
