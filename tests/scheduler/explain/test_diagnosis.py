"""The cause among many reasons. test_record.py has the sentence for each check on its own."""

import pytest

from scheduler.explain.diagnosis import diagnose, summary_of
from tests.support.builders import constraint, group
from tests.support.documents import holding, job, node, snapshot, under_quota
from tests.support.failures import DRAINING, accounts, web

A, B = node("a", memory=1000, meta={"rack": "r1"}), node("b", memory=1000, meta={"disk": "ssd"})
RACK, SSD = constraint("${meta.rack}", "=", "r1"), constraint("${meta.disk}", "=", "ssd")

# The cluster and the job; the verdict, the cause, and a part of the sentence.
CASES = {
    "no nodes": (snapshot(), web(), "never", "No nodes", "the cluster has no nodes"),
    "nodes of another kind don't hide a lack of room": (
        snapshot(A, B, holding("db", "a", memory=900)),
        web(RACK),
        "room",
        "Not enough memory",
        "the only matching node has 100 MB free",
    ),
    "constraints that no node meets together": (
        snapshot(A, B),
        web(RACK, SSD),
        "never",
        "Constraints exclude each other",
        "${meta.rack} = r1 (1 node) and ${meta.disk} = ssd (1 node), but no node has both",
    ),
    "a conflict leaves out a check that has no part in it": (
        snapshot(A, B, node("c", dc="east")),
        job("web", Datacenters=["dc1"], Constraints=[RACK, SSD]),
        "never",
        "Constraints exclude each other",
        "no node has both",
    ),
    "a constraint and a driver": (
        snapshot(A, node("c", drivers=("java",))),
        web(RACK, driver="java"),
        "never",
        "No one node has all that it needs",
        "the java driver (1 node)",
    ),
    "another datacenter": (
        snapshot(A, node("c", dc="east")),
        job("web", Datacenters=["east"], Constraints=[RACK]),
        "never",
        "Matching nodes are in another datacenter",
        "datacenter east (1 node)",
    ),
    "a pool is named before a datacenter": (
        snapshot(A, node("c", dc="east", pool="gpu")),
        job("web", Datacenters=["east"]),
        "never",
        "Matching nodes are in another pool",
        "node pool default (1 node)",
    ),
    "the matching node is down": (
        snapshot(node("a", meta={"rack": "r1"}, Status="down"), B),
        web(RACK),
        "unavailable",
        "Matching nodes are down",
        "the only matching node (a) is down",
    ),
    "a fault behind another shows too": (
        snapshot(A),
        web(driver="java", memory=2000),
        "never",
        "No node with the java driver",
        "Also, it needs 2000 MB of memory",
    ),
    "too large for all but a draining node": (
        snapshot(A, node("big", **DRAINING)),
        web(memory=2000),
        "unavailable",
        "Larger than any matching node",
        "no matching node that takes work could fit it even when empty; big would fit it, but is draining",
    ),
    "too large for its datacenter only": (
        snapshot(A, node("big", dc="dc2")),
        job("web", group(memory=6000), Datacenters=["dc1"]),
        "never",
        "Larger than any matching node",
        "; no matching node could fit it even when empty",
    ),
    "too large for all but the node that it has": (
        snapshot(A, node("big")),
        web(constraint("", "distinct_hosts"), count=2, memory=2000),
        "never",
        "Larger than any matching node",
        "; no matching node that is left could fit it even when empty",
    ),
    "full, with an idle node": (
        snapshot(A, node("big", Status="down"), holding("db", "a", memory=900)),
        web(),
        "room",
        "Not enough memory",
        "big would fit it, but is down",
    ),
    "fragmented": (
        snapshot(A, B, holding("x", "a", memory=400), holding("y", "b", memory=400)),
        web(memory=800),
        "fragmented",
        "Free memory is fragmented",
        "have at most 600 MB free, though 1200 MB in all",
    ),
    "enough in all, but nothing could move": (
        snapshot(A, B, holding("x", "a", memory=600), holding("y", "b", memory=600)),
        web(memory=800),
        "room",
        "Not enough memory",
        "have at most 400 MB free.",
    ),
    "each node lacks something else": (
        snapshot(A, B, holding("x", "a", cpu=4000), holding("y", "b", ports=[80])),
        web(port=80),
        "room",
        "Port 80 is taken",
        "1 short of port 80 (http) and 1 short of 100 MHz of cpu",
    ),
    "a port that every node reserves": (
        snapshot(node("a", reserved_ports="80")),
        web(port=80),
        "never",
        "Port 80 is taken",
        "is reserved by the node on the only matching node",
    ),
    "no room and no quota": (
        under_quota(snapshot(A, holding("db", "a", memory=900)), memory_mb=1000),
        web(),
        "room",
        "Not enough memory",
        "Also, quota team has 900 of its 1000 MB of memory used",
    ),
    "a system job that suits no node": (
        snapshot(B),
        job("logs", kind="system", Constraints=[RACK]),
        "never",
        "No node meets ${meta.rack} = r1",
        "logs matches no node, so it runs nowhere",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_diagnosis(case):
    cluster, asking, verdict, cause, words = CASES[case]
    [found] = map(diagnose, accounts(cluster, asking))
    assert (found.verdict, found.cause) == (verdict, cause)
    assert words in found.sentence


def test_room_that_the_job_itself_took_is_no_second_fault():
    [found] = map(diagnose, accounts(snapshot(A), web(constraint("", "distinct_hosts"), count=2, memory=600)))
    assert found.cause == "Too few nodes for distinct_hosts"
    assert "memory" not in found.sentence


@pytest.mark.parametrize(
    ("groups", "end"), [(3, "no nodes."), (4, "1 more group waits too."), (5, "2 more groups wait too.")]
)
def test_a_summary_words_three_groups_and_counts_the_rest(groups, end):
    asking = job("shop", *(group(f"g{number}") for number in range(groups)))
    summary = summary_of([diagnose(account) for account in accounts(snapshot(), asking)])
    assert summary.count("shop's group") == 3
    assert summary.endswith(end)
