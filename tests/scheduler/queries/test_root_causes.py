"""What /v1/stuck and the front page lead with."""

import pytest

from tests.conformance.moves import drain
from tests.dashboard.pages.visitor import Visitor
from tests.support.builders import group, job, node, node_id


def stuck(lab, query=""):
    lab.settle()
    return lab.get(f"/v1/stuck{query}")


def lose(lab, *names):
    for name in names:
        lab.set_node_status(name, "down")
    lab.settle()


def follow_the_first_fix(lab):
    """Gives its Review page."""
    visitor = Visitor()
    review = visitor.open(visitor.open("/").value("data-source", id="fix-root")).link("Review")
    page = visitor.open(review)
    visitor.post(review, page.hidden)
    assert stuck(lab)["Causes"] == []
    return page


@pytest.fixture
def racks(lab):
    """Two racks of three nodes, each of which one job fills."""
    lab.add_nodes([node(f"n{i}", memory=1000, meta={"rack": f"rack-{7 + i // 3}", "os": "x"}) for i in range(6)])
    for number in range(6):
        lab.run(job(f"job-{number}", group(memory=900)))


def test_lost_rack_is_the_cause(lab, racks):
    lose(lab, "n0", "n1", "n2")
    found = stuck(lab)
    assert found["Summary"] == 'The 3 nodes in rack "rack-7" went down, which blocks 3 jobs.'
    first = found["Remedies"][0]
    assert [(one["ID"], one["Status"]) for one in first["Change"]["Nodes"]] == [
        (node_id(f"n{i}"), "ready") for i in range(3)
    ]
    assert (len(first["Frees"]), first["Places"]) == (3, 3)
    assert "Start the Nomad client again" in follow_the_first_fix(lab).text


def test_an_empty_node_that_went_with_its_rack_comes_back_with_it_but_no_other(lab, racks):
    spares = {"long-dead": "rack-7", "empty": "rack-7", "elsewhere": "rack-8"}
    lab.add_nodes([node(name, memory=10, meta={"rack": rack}) for name, rack in spares.items()])
    lose(lab, "long-dead")
    lab.wait(3600)
    lose(lab, "n0", "n1", "n2", "empty", "elsewhere")
    found = stuck(lab)
    assert found["Summary"].startswith('4 of the 5 nodes in rack "rack-7" went down')
    assert [one["Name"] for one in found["Remedies"][0]["Change"]["Nodes"]] == ["empty", "n0", "n1", "n2"]


def test_nodes_with_nothing_in_common_go_by_their_names(lab, racks):
    lose(lab, "n0", "n5")
    assert stuck(lab)["Summary"] == "Nodes n0 and n5 went down, which blocks 2 jobs."


def test_a_drained_rack_is_put_back_to_work(lab, racks):
    for name in ("n3", "n4", "n5"):
        drain(lab, name)
    found = stuck(lab)
    assert found["Summary"] == 'The 3 nodes in rack "rack-8" were drained, which blocks 3 jobs.'
    assert found["Remedies"][0]["Commands"][0] == f"nomad node eligibility -enable {node_id('n3')}"
    follow_the_first_fix(lab)


def test_a_dead_node_is_not_blamed_once_its_work_has_found_room(lab, racks):
    lose(lab, "n0", "n1")
    lab.add_nodes([node("new-1", memory=1000), node("new-2", memory=1000)])
    assert stuck(lab)["Causes"] == []
    for number in range(6):  # these would fit, were the dead nodes back
        lab.run(job(f"job-{number}", group(count=2, memory=900)))
    assert stuck(lab)["Summary"] == "6 jobs are blocked, by 1 cause."


def test_an_old_outage_does_not_lead_a_larger_new_problem(lab, racks):
    lose(lab, "n0", "n1")
    lab.wait(3600)
    for number in range(3):
        lab.run(job(f"typo-{number}", Datacenters=["dcl"]))
    assert stuck(lab)["Root"] is None


def test_undoing_is_not_offered_where_it_would_not_help(lab, racks):
    lose(lab, "n0", "n1", "n2")
    lab.run(job("urgent", group(count=3, memory=900), Priority=90))
    found = stuck(lab)
    assert found["Summary"].endswith("went down, which blocks 3 of the 4 waiting jobs.")
    assert "Nodes went down" not in [one["Cause"] for one in found["Remedies"]]
    assert "No dry run showed" in found["Notes"][0]


@pytest.fixture
def shared(lab):
    lab.add_nodes([node("a", memory=4000), node("b", memory=4000)])
    lab.run(job("steady", group(count=2, memory=1000)))
    lab.wait(7200)


def newcomers(lab, memory=1000):
    for name in ("one", "two", "three"):
        lab.run(job(name, group(memory=memory)))
    return stuck(lab)


def test_a_job_that_just_took_the_room_is_stopped(lab, shared):
    lab.run(job("load-test", group(count=20, memory=500)))
    found = newcomers(lab)
    assert found["Summary"] == "Job load-test took the room, which blocks 3 of the 4 waiting jobs."
    first = found["Remedies"][0]
    assert (first["Text"], first["Commands"]) == ("Stop load-test", ["nomad job stop -namespace=default load-test"])
    assert first["Cost"] == "Leaves load-test with 12 allocations fewer."
    follow_the_first_fix(lab)
    assert lab.placement("load-test")["State"] == "stopped"


def test_a_job_that_grew_is_reverted(lab, shared):
    lab.run(job("steady", group(count=8, memory=1000)))
    assert newcomers(lab)["Remedies"][0]["Text"] == "Revert steady to version 0"
    follow_the_first_fix(lab)
    assert len(lab.live("steady")) == 2


def test_no_job_is_blamed_that_came_long_before(lab, shared):
    lab.run(job("load-test", group(count=12, memory=500)))
    lab.wait(3600)
    assert newcomers(lab)["Root"] is None


def test_no_job_is_blamed_for_those_that_would_not_fit_without_it(lab, shared):
    lab.run(job("load-test", group(count=12, memory=500)))
    assert newcomers(lab, memory=3500)["Root"] is None


def test_stuck_keeps_to_its_namespace(lab):
    lab.add_nodes([node("a", memory=1000)])
    for name in ("payments", "search"):
        lab.put(f"/v1/namespace/{name}", {"Name": name})
        lab.run(job(f"{name}-api", group(memory=2000), Namespace=name))
        lab.run(job(f"{name}-sum", group(ReschedulePolicy={"Attempts": 0}), kind="batch", Namespace=name))
    lab.report(lab.get("/v1/allocations?namespace=*"), "failed")
    for query, teams in {"": ["payments", "search"], "*": ["payments", "search"], "search": ["search"]}.items():
        found = stuck(lab, f"?namespace={query}")
        assert sorted(one["Namespace"] for cause in found["Causes"] for one in cause["Jobs"]) == teams
        assert sorted(one["Namespace"] for one in found["Stalls"]) == teams
        assert sorted(one["Namespace"] for one in found["Remedies"][0]["Frees"]) == teams
    assert stuck(lab, "?namespace=default")["Summary"] == "No job is blocked in namespace default."
    assert stuck(lab, "?namespace=serach")["Summary"] == 'There is no namespace "serach".'
