"""A mirror explains each reason that a CSI volume gives, and what it advises has that effect on Nomad."""

import subprocess
from io import BytesIO

import pytest

from cluster import models
from cluster.mirror.state_file import load_snapshot, read_snapshot
from cluster.mirror.status import read_status
from cluster.operations import writing
from cluster.spec.volume import MANY_READERS, MANY_WRITERS
from scheduler.worker.comparing import Comparer
from scheduler.worker.following import Explainer
from tests.cluster.mirror.linked import linked
from tests.cluster.mirror.source import MARKER, POLICY
from tests.conformance.test_instructions import shell
from tests.support.builders import group, job, node_id
from tests.support.clusters import nomad
from tests.support.programs import require
from tests.support.storage import (
    claims,
    controller,
    csi_node,
    detach,
    hold,
    mount,
    plugin,
    reasons,
    register,
    user,
    volume,
)

pytestmark = pytest.mark.usefixtures("hasty")
SECRETIVE = {key: {"key": MARKER} for key in ("Secrets", "Parameters", "Context")}
# A job, which is named as the volume that it asks for; what its sentence says; its first remedy.
CASES = {
    "unknown": ("CSI volume unknown is not registered", "Register CSI volume unknown with plugin ebs"),
    "spaer": ("did you mean spare?", "Correct CSI volume spaer to spare"),
    "sick": ("nearest is n1: CSI plugin sick is unhealthy", "Repair CSI plugin sick on n1"),
    "crowded": ("n1 has 1 volume of CSI plugin one in use by first, and its limit is 1", "Add 1 node like n1"),
    "far": ("CSI volume far is tied to zone=c, where no node runs plugin ebs", "Add 1 node like n1, but in zone=c"),
    "docs": ("CSI volume docs is read-only", "Ask for CSI volume docs read-only"),
    "steered": ("CSI plugin san has no healthy controller", "Repair the controller of CSI plugin san on n1"),
    "taken": ("is claimed by owner (allocation", "Stop job owner, to free its claim on CSI volume taken"),
    "orphan": (
        "which Nomad has garbage collected",
        "Release the claim on CSI volume orphan that was left behind on n1",
    ),
}


@pytest.fixture(scope="module")
def source():
    with nomad(acl=True) as server:
        plugins = plugin(zone="a"), plugin("one", max_volumes=1), plugin("san")
        server.add_nodes([csi_node("n1", *plugins, plugin("sick"))])
        register(server, volume("spare") | SECRETIVE | {"MountOptions": {"MountFlags": [MARKER]}})
        register(server, *map(volume, ("taken", "orphan")), volume("docs", MANY_READERS))
        register(server, volume("far", within=[{"zone": "c"}]), volume("steered", plugin="san"))
        register(server, volume("sick", plugin="sick"), *(volume(name, plugin="one") for name in ("first", "crowded")))
        server.add_nodes([csi_node("n1", *plugins, plugin("sick", healthy=False)) | controller("san", healthy=False)])
        for name, held in {"owner": "taken", "first": "first", "purged": "orphan"}.items():
            hold(server, user(name, mount(held)))
        yield server


def stored_text():
    return "".join(models.Volume.objects.values_list("document", flat=True))


def test_a_snapshot_brings_volumes_and_claims_but_no_secret(source, lab, tmp_path):
    (tmp_path / "saved").write_bytes(source.raw("GET", "/v1/operator/snapshot"))
    state = subprocess.check_output([require("nomad"), "operator", "snapshot", "state", tmp_path / "saved"])
    load_snapshot(read_snapshot(BytesIO(state)))
    assert claims(lab, "taken") == claims(source, "taken") != ([], [])
    for name in ("taken", "far", "crowded", "steered"):
        assert reasons(lab.plan(user("probe", mount(name)))) == reasons(source.plan(user("probe", mount(name)))) != {}
    assert MARKER.encode() in state and MARKER not in stored_text()


@pytest.mark.parametrize("capability", ["list-jobs", "read-job"])
def test_a_token_that_may_not_read_volumes_is_a_gap_and_no_missing_volume(source, lab, capability):
    """Nomad takes the first as leave to list volumes, and the second to read them. Either alone is too little."""
    rules = f'namespace "*" {{ capabilities = ["{capability}"] }}\nnode {{ policy = "read" }}'
    with linked(source.url, {"NOMAD_TOKEN": source.token_for(rules)}) as mirror:
        mirror.settle()
        assert any("csi-read-volume" in gap.permission for gap in read_status().gaps)
        assert not reasons(lab.plan(user("probe", mount("spare"))))
        assert lab.get("/v1/volumes?type=csi") == []


