"""What the API's page says of each operation, and a body to try it with.

The examples are about one job, node, namespace, pool and quota, all called `example`, and work in the order given here.
"""

from typing import NamedTuple

from cluster.spec.base import HOUR, Json


class Entry(NamedTuple):
    summary: str
    example: Json | None = None


NAME = "example"
NODE_ID = "e0000000-0000-4000-8000-000000000000"
ALLOCATION_ID = "ID-OF-AN-ALLOCATION"  # no example can know one

_TASK = {"Name": "server", "Driver": "docker", "Config": {"image": "nginx"}, "Resources": {"CPU": 100, "MemoryMB": 128}}
_GROUP = {"Name": "web", "Count": 2, "Update": {"MaxParallel": 0}, "Tasks": [_TASK]}  # a deployment would bar scaling
_JOB = {"Job": {"ID": NAME, "Type": "service", "TaskGroups": [_GROUP]}}
_JOB_FILE = """\
job "example" {
  group "web" {
    task "server" {
      driver = "docker"
      config { image = "nginx" }
    }
  }
}
"""
_NODE = {
    "ID": NODE_ID,
    "Name": NAME,
    "Datacenter": "dc1",
    "Attributes": {"kernel.name": "linux"},
    "Drivers": {"docker": {"Detected": True, "Healthy": True}},
    "CSINodePlugins": {NAME: {"Healthy": True, "NodeInfo": {"MaxVolumes": 16}}},
    "NodeResources": {"Cpu": {"CpuShares": 4000}, "Memory": {"MemoryMB": 8192}, "Disk": {"DiskMB": 100_000}},
}
_WRITABLE = {"RequestedCapabilities": [{"AccessMode": "single-node-writer", "AttachmentMode": "file-system"}]}
_DESCRIBED = {"Description": "Made from the API's page"}
_LIMITED = {"Limits": [{"Region": "global", "RegionLimit": {"CPU": 2000, "MemoryMB": 4096}}]}
_CONFIG = {"SchedulerAlgorithm": "binpack", "PreemptionConfig": {"SystemSchedulerEnabled": True}}


def _named(noun: str, lists: list[str], one: str, example: Json) -> dict[str, Entry]:
    return {
        **{f"GET {route}": Entry(f"List the {noun}s") for route in lists},
        **{f"PUT {route}": Entry(f"Add or replace a {noun}", {"Name": NAME, **example}) for route in lists},
        f"GET {one}": Entry(f"Read a {noun}"),
        f"PUT {one}": Entry(f"Add or replace this {noun}", example),
        f"DELETE {one}": Entry(f"Delete a {noun}"),
    }


