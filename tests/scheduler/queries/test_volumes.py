"""What is said and advised about volumes, and dynamic host volumes as Nomad's documentation describes them."""

import pytest

from cluster import operations
from cluster.spec.change import admit_change
from cluster.spec.volume import ONE_WRITER, SHARED_WRITERS, SOLE_WRITER
from tests.support.builders import group, job, node, node_id
from tests.support.expect import refused
from tests.support.lab import EagerLab
from tests.support.storage import csi_node, detach, hold, mount, plugin, register, user, volume


@pytest.fixture
def lab(db):
    lab = EagerLab()
    yield lab
    lab.check()


def told(lab, name):
    return lab.explain(name)["Groups"]["app"]


def apply(lab, remedy):
    operations.apply_change(admit_change(remedy["Change"]))
    lab.settle()


def test_registering_a_volume_and_releasing_a_claim_retry_what_waits(lab):
    lab.add_nodes([csi_node("n1")])
    for name in ("first", "second"):
        lab.run(user(name, mount("data")))
    register(lab, volume("data"))
    assert (lab.where("first"), lab.where("second")) == (["n1"], [])
    assert told(lab, "second")["Nodes"][0]["Reasons"][0]["Holders"][0]["JobID"] == "first"
    lab.stop("first")
    assert lab.where("second") == ["n1"]


@pytest.mark.parametrize("purge", [False, True])
@pytest.mark.parametrize("reports", [False, True])
def test_they_retry_a_system_job_too_which_has_no_blocked_evaluation(db, purge, reports):
    lab = EagerLab(wait_for_reports=reports)
    lab.add_nodes([csi_node("n1")])
    lab.run(job("logs", group(Volumes=mount("late")), kind="system"))
    register(lab, volume("late"), volume("data"))
    assert lab.where("logs") == ["n1"]
    holders = hold(lab, user("old", mount("data")))
    lab.run(job("agent", group(Volumes=mount("data")), kind="system"))
    assert lab.where("agent") == []
    lab.stop("old", purge=purge)
    detach(lab, [] if purge else holders)
    assert lab.where("agent") == ["n1"]


def test_a_full_zone_is_named_and_gets_the_new_node(lab):
    lab.add_nodes([csi_node("small", plugin(zone="a"), memory=1000), csi_node("large", plugin(zone="b")), node("bare")])
    register(lab, volume("data", within=[{"zone": "a"}]))
    lab.run(user("db", mount("data"), memory=2000))
    assert told(lab, "db")["Summary"].endswith("CSI volume data is tied to zone=a.")
    remedies = told(lab, "db")["Remedies"]
    [growth] = [remedy for remedy in remedies if remedy["Change"].get("Nodes")]
    [added] = growth["Change"]["Nodes"]
    assert added["ID"] not in map(node_id, ("small", "large", "bare")), "no node can be moved to another zone"
    assert 'The CSI plugin "ebs", in "zone=a".' in growth["ClientConfig"]
    apply(lab, growth)
    assert lab.where("db") == [added["Name"]]


def test_too_few_volumes_for_each_allocation_are_no_typo(lab):
    lab.add_nodes([csi_node("n1")])
    register(lab, volume("data[0]"), volume("date[1]"))
    lab.run(user("db", mount("data", per_alloc=True), count=3))
    [remedy] = told(lab, "db")["Remedies"]
    assert (remedy["Text"], remedy["Places"]) == ("Register CSI volumes data[1] and data[2] with plugin ebs", 2)


def test_a_volume_in_another_namespace_is_pointed_out(lab):
    lab.add_nodes([csi_node("n1")])
    lab.put("/v1/namespace", {"Name": "team"})
    register(lab, volume("data"), namespace="team")
    lab.run(user("db", mount("data")))
    assert "is not registered in namespace default, only in team" in told(lab, "db")["Summary"]
    refused(lab, "DELETE", "/v1/namespace/team", None, (400,), "has volumes")


def test_a_claim_and_a_lack_of_room_get_one_remedy(lab):
    lab.add_nodes([csi_node("n1", memory=1000)])
    register(lab, volume("data"))
    lab.run(user("old", mount("data")))
    lab.run(user("new", mount("data"), memory=2000))
    remedy = told(lab, "new")["Remedies"][0]
    assert remedy["Text"].startswith("Stop job old") and remedy["Restarts"] and "old" in remedy["Cost"]
    apply(lab, remedy)
    assert (len(lab.live("old")), len(lab.live("new"))) == (0, 1)


def host_volume(lab, on, *modes, namespace="default"):
    capabilities = [{"AccessMode": mode, "AttachmentMode": "file-system"} for mode in modes or [ONE_WRITER]]
    spec = {"Name": "data", "Namespace": namespace, "NodeID": node_id(on), "RequestedCapabilities": capabilities}
    return lab.put("/v1/volume/host/register", {"Volume": spec})["Volume"]["ID"]


def hosted(**fields):
    return {"data": {"Type": "host", "Source": "data", **fields}}


def test_a_dynamic_host_volume_keeps_to_its_namespace_and_its_modes(lab):
    lab.add_nodes([node("n1"), node("n2")])
    lab.put("/v1/namespace", {"Name": "team"})
    lab.run(user("db", hosted()))
    host_volume(lab, "n1", namespace="team")
    assert "on n1, host volume data belongs to namespace team" in told(lab, "db")["Summary"]
    id = host_volume(lab, "n2", SHARED_WRITERS)
    remedy = told(lab, "db")["Remedies"][0]
    assert remedy["Text"] == f"Ask for host volume data as {SHARED_WRITERS}"
    apply(lab, remedy)
    assert lab.where("db") == ["n2"]
    refused(lab, "DELETE", f"/v1/volume/host/{id}", None, (400,), "volume in use")
    lab.stop("db")
    lab.call("DELETE", f"/v1/volume/host/{id}")
    assert lab.get(f"/v1/node/{node_id('n2')}")["HostVolumes"] == {}


def test_a_single_writer_has_its_host_volume_to_itself(lab):
    lab.add_nodes([node("n1"), node("n2")])
    for name in ("n1", "n2"):
        host_volume(lab, name, SOLE_WRITER)
    lab.run(user("db", hosted(AccessMode=SOLE_WRITER), count=3))
    assert lab.where("db") == ["n1", "n2"]
    assert "allows one writer, and db writes to it" in told(lab, "db")["Summary"]
    lab.run(user("backup", hosted(AccessMode=SOLE_WRITER, ReadOnly=True)))
    assert len(lab.live("backup")) == 1


def test_a_sticky_allocation_waits_for_its_node(lab):
    lab.add_nodes([node("n1"), node("n2")])
    host_volume(lab, "n1")
    lab.run(user("db", hosted(Sticky=True)))
    host_volume(lab, "n2")
    lab.set_node_status("n1", "down")
    lab.put("/v1/job/db/evaluate", {})
    assert lab.where("db") == []
    assert "Its sticky host volume data is on n1." in told(lab, "db")["Summary"]
    assert told(lab, "db")["Remedies"][0]["Text"] == "Bring n1 back up"
    lab.set_node_status("n1", "ready")
    assert lab.where("db") == ["n1"]
    lab.put(f"/v1/node/{node_id('n1')}/purge")
    assert lab.where("db") == ["n2"]
