"""Allocations that fail or exit in the middle of a rollout."""

import pytest

from tests.conformance.moves import act, deployment, evaluate, of_version, start, versions
from tests.support.builders import group, job, node


def begin_canary(cluster, count):
    """Gives the canary."""
    cluster.add_nodes([node("n1")])
    start(cluster, job("web", group(count=count, memory=100, Update={"Canary": 1})))
    cluster.eventually(lambda: deployment(cluster, "web")["Status"] == "successful", "the first deployment")
    cluster.run(job("web", group(count=count, memory=200, Update={"Canary": 1})))
    return of_version(cluster, "web", 1)


def test_a_canary_that_exits_is_not_replaced(cluster):
    cluster.report(begin_canary(cluster, 2), "complete")
    evaluate(cluster, "web")
    assert versions(cluster, "web") == [0, 0]
    assert deployment(cluster, "web")["Status"] == "running"
    if cluster.name == "placewise":
        [stall] = cluster.get("/v1/job/web/explain")["Stalls"]
        assert "halted by 1 exited canary" in stall["Text"]


def test_a_promoted_canarys_namesake_stays_while_the_group_is_short(cluster):
    cluster.report(begin_canary(cluster, 3), "running", healthy=True)
    cluster.report([one for one in of_version(cluster, "web", 0) if one["Name"] != "web.app[0]"], "complete")
    act(cluster, "web", "promote", All=True)
    assert versions(cluster, "web") == [0, 1, 1]
    cluster.report(of_version(cluster, "web", 1), "running", healthy=True)
    cluster.eventually(lambda: versions(cluster, "web") == [1, 1, 1], "the namesake's replacement")
    assert sorted(one["Name"] for one in cluster.live("web")) == [f"web.app[{index}]" for index in range(3)]


@pytest.mark.parametrize(("failed", "count", "running"), [(1, 2, 3), (2, 1, 2), (1, 0, 0)])
def test_a_failure_that_is_due_is_replaced_beside_a_lower_count(cluster, failed, count, running):
    cluster.add_nodes([node("n1")])
    cluster.run(job("web", group(count=3)))
    cluster.report(cluster.live("web")[:failed], "failed")
    evaluate(cluster, "web", force=True)  # they stay with their deployment, which the next version ends
    cluster.run(job("web", group(count=count)))
    assert len(cluster.live("web")) == running
    cluster.report(cluster.live("web"), "running", healthy=True)
    cluster.eventually(lambda: len(cluster.live("web")) == count, "the surplus being stopped")
