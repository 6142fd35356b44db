"""What is stuck is listed with its cause as it is now, also where no blocked evaluation waits."""

import pytest

from cluster import models, operations
from cluster.spec.change import admit_change
from cluster.spec.standing import Outcome
from scheduler.worker import refreshing
from scheduler.worker.following import Explainer
from tests.dashboard.pages.visitor import Visitor
from tests.support.builders import SECOND, constraint, group, job, node, node_id

MISTYPED = {"Constraints": [constraint("${meta.rol}", "=", "edge")]}


def stuck(lab):
    return {entry["ID"]: cause["Cause"] for cause in lab.get("/v1/stuck")["Causes"] for entry in cause["Jobs"]}


def remedies(lab):
    return lab.explain("web")["Groups"]["app"]["Remedies"]


def applied(lab, remedy):
    operations.apply_change(admit_change(remedy["Change"]))
    lab.settle()
    return lab.placement("web")["State"]


def test_figures_and_the_cause_follow_room_that_shrinks(lab):
    lab.add_nodes([node("a", memory=1000), node("b", memory=1000)])
    lab.run(job("first", group(count=2, memory=400), Constraints=[constraint("", "distinct_hosts")]))
    lab.run(job("web", group(memory=800)))
    assert stuck(lab) == {"web": "Free memory is fragmented"}
    lab.wait(3)
    lab.run(job("second", group(count=2, memory=523)))
    evaluations = lab.evals("web")
    lab.wait(1)
    assert stuck(lab) == {"web": "Not enough memory"}
    assert "at most 77 MB free" in lab.placement("web")["Summary"] == lab.explain("web")["Summary"]
    assert lab.evals("web") == evaluations


def test_figures_follow_the_use_of_a_quota(lab):
    lab.add_nodes([node("a")])
    lab.quota("team", MemoryMB=1000)
    for name, memory in (("web", 2000), ("small", 123)):
        lab.submit(job(name, group(memory=memory), Namespace="team"))
        lab.wait(3)
    assert "123 of its 1000 MB" in lab.placement("web", "team")["Summary"]


def test_refreshing_comes_to_rest(lab, django_assert_max_num_queries):
    lab.add_nodes([node("a", memory=1000)])
    for name, memory in (("web", 2000), ("small", 100)):
        lab.run(job(name, group(memory=memory)))
    lab.wait(3)
    index = models.Ledger.read().index
    with django_assert_max_num_queries(3):
        assert not lab.refresher.run_round()
    lab.wait(3)
    assert models.Ledger.read().index == index


def test_refreshing_gives_way_to_a_burst_but_not_for_ever(lab):
    lab.add_nodes([node("a", memory=1000)])
    lab.run(job("web", group(memory=2000)))
    lab.refresher.spend(0)  # a burst is counted from the turn before
    said = []
    for turn in range(4):
        for number in range(6):
            lab.run(job(f"small-{turn}-{number}", group(memory=10)))
        lab.refresher.spend(0)
        said.append("1000 MB free" in lab.placement("web")["Summary"])
    assert said == [True, True, True, False]


def test_a_refresh_does_not_undo_a_pass_that_overtook_it(lab, monkeypatch):
    lab.add_nodes([node("a", memory=1000)])
    for name, memory in (("web", 2000), ("small", 100)):
        lab.run(job(name, group(memory=memory)))
    writing = refreshing.writing

    def overtaken(origin):
        lab.run(job("web", group(memory=3000)))
        return writing(origin)

    monkeypatch.setattr(refreshing, "writing", overtaken)
    lab.refresher.run_round()
    assert "3000 MB" in lab.placement("web")["Summary"]


@pytest.mark.parametrize(("kind", "state"), [("system", "blocked"), ("sysbatch", "failed")])
@pytest.mark.parametrize(
    ("fields", "fix"),
    [(MISTYPED, "Correct ${meta.rol} to ${meta.role}"), ({"Datacenters": ["dc11"]}, "Correct datacenter dc11 to dc1")],
    ids=["constraint", "datacenter"],
)
def test_a_job_on_every_node_that_matches_none_is_stuck(lab, kind, state, fields, fix):
    lab.add_nodes([node(name, meta={"role": "edge"}) for name in "ab"])
    draft = lab.put("/v1/explain", {"Job": job("web", kind=kind, **fields)})
    assert (draft["State"], draft["Groups"]["app"]["Remedies"][0]["Text"]) == (state, fix)
    lab.run(job("web", kind=kind, **fields))
    assert (lab.placement("web")["State"], list(stuck(lab)), lab.evals("web", "blocked")) == (state, ["web"], [])
    assert lab.get("/v1/stuck")["Remedies"][0]["Places"] == 2
    assert "web matches no node" in Visitor().open("/").text
    first = remedies(lab)[0]
    assert (first["Text"], first["Places"], applied(lab, first)) == (fix, 2, "placed")
    assert (lab.where("web"), stuck(lab)) == (["a", "b"], {})


@pytest.mark.parametrize(("kind", "end"), [("system", "on a"), ("sysbatch", "on a, and run the job again")])
def test_a_node_can_be_made_to_match(lab, kind, end):
    lab.add_nodes([node("a")])
    lab.run(job("web", kind=kind, Constraints=[constraint("${meta.role}", "=", "edge")]))
    first = remedies(lab)[0]
    assert (first["Text"], applied(lab, first)) == (f"Set meta role = edge {end}", "placed")


