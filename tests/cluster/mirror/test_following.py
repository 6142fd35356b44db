"""A Placewise server that follows a real Nomad through a proxy. The tests share both, and each leaves them in step."""

import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.cluster.mirror.proxy import Proxy
from tests.cluster.mirror.source import (
    MARKER,
    PLANTED,
    POLICY,
    assert_catches_up,
    files_holding,
    plant_secrets,
    populate,
    status_in,
)
from tests.conformance.agreement import differences as plan_differences
from tests.support.builders import NO_DEPLOYMENT, group, job, node, node_id, on_node
from tests.support.clusters import ApiError, eventually, nomad, placewise, placewise_command
from tests.support.job_samples import TASK, changed
from tests.support.storage import csi_node, mount, register, user, volume


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """The mirror's token has exactly the policy that the manual gives."""
    folder = tmp_path_factory.mktemp("mirror")
    with nomad(acl=True) as source, closing(Proxy(source.port)) as proxy:
        populate(source)
        plant_secrets(source, "listed")
        env = {"NOMAD_TOKEN": source.token_for(POLICY), "PLACEWISE_LOG_LEVEL": "debug"}
        with placewise("--follow", proxy.url.replace("//", f"//me:{MARKER}@"), data_dir=str(folder), env=env) as mirror:
            assert_catches_up(source, mirror)
            yield SimpleNamespace(nomad=source, mirror=mirror, proxy=proxy, folder=folder, token=env["NOMAD_TOKEN"])
            assert "Traceback" not in mirror.log.read_text()


@pytest.fixture
def source(pair):
    yield pair.nomad
    assert_catches_up(pair.nomad, pair.mirror)


@pytest.fixture
def mirror(pair):
    return pair.mirror


def placement(mirror, name, until):
    def reached():
        found = mirror.get(f"/v1/jobs?prefix={name}") and mirror.get(f"/v1/job/{name}/placement")
        return found and until(found) and found

    return eventually(reached, f"the placement of {name}")


def test_the_documented_policy_leaves_no_gap(pair):
    status = eventually(lambda: (found := status_in(pair.folder))["HeardAt"] and found, "the first sync")
    assert (status["Connected"], status["Gaps"], status["Progress"]) == (True, [], None)
    assert status["Address"] == pair.proxy.url


def test_a_job_that_was_stuck_before_is_explained_and_recorded(source, mirror):
    assert "9000 MB" in placement(mirror, "stuck", lambda one: "memory" in one["Summary"])["Summary"]
    [ran, blocked] = source.evals("stuck")
    assert mirror.evals("stuck")[0]["FailedTGAllocs"]["app"]["DimensionExhausted"] == {"memory": 3}
    for evaluation in (ran, blocked):
        recorded = mirror.get(f"/v1/evaluation/{evaluation['ID']}/explain")["Groups"]["app"]
        assert (recorded["Funnel"][-1]["Reason"], recorded["Funnel"][-1]["Removed"]) == ("memory", 3)


def test_each_new_failure_is_recorded_as_the_cluster_then_was(source, mirror):
    def needed(evaluation):
        groups = mirror.get(f"/v1/evaluation/{evaluation}/explain")["Groups"]
        return groups and groups["app"]["Nodes"][0]["Reasons"][0]["Needed"]

    failures = {}
    for memory in (9100, 9200):
        failures[memory] = source.run(job("growing", group(memory=memory)))["ID"]
        assert_catches_up(source, mirror)
        eventually(lambda memory=memory: needed(failures[memory]), "the record")
    assert {memory: needed(id) for memory, id in failures.items()} == {9100: 9100, 9200: 9200}


def test_a_stripped_job_gets_remedies_that_edit_it(source, mirror):
    source.run(changed(job("hungry", group(memory=9000)), PLANTED))
    placement(mirror, "hungry", lambda one: one["State"] == "blocked")
    remedies = mirror.get("/v1/job/hungry/explain")["Groups"]["app"]["Remedies"]
    assert any(one["Text"].startswith("Lower") and one["Places"] == 1 for one in remedies)


def test_the_reason_follows_the_cluster_though_nomad_does_not_try_again(source, mirror):
    source.add_nodes([node("lone", dc="far", memory=1000)])
    source.run(job("far", group(memory=2000), Datacenters=["far"]))
    placement(mirror, "far", lambda one: "memory" in one["Summary"])
    source.put(f"/v1/node/{node_id('lone')}/eligibility", {"Eligibility": "ineligible"})
    placement(mirror, "far", lambda one: "ineligible" in one["Summary"])


def test_it_says_so_where_it_finds_room_and_nomad_is_blocked(source, mirror):
    source.add_nodes([csi_node("attaching", dc="csi")])
    source.run(user("csi", mount("late")))
    placement(mirror, "csi", lambda one: "CSI volume late is not registered" in one["Summary"])
    register(source, volume("late"))
    assert placement(mirror, "csi", lambda one: "finds room" in one["Summary"])["State"] == "blocked"
    [stall] = mirror.get("/v1/job/csi/explain")["Stalls"]
    assert stall["Kind"] == "not-retried"
    assert "nomad job eval" in str(stall)


def test_a_full_node_is_missing_from_a_system_job(source, mirror):
    source.run(job("heavy", group(memory=300), kind="system", Datacenters=["dc1"]))
    found = placement(mirror, "heavy", lambda one: "memory" in one["Summary"])
    assert found["Groups"]["app"] == {"Desired": 3, "Placed": 2, "Missing": 1}