GUIDE = {
    "GET nodes": Entry("List the nodes"),
    "PUT nodes": Entry("Add or replace nodes", {"Nodes": [_NODE]}),
    "GET node/{id}": Entry("Read a node"),
    "GET node/{id}/allocations": Entry("List a node's allocations"),
    "GET node/{id}/explain": Entry("Explain what holds up a node's drain, with remedies"),
    "PUT node/{id}/evaluate": Entry("Evaluate the jobs that a node bears on"),
    "PUT node/{id}/status": Entry("Mark a node ready, down or disconnected", {"Status": "ready"}),
    "PUT node/{id}/eligibility": Entry("Allow or forbid new work on a node", {"Eligibility": "eligible"}),
    "GET plugins": Entry("List the CSI plugins, with type=csi"),
    "GET plugin/csi/{id}": Entry("Read a CSI plugin"),
    "GET volumes": Entry("List the volumes, with type=csi or type=host"),
    "PUT volume/csi/{id}": Entry("Register CSI volumes", {"Volumes": [{"ID": NAME, "PluginID": NAME, **_WRITABLE}]}),
    "GET volume/csi/{id}": Entry("Read a CSI volume, with its claims"),
    "DELETE volume/csi/{id}": Entry("Deregister a CSI volume"),
    "PUT volume/host/register": Entry(
        "Register a dynamic host volume", {"Volume": {"Name": NAME, "NodeID": NODE_ID, **_WRITABLE}}
    ),
    "GET volume/host/{id}": Entry("Read a dynamic host volume"),
    "DELETE volume/host/{id}": Entry("Delete a dynamic host volume"),
    "GET jobs": Entry("List the jobs"),
    "PUT jobs/parse": Entry("Turn a job file into JSON", {"JobHCL": _JOB_FILE, "Canonicalize": True}),
    "PUT validate/job": Entry("Check a job for mistakes", _JOB),
    "PUT explain": Entry("Explain a job that has not been submitted", _JOB),
    "PUT explain/jobs": Entry("Explain jobs that would be submitted together", {"Jobs": [_JOB["Job"]]}),
    "PUT what-if": Entry("Preview a change to jobs, nodes, quotas or settings", _JOB),
    "PUT job/{id}/plan": Entry("Plan a job without running it", _JOB | {"Diff": True}),
    "PUT jobs": Entry("Register a job", _JOB),
    "PUT job/{id}": Entry("Register or update this job", _JOB),
    "GET job/{id}": Entry("Read a job"),
    "GET job/{id}/summary": Entry("Count a job's allocations by status"),
    "GET job/{id}/placement": Entry("Tell whether a job is placed, and if not, why"),
    "GET job/{id}/explain": Entry("Explain a job node by node, with remedies"),
    "GET job/{id}/headroom": Entry("Tell how many more of each group would fit"),
    "GET job/{id}/allocations": Entry("List a job's allocations"),
    "GET job/{id}/evaluations": Entry("List a job's evaluations"),
    "GET job/{id}/deployments": Entry("List a job's deployments"),
    "GET job/{id}/deployment": Entry("Read a job's latest deployment"),
    "GET job/{id}/versions": Entry("List a job's versions"),
    "GET job/{id}/submission": Entry("Read the file that a version came from"),
    "GET job/{id}/scale": Entry("Read the counts of a job's groups"),
    "PUT job/{id}/evaluate": Entry("Evaluate a job again", {"EvalOptions": {"ForceReschedule": True}}),
    "PUT job/{id}/scale": Entry("Change a group's count", {"Target": {"Group": "web"}, "Count": 3}),
    "PUT job/{id}/stable": Entry("Mark a version stable, or not", {"JobVersion": 0, "Stable": True}),
    "PUT job/{id}/revert": Entry("Go back to an earlier version", {"JobVersion": 0}),
    "PUT job/{id}/dispatch": Entry("Launch a child of a parameterized job", {"IdPrefixTemplate": NAME, "Meta": {}}),
    "PUT job/{id}/periodic/force": Entry("Launch a periodic job now"),
    "GET timeline": Entry("List what happened to the cluster, a job or a node, newest first"),
    "GET episodes": Entry("List the spells of being stuck, with what led up to each and what ended it"),
    "GET waiting": Entry("Count the allocations that waited, over time"),
    "GET time-waited": Entry("Sum the time that jobs waited, by cause and namespace"),
    "GET stuck": Entry("List all that is stuck, by cause and with remedies, the root cause first"),
    "PUT studies": Entry("Start a study of capacity", {"Kind": "survival", "By": "${node.datacenter}"}),
    "GET studies": Entry("List the studies, the newest first"),
    "GET study/{id}": Entry("Read a study's progress, and in the end its result"),
    "DELETE study/{id}": Entry("Cancel a study, or with purge delete it"),
    "PUT alert-rule/{name}": Entry(
        "Add or replace an alert rule", {"URL": "https://alerts.invalid/hook", "After": HOUR}
    ),
    "GET alert-rules": Entry("List the alert rules, without their URLs"),
    "GET alert-rule/{name}": Entry("Read an alert rule, without its URL"),
    "PUT alert-rule/{name}/test": Entry("Send a test to an alert rule's receiver"),
    "GET alert-rule/{name}/deliveries": Entry("List an alert rule's latest messages, and whether they arrived"),
    "DELETE alert-rule/{name}": Entry("Delete an alert rule"),
    "GET evaluations": Entry("List the evaluations"),
    "GET evaluation/{id}": Entry("Read an evaluation"),
    "GET evaluation/{id}/allocations": Entry("List the allocations that an evaluation made"),
    "GET evaluation/{id}/explain": Entry("Explain what an evaluation found at the time"),
    "GET allocations": Entry("List the allocations"),
    "GET allocation/{id}": Entry("Read an allocation"),
    "GET allocation/{id}/explain": Entry("Explain why an allocation is on its node"),
    "PUT allocations/status": Entry(
        "Report on allocations and their tasks, as a node would",
        {"Allocs": [{"ID": ALLOCATION_ID, "ClientStatus": "running"}]},
    ),
    "PUT allocation/{id}/stop": Entry("Stop an allocation, and have it replaced"),
    "GET deployments": Entry("List the deployments"),
    "GET deployment/{id}": Entry("Read a deployment"),
    "GET deployment/allocations/{id}": Entry("List a deployment's allocations"),
    "PUT deployment/allocation-health/{id}": Entry(
        "Mark allocations healthy or unhealthy", {"HealthyAllocationIDs": [ALLOCATION_ID]}
    ),
    "PUT deployment/promote/{id}": Entry("Promote a deployment's canaries", {"All": True}),
    "PUT deployment/pause/{id}": Entry("Pause or resume a deployment", {"Pause": True}),
    "PUT deployment/fail/{id}": Entry("Fail a deployment"),
    "DELETE job/{id}": Entry("Stop or purge a job"),
    "PUT node/{id}/drain": Entry(
        "Start a drain, or cancel it with a null DrainSpec", {"DrainSpec": {"Deadline": HOUR}}
    ),
    "PUT node/{id}/purge": Entry("Remove a node"),
    **_named("namespace", ["namespaces", "namespace"], "namespace/{name}", _DESCRIBED),
    **_named("node pool", ["node/pools"], "node/pool/{name}", _DESCRIBED),
    **_named("quota", ["quotas", "quota"], "quota/{name}", _LIMITED),
    "GET node/pool/{name}/jobs": Entry("List a pool's jobs"),
    "GET node/pool/{name}/nodes": Entry("List a pool's nodes"),
    "GET namespace-usages": Entry("List what each namespace uses, with or without a quota"),
    "GET quota-usages": Entry("List what is used of each quota"),
    "GET quota/usage/{name}": Entry("Read what is used of a quota"),
    "GET operator/scheduler/configuration": Entry("Read the scheduler's settings"),
    "PUT operator/scheduler/configuration": Entry("Replace all of the scheduler's settings", _CONFIG),
    "GET agent/health": Entry("Tell whether the server is well"),
    "GET metrics": Entry("Read the metrics"),
    "GET mirror": Entry("Tell how fresh a mirror is, and how often it agrees with Nomad"),
    "GET regions": Entry("List the regions"),
    "GET event/stream": Entry("Follow what changes"),
    "GET status/leader": Entry("Give this server's address"),
    "PUT system/gc": Entry("Delete all that has ended"),
    "GET openapi.json": Entry("Read this document"),
}
