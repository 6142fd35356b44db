"""The funnel counts each node once, and the node table gives all its reasons."""

import pytest

from scheduler.explain.funnel import NodeQuery, explain_group
from tests.support.builders import constraint, group
from tests.support.documents import holding, job, node, snapshot
from tests.support.failures import FAILURES, accounts, web

LINUX = "${attr.kernel.name} = linux"
WINDOWS = {"kernel.name": "windows"}
CLUSTER = snapshot(
    node("down-and-small", Status="down", memory=100),
    node("windows", attrs=WINDOWS),
    node("windows-and-small", attrs=WINDOWS, memory=100),
    node("small", memory=100),
    node("nearly", memory=1000),
    holding("db", "nearly", memory=300, id="1"),
    holding("db", "nearly", memory=100, id="2"),
    holding("cache", "nearly", memory=150),
)


def explained(**query):
    [account] = accounts(CLUSTER, web(constraint("${attr.kernel.name}", "=", "linux"), memory=500))
    return explain_group(account, NodeQuery(**query))


def test_a_node_leaves_the_funnel_at_its_first_reason():
    assert [(step.kind, step.reason, step.removed, step.left) for step in explained().funnel] == [
        ("unavailable", "down", 1, 4),
        ("filtered", LINUX, 2, 2),
        ("exhausted", "memory", 2, 0),
    ]


def test_each_check_is_counted_on_its_own_and_those_not_asked_for_only_if_they_fail():
    assert {check.reason: check.passes for check in explained().checks} == {
        "down": 4,
        "datacenter": 5,
        "node pool": 5,
        LINUX: 3,
        "missing drivers": 5,
        "cpu": 5,
        "memory": 1,
        "disk": 5,
    }


# The query, the nodes on its page with the nearest first, and how many match.
QUERIES = {
    "all": ({}, ["nearly", "small", "windows", "down-and-small", "windows-and-small"], 5),
    "a page": ({"offset": 1, "limit": 2}, ["small", "windows"], 5),
    "a reason, first or not": ({"reason": "memory"}, ["nearly", "small", "down-and-small", "windows-and-small"], 4),
    "a step has those that it counts": ({"step": "memory"}, ["nearly", "small"], 2),
    "a search": ({"search": " AND-s"}, ["down-and-small", "windows-and-small"], 2),
    "a search within a step": ({"search": "small", "step": LINUX}, ["windows-and-small"], 1),
    "a kind": ({"reason": "filtered"}, ["windows", "windows-and-small"], 2),
    "a name wins over the start of an ID": ({"node": "windows"}, ["windows"], 1),
    "the start of an ID": ({"node": "wind"}, ["windows", "windows-and-small"], 2),
    "too short a start": ({"node": "win"}, [], 0),
    "an unknown reason": ({"reason": "luck"}, [], 0),
}


@pytest.mark.parametrize("case", QUERIES)
def test_the_node_table(case):
    query, names, matching = QUERIES[case]
    told = explained(**query)
    assert ([row.name for row in told.nodes], told.nodes_matching, told.node_count) == (names, matching, 5)


def test_a_shortage_has_its_numbers_and_its_holders_by_job():
    [reason] = explained(node="nearly").nodes[0].reasons
    assert (reason.needed, reason.have, reason.capacity) == (500, 450, 1000)
    assert [(holder.job_id, holder.amount) for holder in reason.holders] == [("db", 400), ("cache", 150)]


def test_the_cores_of_several_tasks_make_one_reason():
    first = group(cpu=0, resources={"Cores": 5})
    both = {**first, "Tasks": [*first["Tasks"], {**first["Tasks"][0], "Name": "second"}]}
    [account] = accounts(snapshot(node("a", cores=4)), job("web", both))
    reasons = explain_group(account, NodeQuery()).nodes[0].reasons
    assert [reason.needed for reason in reasons if reason.reason == "cores"] == [10]


@pytest.mark.parametrize("case", FAILURES)
def test_the_funnel_ends_with_no_node_unless_only_a_quota_is_in_the_way(case):
    for account in accounts(*FAILURES[case]):
        told = explain_group(account, NodeQuery())
        left = told.node_count - sum(step.removed for step in told.funnel)
        assert left == (1 if told.verdict == "quota" else 0)
