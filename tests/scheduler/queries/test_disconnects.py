"""What is said about unknown allocations, now and in a preview."""

import pytest

from tests.support import clock
from tests.support.builders import SECOND, constraint, group, job, node, node_id, on_node
from tests.support.disconnects import HOUR, NEVER, disconnect, states, tolerant
from tests.support.lab import Lab

LOSE = {"Lose": [on_node("n1")]}


def running(lab, *specs, spare=True):
    lab.add_nodes([node("n1")])
    for spec in specs:
        lab.run(spec)
    lab.add_nodes([node("n2")] * spare)
    lab.settle()


def stall(lab, name):
    [found] = lab.explain(name)["Stalls"]
    assert found["Text"] in [one["Text"] for one in lab.get("/v1/stuck")["Stalls"]]
    return found


def test_an_unknown_allocation_is_not_placed(lab):
    running(lab, tolerant("edge", Replace=False))
    disconnect(lab, "n1")
    placement, found = lab.placement("edge"), stall(lab, "edge")
    assert placement["State"] == "pending" and "1 is unknown" in placement["Summary"]
    assert placement["Groups"]["app"] == {"Desired": 1, "Placed": 0, "Missing": 1, "Unknown": 1}
    assert (found["Kind"], found["NodeID"]) == ("disconnected", node_id("n1"))
    assert found["Allocs"] == [one["ID"] for one in lab.allocs("edge")]
    assert "n1 is disconnected" in found["Text"] and "replace = false" in found["Text"]
    assert found["Until"] - found["Since"] == HOUR and abs(found["Since"] - clock.now_ns()) < 60 * SECOND
    assert found["Commands"] == [f"nomad operator api -X PUT /v1/node/{node_id('n1')}/purge"]
    assert lab.get(f"/v1/node/{node_id('n1')}/explain")["Summary"] == "n1 is disconnected. Stalled here: edge."


def test_the_stall_follows_the_replacement_and_ends_with_the_return(lab):
    running(lab, tolerant("edge", Reconcile="keep_original"))
    disconnect(lab, "n1")
    assert "once the reschedule delay has passed" in stall(lab, "edge")["Text"]
    lab.wait(6)
    assert "if n1 returns, the original is kept" in stall(lab, "edge")["Text"]
    assert lab.placement("edge")["State"] == "placed"
    disconnect(lab, "n1", "ready")
    assert states(lab, "edge") == ["n1 run/running", "n2 stop/complete"]
    assert lab.get("/v1/stuck")["Stalls"] == []


def test_a_node_that_is_back_and_has_not_reported_is_named(db):
    lab = Lab(wait_for_reports=True)
    running(lab, tolerant("edge"))
    lab.report(lab.live("edge"), "running")
    disconnect(lab, "n1")
    disconnect(lab, "n1", "ready")
    lab.wait(6)
    assert states(lab, "edge") == ["n1 run/unknown"]
    assert "n1 is back, but has not reported yet" in stall(lab, "edge")["Text"]


def test_a_replacement_that_finds_no_node_has_remedies_and_is_retried(lab):
    running(lab, tolerant("edge"), spare=False)
    disconnect(lab, "n1")
    lab.wait(6)
    found = stall(lab, "edge")
    assert lab.placement("edge")["State"] == "blocked" and "A replacement finds no node" in found["Text"]
    assert (found["Remedies"][0]["Text"], found["Remedies"][0]["Places"]) == ("Bring n1 back up", 1)
    lab.add_nodes([node("n2")])
    lab.settle()
    assert states(lab, "edge") == ["n1 run/unknown", "n2 run/running"]


def test_a_failure_after_a_return_is_rescheduled(lab):
    running(lab, tolerant("edge", Reconcile="keep_original"), tolerant("final", policy=NEVER))
    disconnect(lab, "n1")
    lab.wait(6)
    disconnect(lab, "n1", "ready")
    lab.report(lab.live("edge") + lab.live("final"), "failed")
    lab.settle()
    lab.wait(6)
    assert len(lab.live("edge")) == 1
    assert lab.placement("final")["State"] == "failed"  # although the timeout is still pending


def test_a_smaller_count_replaces_fewer(lab):
    running(lab, tolerant("edge", count=3))
    disconnect(lab, "n1")
    lab.run(tolerant("edge", count=1))
    lab.wait(6)
    assert states(lab, "edge") == [*["n1 run/unknown"] * 3, "n2 run/running"]
    disconnect(lab, "n1", "ready")
    assert len(lab.live("edge")) == 1