def test_a_replacement_whose_volume_is_claimed_on_a_dead_node_is_a_stall(lab):
    with nomad() as source:
        source.add_nodes([csi_node("old")])
        register(source, volume("data"))
        hold(source, user("db", mount("data")))
        source.add_nodes([csi_node("new")])
        source.set_node_status("old", "down")
        source.settle()
        with linked(source.url) as mirror:
            mirror.settle()
    assert [stall["Kind"] for stall in lab.explain("db")["Stalls"]] == []
    lab.wait(31)
    [stall] = lab.explain("db")["Stalls"]
    assert stall["Text"].endswith("on new: CSI volume data is claimed on old, which is down.")
    assert stall["Commands"] == [f"nomad volume detach -namespace=default data {node_id('old')}"]
    assert lab.get("/v1/stuck?remedies=false")["Stalls"] == [stall]
    with writing("mirror") as write:
        write.delete(models.Volume.objects.all())
    assert lab.get("/v1/stuck?remedies=false")["Stalls"] == [], "no row of the job's has changed, but the claim is gone"


def carry_out(source, remedy):
    change = remedy["Change"]
    if change.get("Nodes"):
        source.add_nodes([with_controller_info(node) for node in change["Nodes"]])
    if change.get("Job"):
        source.run(change["Job"])
    for command in remedy["Commands"]:
        stopping = source.live("owner") if "job stop" in command else []
        shell(source, f"export NOMAD_TOKEN={source.headers['X-Nomad-Token']}; {command}")
        detach(source, stopping)
    source.settle()


def with_controller_info(node):
    reports = {name: report | {"ControllerInfo": {}} for name, report in node["CSIControllerPlugins"].items()}
    return node | {"CSIControllerPlugins": reports, "NodeResources": csi_node("n1")["NodeResources"]}


def test_each_reason_is_explained_and_its_remedy_holds(source, lab):
    with linked(source.url, {"NOMAD_TOKEN": source.token_for(POLICY)}) as mirror:
        assert not read_status().gaps and "spare" in stored_text() and MARKER not in stored_text()
        source.stop("purged", purge=True)
        failures = {name: source.run(user(name, mount(name))) for name in CASES}
        mirror.settle()
        mirror.settle()  # the purge has arrived by now, so the claim that it left is read again
        while Comparer().run_round():
            pass
        assert lab.get("/v1/mirror")["Agreement"]["Agrees"] == len(CASES)
        remedies = {}
        for name, (sentence, advice) in CASES.items():
            [told] = lab.explain(name)["Groups"].values()
            assert sentence in told["Summary"]
            assert [told["Nodes"][0]["Reasons"][0]["Reason"]] == list(reasons(failures[name]))
            remedies[name] = told["Remedies"][0]
            assert remedies[name]["Text"].startswith(advice)
        assert remedies["taken"]["Commands"][-1] == "nomad job eval -namespace=default taken"
        # That one needs the node to answer, and these nodes are made up.
        assert remedies.pop("orphan")["Commands"][0].startswith("nomad volume detach -namespace=default orphan ")
        for name in remedies:
            mirror.settle()
            for told in lab.explain(name)["Groups"].values():
                carry_out(source, told["Remedies"][0])
            source.eventually(lambda name=name: source.live(name), f"{name} being placed")


def test_a_system_job_whose_volume_has_come_is_not_tried_again(source, lab):
    with linked(source.url, {"NOMAD_TOKEN": source.token_for(POLICY)}) as mirror:
        source.run(job("agent", group(Volumes=mount("late", MANY_WRITERS)), kind="system"))
        register(source, volume("late", MANY_WRITERS))
        mirror.settle()
        explainer = Explainer()
        while explainer.run_round():
            pass
        [stall] = [one for one in lab.get("/v1/stuck?remedies=false")["Stalls"] if one["JobID"] == "agent"]
        assert stall["Kind"] == "not-retried" and "nomad job eval" in str(stall)
        assert "does not try a job again when its volume is registered" in lab.explain("agent")["Summary"]
        assert not source.live("agent")
