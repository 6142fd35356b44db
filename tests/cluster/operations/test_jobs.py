"""Every way to make a job place something obeys the rules of registering one."""

import pytest

from tests.support.builders import group, job, node, node_id
from tests.support.clusters import ApiError


@pytest.fixture
def orphan(lab):
    """A service whose allocation ended by itself, in a namespace that was then deleted."""
    lab.add_nodes([node("a")])
    lab.quota("team", MemoryMB=200)
    for memory in (100, 128):
        lab.run(job("web", group(memory=memory), Namespace="team"))
    [allocation] = [one for one in lab.get("/v1/allocations?namespace=team") if one["DesiredStatus"] == "run"]
    lab.report([allocation], "complete")
    lab.call("DELETE", "/v1/namespace/team")
    return allocation


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("job/web/scale", {"Count": 5, "Target": {"Group": "app"}}),
        ("job/web/revert", {"JobVersion": 0}),
        ("job/web/evaluate", {}),
        ("allocation/{ID}/stop", {}),
    ],
)
def test_nothing_is_placed_into_a_deleted_namespace(lab, orphan, path, body):
    with pytest.raises(ApiError, match='400 job "web" is in nonexistent namespace "team"'):
        lab.put(f"/v1/{path.format(**orphan)}?namespace=team", body)


def test_a_node_that_comes_back_does_not_revive_a_job_in_a_deleted_namespace(lab, orphan):
    for status in ("down", "ready"):
        lab.put(f"/v1/node/{node_id('a')}/status", {"Status": status})
    lab.settle()
    assert [one["ClientStatus"] for one in lab.get("/v1/allocations?namespace=*")] == ["complete"] * 2


def test_a_revert_is_refused_while_registration_is_off(lab):
    for memory in (100, 200):
        lab.run(job("web", group(memory=memory)))
    lab.put("/v1/operator/scheduler/configuration", {"RejectJobRegistration": True})
    with pytest.raises(ApiError, match="disabled by the scheduler configuration"):
        lab.put("/v1/job/web/revert", {"JobVersion": 0})
    assert lab.get("/v1/job/web")["Version"] == 1
    assert "can't be run just now" in lab.put("/v1/explain", {"Job": job("web")})["Warnings"][0]