def test_a_rollout_succeeds_without_the_original_that_was_replaced(lab):
    spec = tolerant("edge")
    spec["TaskGroups"][0]["Update"] = {"MaxParallel": 1}
    running(lab, spec)
    disconnect(lab, "n1")
    lab.wait(6)
    spec["TaskGroups"][0]["Tasks"][0]["Config"]["image"] = "app:2"
    lab.run(spec)
    deployment = lab.get("/v1/job/edge/deployment")
    assert (deployment["JobVersion"], deployment["Status"]) == (1, "successful")


def test_a_drain_waits_for_what_is_unknown(lab):
    running(lab, tolerant("held", Replace=False), tolerant("agent", kind="system"))
    disconnect(lab, "n1")
    lab.put(f"/v1/node/{node_id('n1')}/drain", {"DrainSpec": {"Deadline": 0}})
    lab.settle()
    texts = {one["Kind"]: one["Text"] for one in lab.explain("held")["Stalls"]}
    assert texts["drain"] == "1 allocation of held stays on n1 until the node is heard from, or lost_after passes."
    assert lab.placement("agent")["Groups"]["app"] == {"Desired": 2, "Placed": 1, "Missing": 1, "Unknown": 1}


def test_a_preview_of_a_lost_node_honours_the_block(lab):
    running(lab, tolerant("edge"), tolerant("held", Replace=False), job("plain"))
    said = lab.put("/v1/what-if", LOSE)
    jobs = {one["ID"]: (one["Moved"], one["MissingAfter"], one["Stopped"], one["Interrupted"]) for one in said["Jobs"]}
    assert jobs == {"edge": (1, 0, 0, True), "held": (0, 1, 0, True), "plain": (1, 0, 0, True)}
    assert "replace = false" in said["Jobs"][0]["Reason"] and "would stay unknown" in said["Summary"]
    assert [(one["Kind"], one["JobID"]) for one in said["Stalls"]] == [
        ("disconnected", "edge"),
        ("disconnected", "held"),
    ]
    assumed = " ".join(said["Assumes"])
    assert "Replacements for edge wait out their delay" in assumed and "before lost_after passes" in assumed


@pytest.mark.parametrize("change", [{"RemoveNodes": ["n1"]}, {"Drain": [on_node("n1")]}])
def test_a_node_that_is_removed_or_drained_leaves_nothing_unknown(lab, change):
    running(lab, tolerant("held", Replace=False))
    said = lab.put("/v1/what-if", change)
    assert ([one["Moved"] for one in said["Jobs"]], said["Stalls"]) == ([1], [])


def test_the_older_fields_get_a_warning(lab):
    older = job("old", group(MaxClientDisconnect=HOUR, PreventRescheduleOnLost=True))
    warnings = lab.put("/v1/jobs", {"Job": older})["Warnings"]
    assert "max_client_disconnect is ignored" in warnings and "lost_after and replace = false" in warnings
    assert not lab.put("/v1/jobs", {"Job": tolerant("edge")})["Warnings"]


def test_a_job_that_no_other_node_suits_is_not_told_to_remove_its_node(lab):
    running(lab, tolerant("edge", Replace=False) | {"Constraints": [on_node("n1")]})
    disconnect(lab, "n1")
    found = stall(lab, "edge")
    assert found["Text"].endswith("bring n1 back.") and not found["Commands"] and "replacement" not in found["Then"]


def test_the_list_of_stalls_notices_that_another_node_has_come_to_suit(lab):
    lab.add_nodes([node("n1", meta={"rack": "a"})])
    lab.run(tolerant("edge", Replace=False) | {"Constraints": [constraint("${meta.rack}", "=", "a")]})
    disconnect(lab, "n1")
    assert stall(lab, "edge")["Text"].endswith("bring n1 back.")
    lab.add_nodes([node("n2", meta={"rack": "a"})])
    assert "bring n1 back" not in stall(lab, "edge")["Text"]


def test_stop_on_client_after_holds_a_replacement_back_in_plain_sight(lab):
    running(lab, job("edge", group(Disconnect={"StopOnClientAfter": HOUR})))
    lab.set_node_status("n1", "down")
    lab.settle()
    found = stall(lab, "edge")
    assert "stop_on_client_after" in found["Text"] and 3590 < (found["Until"] - clock.now_ns()) / SECOND <= 3600