def test_a_new_image_is_told_from_an_update_in_place(source, mirror):
    """The canary of the new image can't have the port, which an update in place would have kept."""
    first = job("edge", group(port=8443, Constraints=[on_node("n1")], Update={"Canary": 1}))
    source.run(first)
    source.report(source.live("edge"), "running", healthy=True)
    source.run(changed(first, {f"{TASK}.Config": {"image": "app:2"}}))
    placement(mirror, "edge", lambda one: "8443" in one["Summary"])


@pytest.mark.parametrize(
    ("edit", "destructive"), [({}, 0), ({f"{TASK}.Env": {"PASSWORD": "other"}}, 2), ({"Priority": 60}, 0)]
)
def test_a_whole_job_file_plans_as_it_does_in_nomad(source, mirror, edit, destructive):
    whole = changed(job("file", group(count=2, Update=NO_DEPLOYMENT)), PLANTED)
    source.run(whole)
    assert_catches_up(source, mirror)
    theirs, ours = (one.plan(changed(whole, edit)) for one in (source, mirror))
    assert not plan_differences(theirs, ours)
    replaced = [plan["Annotations"]["DesiredTGUpdates"]["app"]["DestructiveUpdate"] for plan in (theirs, ours)]
    assert replaced == [destructive, destructive]
    theirs, ours = (
        one.put("/v1/job/file/plan", {"Job": changed(whole, edit), "Diff": True}) for one in (source, mirror)
    )
    assert ours["Diff"]["Type"] == theirs["Diff"]["Type"]
    assert ("not stored" in str(ours["Diff"])) == bool(destructive)


def test_settings_and_a_new_namespace_are_followed(source, mirror):
    config = source.get("/v1/operator/scheduler/configuration")["SchedulerConfig"]
    source.put("/v1/operator/scheduler/configuration", {**config, "MemoryOversubscriptionEnabled": True})
    source.put("/v1/node/pool/edge", {"Name": "edge"})
    source.put("/v1/namespace", {"Name": "later"})
    assert_catches_up(source, mirror)
    source.submit(job("line\u2028break", Namespace="later"))


def test_a_purged_job_and_node_go_and_their_evaluations_stay(source, mirror):
    source.add_nodes([node("doomed", dc="other")])
    blocked = source.run(job("brief", group(count=2, memory=5000), Datacenters=["other"]))["BlockedEval"]
    placement(mirror, "brief", lambda one: "memory" in one["Summary"])
    source.stop("brief", purge=True)
    source.put(f"/v1/node/{node_id('doomed')}/purge")
    assert_catches_up(source, mirror)
    assert not mirror.allocs("brief")
    assert mirror.get(f"/v1/evaluation/{blocked}")["Status"] == "canceled"
    assert "doomed" in [
        one["Name"] for one in mirror.get(f"/v1/evaluation/{blocked}/explain")["Groups"]["app"]["Nodes"]
    ]


def test_what_changed_while_the_connection_was_cut_is_caught_up(pair, source, mirror):
    for name in ("purged", "reborn", "updated"):
        source.run(job(name, group(cpu=10, memory=10, Update=NO_DEPLOYMENT)))
    source.submit(job("racing", group(count=20, cpu=10, memory=10)))
    pair.proxy.cut()
    assert "connection" in eventually(lambda: status_in(pair.folder)["Problem"], "the cut showing").lower()
    source.stop("purged", purge=True)
    source.stop("reborn", purge=True)
    source.submit(job("reborn", kind="batch"))
    for number in range(60):  # more writes than Nomad keeps events for
        source.submit(job("updated", group(cpu=10, memory=10, Update=NO_DEPLOYMENT), Priority=number + 1))
    source.put("/v1/system/gc")
    assert mirror.get("/v1/job/purged")["Type"] == "service", "the last known state is still served"
    pair.proxy.mend()
    assert_catches_up(source, mirror)
    eventually(lambda: status_in(pair.folder)["Connected"], "the link showing as mended")
    assert [one["Type"] for one in mirror.get("/v1/job/reborn/versions")["Versions"]] == ["batch"]


def test_no_secret_reaches_the_data_folder_or_the_log(pair, source, mirror):
    plant_secrets(source, "streamed")
    source.put(f"/v1/node/{node_id('g1')}/drain", {"DrainSpec": {"Deadline": 0}, "Meta": {"message": MARKER}})
    assert_catches_up(source, mirror)
    assert files_holding("streamed-call/dispatch-", pair.folder), "the search finds what is stored"
    assert not files_holding(MARKER, pair.folder, mirror.log)
    assert not files_holding(pair.token, pair.folder, mirror.log)


def test_writes_are_refused_and_nomad_gets_only_get_requests(pair, mirror):
    with pytest.raises(ApiError, match="read-only"):
        mirror.submit(job("new"))
    assert mirror.put("/v1/what-if", {"RemoveNodes": [node_id("n1")]})["Jobs"]
    requests = pair.proxy.requests()
    assert any("/v1/event/stream" in line for line in requests)
    assert {line.split()[0] for line in requests} == {"GET"}


@pytest.mark.parametrize("other", [False, True], ids=["as a cluster of its own", "as another mirror"])
def test_the_folder_refuses_another_role(pair, other):
    flags = ["--follow", pair.nomad.url] if other else []
    command = [*placewise_command(), "serve", "--port", "0", "--data-dir", pair.folder, *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert f"it mirrors {pair.proxy.url}" in result.stderr