def test_a_system_job_is_stuck_once_an_edit_has_stopped_it_everywhere(lab):
    lab.add_nodes([node("a", meta={"role": "edge"})])
    lab.run(job("web", kind="system"))
    lab.run(job("web", kind="system", **MISTYPED))
    assert (lab.where("web"), lab.placement("web")["State"]) == ([], "blocked")


def test_a_system_job_is_stuck_while_all_its_nodes_are_down_and_a_preview_says_so(lab):
    lab.add_nodes([node("a")])
    lab.run(job("web", kind="system"))
    [impact] = lab.put("/v1/what-if", {"Lose": [constraint("${node.unique.name}", "=", "a")]})["Jobs"]
    assert (impact["MissingAfter"], "is down" in impact["Reason"]) == (1, True)
    lab.set_node_status("a", "down")
    lab.settle()
    assert stuck(lab) == {"web": "Matching nodes are down"}
    lab.put(f"/v1/node/{node_id('a')}/purge")
    lab.wait(1)
    assert stuck(lab) == {"web": "No nodes"}
    lab.add_nodes([node("b")])
    lab.settle()
    assert (stuck(lab), lab.where("web")) == ({}, ["b"])


def test_a_system_job_that_an_earlier_release_called_placed_is_found(lab):
    lab.add_nodes([node("a")])
    lab.run(job("web", kind="system", **MISTYPED))
    with operations.writing() as write:
        write.conclude(("default", "web"), Outcome(nodes_wanted={"app": 0}))
    lab.wait(1)
    assert lab.placement("web")["State"] == "blocked"


@pytest.fixture(params=["new job", "rollout"])
def past_its_deadline(request, lab):
    """One of two allocations of 600 MB has a node."""
    lab.add_nodes([node("a", memory=1000)])
    if request.param == "rollout":
        lab.run(job("web", group(count=2, memory=300)))
    lab.run(job("web", group(count=2, memory=600)))
    since = lab.get("/v1/stuck")["Causes"][0]["Since"]
    lab.ahead += 601 * SECOND
    lab.settle()
    assert lab.get("/v1/job/web/deployment")["Status"] == "failed"
    assert lab.get("/v1/stuck")["Causes"][0]["Since"] == since


@pytest.mark.parametrize("words", ["Lower memory", "Add 1 node like a, and run the job again with a longer deadline"])
def test_the_cause_and_the_remedies_outlive_the_progress_deadline(lab, past_its_deadline, words):
    told = lab.explain("web")
    assert (told["State"], stuck(lab)) == ("failed", {"web": "Not enough memory"})
    assert "600 MB of memory" in told["Summary"] and "progress deadline" in told["Summary"]
    assert told["Summary"] == lab.placement("web")["Summary"]
    assert lab.get("/v1/stuck")["Summary"] == "1 job is stuck, by 1 cause."
    assert lab.get("/v1/stuck")["Remedies"]
    assert applied(lab, next(remedy for remedy in remedies(lab) if remedy["Text"].startswith(words))) == "placed"
    assert (len(lab.live("web")), stuck(lab)) == (2, {})


def test_room_that_comes_too_late_leaves_it_stuck_until_it_is_run_again(lab, past_its_deadline):
    lab.add_nodes([node("b")])
    lab.wait(1)
    assert stuck(lab) == {"web": "Has room now, but is not tried again"}
    [fix] = lab.get("/v1/stuck")["Remedies"]
    assert [remedy["Change"] for remedy in lab.explain("web")["Remedies"]] == [fix["Change"]]
    visitor = Visitor()
    review = visitor.review("/jobs/default/web", "Run the job again with a longer deadline")
    visitor.post(review.url, review.hidden)
    lab.settle()
    assert (fix["Places"], lab.placement("web")["State"]) == (1, "placed")


def test_a_sysbatch_job_whose_node_came_too_late_has_only_to_be_run_again(lab):
    lab.run(job("web", kind="sysbatch"))
    lab.add_nodes([node("a")])
    lab.wait(1)
    assert stuck(lab) == {"web": "Has room now, but is not tried again"}
    [remedy] = lab.explain("web")["Remedies"]
    assert (remedy["Text"], remedy["Places"], applied(lab, remedy)) == ("Run the job again", 1, "placed")


def test_a_mirrors_explainer_finds_the_same_causes(lab, past_its_deadline):
    for kind in ("system", "sysbatch"):
        lab.run(job(kind, kind=kind, **MISTYPED))
    causes, explainer = stuck(lab), Explainer()
    with operations.writing() as write:
        for name in causes:
            write.conclude(("default", name), Outcome())
    assert (len(causes), stuck(lab)) == (3, {})
    while explainer.run_round():
        pass
    assert stuck(lab) == causes


def test_a_parameterized_job_is_not_placed_while_a_launch_is_blocked(lab):
    lab.add_nodes([node("a", memory=1000)])
    lab.submit(job("task", group(memory=1200), kind="batch", ParameterizedJob={}))
    child = lab.put("/v1/job/task/dispatch", {})["DispatchedJobID"]
    lab.settle()
    told = lab.explain("task")
    assert told["State"] == "pending" and told["Summary"].startswith(f"A launch of task could not be placed. {child}")
    lab.add_nodes([node("b")])
    lab.settle()
    assert lab.placement("task")["State"] == "placed"
