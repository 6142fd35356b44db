"""Nodes that fall silent, and allocations with a disconnect block."""

import pytest

from tests.conformance.moves import alloc, start
from tests.support.builders import SECOND, group, job, node, node_id
from tests.support.disconnects import HOUR, NEVER, disconnect, reaches, reconnect, states, tolerant
from tests.support.expect import has, only, same

UNKNOWN, LOST, NEW = "n1 run/unknown", "n1 stop/lost", "n2 run/pending"


def on_first_node(cluster, *specs, **second):
    """Runs them on n1, adds n2, and gives their allocations."""
    cluster.add_nodes([node("n1")])
    for spec in specs:
        start(cluster, spec)
    originals = [one for spec in specs for one in cluster.live(spec["ID"])]
    cluster.add_nodes([node("n2", **second)])
    cluster.settle()
    return originals


def delayed(cluster, name):
    return {one["TriggeredBy"] for one in cluster.evals(name, "pending")}


def summary(cluster, name):
    return cluster.get(f"/v1/job/{name}/summary")["Summary"]["app"]


def replaced(cluster, name):
    reaches(cluster, name, UNKNOWN, NEW)
    cluster.report([one for one in cluster.live(name) if one["NodeName"] == "n2"], "running")


def test_an_unknown_allocation_is_replaced_after_the_reschedule_delay(cluster):
    original, _ = on_first_node(cluster, tolerant("edge"), job("plain", group(Update={"MaxParallel": 0})))
    disconnect(cluster, "n1")
    has(cluster.get(f"/v1/node/{node_id('n1')}"), "the node", Status="disconnected")
    same((states(cluster, "plain"), states(cluster, "edge")), ([LOST, NEW], [UNKNOWN]), "the states at once")
    has(alloc(cluster, original), "the original", ClientDescription="alloc is unknown since its node is disconnected")
    same(delayed(cluster, "edge"), {"alloc-reschedule", "max-disconnect-timeout"}, "delayed evaluations")
    reaches(cluster, "edge", UNKNOWN, NEW)
    replacement = alloc(cluster, only([one for one in cluster.allocs("edge") if one["NodeName"] == "n2"], "new ones"))
    has(replacement, "the replacement", Name=original["Name"], PreviousAllocation=original["ID"])
    has(summary(cluster, "edge"), "the summary", Unknown=1, Starting=1, Running=0, Lost=0)


def test_some_wait_for_lost_after(cluster):
    """With replace = false, with rescheduling off, and batch work. One that was replaced is not replaced again."""
    brief = 9 * SECOND
    waiting = [tolerant("held", brief, Replace=False), tolerant("off", brief, policy=NEVER)]
    waiting.append(tolerant("batch", brief, kind="batch"))
    on_first_node(cluster, *waiting, tolerant("prompt", brief), tolerant("patient", Replace=False))
    disconnect(cluster, "n1")
    reaches(cluster, "prompt", UNKNOWN, NEW)
    same([states(cluster, spec["ID"]) for spec in waiting], [[UNKNOWN]] * 3, "the states past the reschedule delay")
    for name in ("held", "off", "batch", "prompt"):
        reaches(cluster, name, LOST, NEW)
    has(summary(cluster, "held"), "the summary", Unknown=0, Lost=1, Starting=1)
    same((states(cluster, "patient"), delayed(cluster, "patient")), ([UNKNOWN], {"max-disconnect-timeout"}), "the last")


def test_reconcile_picks_the_one_that_stays(cluster):
    """The second node is the fuller one, and so has the better score."""
    winners = {"keep_original": "n1", "keep_replacement": "n2", "longest_running": "n1", "best_score": "n2"}
    specs = [*(tolerant(name, Reconcile=name) for name in winners), tolerant("alone", Replace=False)]
    originals = on_first_node(cluster, *specs, memory=520, cpu=410)
    disconnect(cluster, "n1")
    for name in winners:
        replaced(cluster, name)
    reconnect(cluster, "n1", originals)
    for name, winner in winners.items():
        reaches(cluster, name, *(f"{host} {'run' if host == winner else 'stop'}/running" for host in ("n1", "n2")))
        assert "reconnect" in {one["TriggeredBy"] for one in cluster.evals(name)}
    reaches(cluster, "alone", "n1 run/running")
    stopped = only([one for one in cluster.allocs("keep_original") if one["DesiredStatus"] == "stop"], "stopped ones")
    has(stopped, "the replacement", DesiredDescription="alloc not needed due to disconnected client reconnect")


