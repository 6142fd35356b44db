"""Two teams on one cluster. All that is the other team's has MARK in its name, and is in the way of the shop's jobs."""

from django.contrib.auth.models import User
from django.test import Client

from cluster import operations
from cluster.operations import actor
from cluster.spec.admission import admit
from cluster.spec.volume import ONE_WRITER
from dashboard.access.tokens import issue
from dashboard.models import Token
from tests.support.builders import NO_DEPLOYMENT, group, job, node, node_id, on_node
from tests.support.stalling import drain
from tests.support.storage import csi_node, mount, plugin, register, volume

MARK = "zq"
OURS, THEIRS, THEIR_OTHER = "shop", "zq-team", "zq-lab"
_GPU = {"Devices": [{"Name": "nvidia/gpu", "Count": 1}]}


def tenant(name, *grants):
    """A client with a session and a token. Each grant is a role and a namespace."""
    user = User.objects.create(username=name)
    for role, namespace in grants:
        user.grants.create(role=role, namespace=namespace)
    client = Client(headers={"X-Nomad-Token": issue(Token(user=user, name="test"))})
    client.force_login(user)
    return client


def ours(name, on="", fields=None, **options):
    pinned = {"Constraints": [on_node(on)]} if on else {}
    return job(name, group(**options), **{"Namespace": OURS, **pinned, **(fields or {})})


def theirs(name, on="", fields=None, **options):
    made = ours(f"zq-{name}", on, {"Namespace": THEIRS, "Meta": {"zq-key": "zq-value"}, **(fields or {})}, **options)
    made["TaskGroups"][0]["Name"], made["TaskGroups"][0]["Tasks"][0]["Name"] = "zq-group", "zq-task"
    return made


def run_as(lab, user, *jobs):
    """Past the API, which knows no user while sign-in is off."""
    for one in jobs:
        token = actor.set(user)
        operations.register_job(admit(one).job)
        actor.reset(token)
        lab.settle()


def _hosted(source):
    return {"data": {"Type": "host", "Source": source}}


def _host_volume(lab, name, on):
    modes = [
        {"AccessMode": mode, "AttachmentMode": "file-system"} for mode in ("single-node-single-writer", ONE_WRITER)
    ]
    spec = {"Name": name, "Namespace": THEIRS, "NodeID": node_id(on), "RequestedCapabilities": modes}
    lab.put("/v1/volume/host/register", {"Volume": spec})


def two_teams(lab):
    """Gives the shop's stuck jobs."""
    small = {"memory": 1000}
    moving = [node(name, memory=1000, node_class="pair") for name in ("left", "right")]
    lab.add_nodes([node("full", **small), node("ports", gpus=1), csi_node("disks", plugin(max_volumes=1)), *moving])
    lab.add_nodes([node("leaving", **small)])
    lab.quota("zq-quota", CPU=90_000)
    lab.quota("shared", CPU=5000)
    for name, quota in ((OURS, "shared"), (THEIRS, "shared"), (THEIR_OTHER, "zq-quota")):
        lab.put("/v1/namespace", {"Name": name, "Quota": quota, "Description": f"Of {name}"})
    for name in ("zq-quota", "shared"):
        lab.call("DELETE", f"/v1/namespace/{name}")
    register(lab, volume("zq-disk"), volume("archive"), namespace=THEIRS)
    register(lab, volume("orders"), namespace=OURS)
    _host_volume(lab, "zq-scratch", "disks")
    _host_volume(lab, "spool", "disks")
    pair = {"Constraints": [{"LTarget": "${node.class}", "Operand": "=", "RTarget": "pair"}]}
    alone = {"data": _hosted("spool")["data"] | {"AccessMode": "single-node-single-writer"}}
    run_as(
        lab,
        "zq-user",
        theirs("hog", "full", {"Priority": 10}, memory=500),
        theirs("hog2", "full", {"Priority": 10, "Namespace": THEIR_OTHER}, memory=400),
        theirs("proxy", "ports", port=8080, resources=_GPU, cpu=2500),
        theirs("db", "disks", Volumes=mount("zq-disk") | alone, Update=NO_DEPLOYMENT),
        theirs("stayer", "leaving", {"Type": "batch"}, memory=300),
        theirs("stuck", memory=99_000),
    )
    for side, other in (("left", "right"), ("right", "left")):
        lab.put(f"/v1/node/{node_id(other)}/eligibility", {"Eligibility": "ineligible"})
        run_as(lab, "zq-user", theirs(side, fields=pair, memory=400))
        lab.put(f"/v1/node/{node_id(other)}/eligibility", {"Eligibility": "eligible"})
    stuck = [
        ours("memory", "full", {"Priority": 80}, memory=600),
        ours("a", "ports", port=8080),
        ours("trainer", "ports", resources=_GPU),
        ours("greedy", "disks", cpu=2500),
        ours("ledger", Volumes=mount("orders")),
        ours("reader", Volumes=mount("archive")),
        ours("spooler", Volumes=_hosted("spool")),
        ours("typist", Volumes=_hosted("xx-scratch")),
        ours("wide", fields=pair, memory=800),
    ]
    nightly = ours("nightly", "full", {"Type": "batch", "Periodic": {"Spec": "@yearly"}}, memory=600)
    run_as(lab, "ann", ours("web", "ports", memory=50), ours("rider", "leaving", memory=300), *stuck, nightly)
    lab.put(f"/v1/job/nightly/periodic/force?namespace={OURS}")
    drain(lab, "leaving", 0)
    lab.wait(1)
    return [*(one["ID"] for one in stuck), "nightly", "rider"]
