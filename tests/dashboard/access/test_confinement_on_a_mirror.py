"""Nomad's own documents, which a mirror copies, name no other team either."""

import time

from cluster import models
from cluster.mirror.status import read_status, update_status
from cluster.spec.times import moment
from scheduler.worker.following import Explainer
from tests.cluster.mirror.linked import linked
from tests.dashboard.access.walking import browse, marked, told, walk
from tests.support.builders import NO_DEPLOYMENT, node, node_id
from tests.support.clusters import nomad
from tests.support.stalling import drain
from tests.support.storage import attach, csi_node, mount, plugin, register, volume
from tests.support.tenants import OURS, THEIRS, ours, tenant, theirs


def before(source):
    source.add_nodes([node("full", memory=1000), node("leaving"), csi_node("disks", plugin(max_volumes=1))])
    source.put("/v1/operator/scheduler/configuration", {"PreemptionConfig": {"ServiceSchedulerEnabled": True}})
    for name in (OURS, THEIRS):
        source.put("/v1/namespace", {"Name": name})
    register(source, volume("zq-disk"), namespace=THEIRS)
    register(source, volume("orders"), namespace=OURS)
    driver = theirs("plugin", "disks", port=8080)
    driver["TaskGroups"][0]["Tasks"][0]["CSIPluginConfig"] = {"ID": "ebs", "Type": "node", "MountDir": "/csi"}
    database = theirs("db", "disks", Volumes=mount("zq-disk"), Update=NO_DEPLOYMENT)
    start(source, ours("memory", "full", {"Priority": 10}, memory=600), ours("rider", "leaving"))
    start(source, driver, database, theirs("stayer", "leaving", {"Type": "batch"}))


def after(source):
    """The other team evicts `memory`, and is in the way of the rest."""
    start(source, theirs("hog", "full", {"Priority": 90}, memory=800), theirs("stuck", memory=99_000))
    start(source, ours("a", "disks", port=8080), ours("ledger", Volumes=mount("orders")))
    drain(source, "leaving", 0)
    source.settle()


def start(source, *jobs):
    for spec in jobs:
        source.submit(spec)
    source.settle()
    allocations = source.get("/v1/allocations?namespace=*")
    if pending := [stub for stub in allocations if stub["ClientStatus"] == "pending"]:
        attach(source, pending)


def test_a_viewer_has_each_cause_and_no_name(db, settings, monkeypatch):
    monkeypatch.setattr("cluster.mirror.link.POLL_SECONDS", 0.1)
    with nomad() as source:
        before(source)
        with linked(source.url) as mirror:
            after(source)
            mirror.settle()
            explainer = Explainer()
            while explainer.run_round():
                pass
    then = moment(time.time_ns()).isoformat()
    update_status(read_status().address, problem="Nomad answered 500 for the job zq-hog.")
    settings.SIGN_IN = True
    viewer = tenant("vic", ("viewer", OURS))
    assert models.Allocation.objects.filter(job_id="memory", desired_status="evict").exists()
    assert len(marked(walk(tenant("root", ("viewer", ""))))) > 30

    answers = walk(viewer) | walk(viewer, at=then) | browse(viewer)
    answers |= {name: told(viewer.get(f"/nodes/{node_id(name)}")) for name in ("full", "leaving")}
    assert marked(answers) == {}
    assert "held by a job in another namespace (800 MB)" in answers[f"/jobs/{OURS}/memory"]
    assert "port 8080 (http) is held by a job in another namespace" in answers[f"/jobs/{OURS}/a"]
    assert "A job in another namespace holds up the drain." in answers["leaving"]