def test_an_original_that_stayed_is_replaced_when_its_node_falls_silent_again(cluster):
    originals = on_first_node(cluster, tolerant("edge", Reconcile="keep_original"))
    disconnect(cluster, "n1")
    replaced(cluster, "edge")
    reconnect(cluster, "n1", originals)
    disconnect(cluster, "n1")
    reaches(cluster, "edge", UNKNOWN, "n2 stop/running", NEW)


def test_a_newer_version_outlasts_the_original(cluster):
    spec = tolerant("edge", Reconcile="keep_original")
    originals = on_first_node(cluster, spec)
    disconnect(cluster, "n1")
    replaced(cluster, "edge")
    spec["TaskGroups"][0]["Tasks"][0]["Config"]["image"] = "app:2"
    cluster.run(spec)
    reconnect(cluster, "n1", originals)
    reaches(cluster, "edge", "n1 stop/running", "n2 stop/running", NEW)


def test_a_node_that_is_down_keeps_only_what_must_not_be_replaced(cluster):
    specs = tolerant("edge"), tolerant("held", Replace=False), tolerant("bare", 0, Replace=False)
    on_first_node(cluster, *specs, tolerant("agent", kind="system", Replace=False))
    disconnect(cluster, "n1", "down")
    wanted = {"edge": [LOST, NEW], "held": [UNKNOWN], "bare": [LOST, NEW], "agent": [LOST, NEW]}
    same({name: states(cluster, name) for name in wanted}, wanted, "the states")
    cluster.put(f"/v1/node/{node_id('n1')}/purge")
    reaches(cluster, "held", LOST, NEW)


def test_what_has_not_started_is_lost(cluster):
    cluster.add_nodes([node("n1")])
    cluster.run(tolerant("edge", Replace=False))
    cluster.add_nodes([node("n2")])
    disconnect(cluster, "n1")
    same(states(cluster, "edge"), [LOST, NEW], "the states")


def test_a_system_job_takes_its_allocation_back(cluster):
    originals = on_first_node(cluster, tolerant("agent", kind="system"))
    disconnect(cluster, "n1")
    same(states(cluster, "agent"), [UNKNOWN, NEW], "the states")
    reconnect(cluster, "n1", originals)
    reaches(cluster, "agent", "n1 run/running", NEW)


def test_an_unknown_allocation_is_updated_but_not_moved(cluster):
    spec = tolerant("edge", Replace=False)
    [original] = on_first_node(cluster, spec)
    disconnect(cluster, "n1")
    cluster.put(f"/v1/allocation/{original['ID']}/stop")
    cluster.settle()
    same(states(cluster, "edge"), [UNKNOWN], "the states after a stop")
    spec["TaskGroups"][0]["Tasks"][0]["Config"]["image"] = "app:2"
    cluster.run(spec)
    same(states(cluster, "edge"), ["n1 stop/unknown", NEW], "the states after an update")


def test_a_replacement_waits_for_stop_on_client_after(cluster):
    on_first_node(cluster, tolerant("edge", 0, StopOnClientAfter=6 * SECOND))
    disconnect(cluster, "n1", "down")
    same((states(cluster, "edge"), delayed(cluster, "edge")), ([LOST], {"alloc-failure"}), "the states at once")
    reaches(cluster, "edge", LOST, NEW)


@pytest.mark.parametrize("status", ["disconnected", "down"])
def test_the_older_fields_do_nothing(cluster, status):
    older = {"MaxClientDisconnect": HOUR, "PreventRescheduleOnLost": True, "StopAfterClientDisconnect": HOUR}
    on_first_node(cluster, job("old", group(Update={"MaxParallel": 0}, ReschedulePolicy=NEVER, **older)))
    disconnect(cluster, "n1", status)
    same(states(cluster, "old"), [LOST, NEW], "the states")
