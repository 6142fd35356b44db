"""What previews say, with no database."""

import pytest

from cluster.spec.admission import admit
from scheduler.explain import what_if
from scheduler.explain.remedies import advise
from scheduler.explain.remedies.drafts import Draft
from scheduler.explain.what_if import preview_drafts
from tests.support.builders import constraint, group, job, node, node_id
from tests.support.paper import Paper

RACK_1 = [constraint("${meta.rack}", "=", "r1")]


@pytest.fixture(params=[True, False], ids=["nodes report", "at once"])
def paper(request):
    return Paper(wait_for_reports=request.param)


def draft(paper, spec):
    return preview_drafts(paper.world, [admit(spec).job])[0]


def remedies(paper, missing=1, namespace="default"):
    return advise(paper.world, Draft(paper.world.job((namespace, "web"))), {"app": missing})["app"].remedies


@pytest.mark.parametrize(
    ("count", "update", "interrupted"),
    [
        (3, {}, False),
        (1, {}, True),
        (2, {"MaxParallel": 2}, True),
        (3, {"MaxParallel": 0}, True),
        (1, {"Canary": 1}, False),
    ],
)
def test_every_replacement_is_counted_and_a_gap_is_told(paper, count, update, interrupted):
    paper.make(Nodes=[node("a")], Job=job("web", group(count=count)))
    web = paper.impacts(Job=job("web", group(count=count, memory=200), Update=update))["web"]
    assert (web.replaced, web.placed, web.moved, web.stopped, web.interrupted) == (count, 0, 0, 0, interrupted)


def test_an_update_in_place_replaces_nothing(paper):
    paper.make(Nodes=[node("a")], Job=job("web"))
    web = paper.impacts(Job=job("web", group(count=3), Priority=60))["web"]
    assert (web.replaced, web.placed, web.interrupted) == (0, 2, False)


def test_a_job_that_loses_all_its_nodes_goes_dark_though_it_moves(paper):
    paper.make(Nodes=[node("a", meta={"rack": "r1"})], Job=job("ledger", group(count=3)))
    paper.make(Nodes=[node("b")])
    assert paper.what_if(Lose=RACK_1).summary == (
        "3 allocations of ledger would move. ledger would be interrupted (nothing running, at least for a moment)."
    )
    assert paper.what_if(Drain=RACK_1).summary == "3 allocations of ledger would move."


def test_the_drain_flag_alone_is_a_drain(paper):
    paper.make(Nodes=[node("a")], Job=job("web", group(count=2)))
    paper.make(Nodes=[node("b")])
    assert paper.impacts(Nodes=[node("a") | {"Drain": True}])["web"].moved == 2


def test_a_drain_that_would_stall_says_for_what(paper):
    paper.make(
        Nodes=[node("a", memory=1000)],
        Jobs=[job("web", group(count=3, memory=300)), job("sum", group(memory=50), kind="batch")],
    )
    answer = paper.what_if(Nodes=[node("a", memory=1000) | {"DrainStrategy": {"Deadline": 0}}, node("b", memory=100)])
    batch, web = answer.stalls
    assert answer.summary.endswith("1 drain would not end, held up by sum and web.")
    assert (batch.kind, batch.text) == ("drain", "1 allocation of sum stays on a until the batch work ends.")
    assert (web.node_id, len(web.allocs), web.until) == (node_id("a"), 2, 0)
    assert web.text.startswith("2 allocations of web stay on a until a replacement runs.") and "300 MB" in web.text


def test_it_says_what_it_assumed(paper):
    paper.make(Nodes=[node("a")], Jobs=[job("web"), job("sum", kind="batch")])
    paper.make(Nodes=[node("b")])
    jobs = [
        job("web", group(memory=200), Update={"Canary": 1}),
        job("cron", kind="batch", Periodic={"Specs": ["@daily"]}),
    ]
    assert paper.what_if(Jobs=jobs, Drain=[constraint("${node.unique.name}", "=", "a")]).assumes[2:] == [
        "Someone promotes the canaries of web.",
        "The drain of a waits until its deadline, then stops what is left.",
        "One launch stands for cron.",
    ]


def test_a_later_step_of_a_rollout_evicts(paper):
    config = {"PreemptionConfig": {"ServiceSchedulerEnabled": True}}
    jobs = [job("web", group(count=2, memory=200), Priority=90), job("low", group(memory=400))]
    paper.make(SchedulerConfig=config, Nodes=[node("a", memory=1000)], Jobs=jobs)
    low = paper.impacts(Job=job("web", group(count=2, memory=400), Priority=90))["low"]
    assert (low.evicted, low.missing_after) == (1, 1)


def test_a_job_that_shrinks_frees_one_that_waits(paper):
    paper.make(
        Nodes=[node("a", memory=1000)], Jobs=[job("web", group(count=2, memory=500)), job("next", group(memory=700))]
    )
    waiting = paper.impacts(Job=job("web", group(count=2, memory=100)))["next"]
    assert (waiting.missing_before, waiting.missing_after, waiting.placed) == (1, 0, 1)


def test_what_a_loss_strands_gets_a_fix_that_does_not_undo_it(paper):
    nodes = [node(name, memory=1000, meta={"rack": rack}) for name, rack in (("a", "r1"), ("b", "r1"), ("c", "r2"))]
    paper.make(Nodes=nodes, Jobs=[job(name, group(memory=900)) for name in ("x", "y", "z")])
    [fix] = paper.what_if(Lose=RACK_1).remedies
    assert (fix.text, fix.places, len(fix.frees)) == ("Add 2 nodes like c", 2, 2)


def test_a_draft_whose_rollout_cannot_finish_does_not_fit(paper):
    paper.make(Nodes=[node(name, memory=2000) for name in "ab"], Job=job("web", group(count=4, memory=100)))
    found = draft(paper, job("web", group(count=4, memory=1500)))
    assert found.state == "blocked"
    assert found.summary.startswith("The rollout would stop after replacing 2 of 4. 1 replacement for web would be")
    assert draft(paper, job("web", group(count=5, memory=200))).summary == (
        "web fits: 1 allocation would be placed, and 4 replaced."
    )


def test_a_draft_that_is_cut_short_never_fits(paper, monkeypatch):
    paper.make(Nodes=[node("a")], Job=job("web", group(count=30)))
    monkeypatch.setattr(what_if, "WORK", 10)
    found = draft(paper, job("web", group(count=30, memory=200)))
    assert (found.state, found.preview.cut_short) == ("pending", True)
    assert found.summary.startswith("web is not proven to fit.")


def test_a_remedy_finishes_the_rollout(paper):
    paper.make(Nodes=[node(name, memory=600) for name in "abc"], Job=job("web", group(count=3, memory=500)))
    paper.make(Job=job("web", group(count=3, memory=900)))
    assert [(remedy.text.partition(" like")[0], remedy.places) for remedy in remedies(paper)] == [
        ("Lower memory from 900 to 600 MB", 1),
        ("Add 3 nodes", 1),
    ]


def test_a_canary_with_no_room_can_be_rolled_instead(paper):
    paper.make(Nodes=[node(name) for name in "ab"], Job=job("web", group(count=2, port=80)))
    paper.make(Job=job("web", group(count=2, port=80, memory=200), Update={"Canary": 1}))
    costs = {remedy.text: remedy.cost for remedy in remedies(paper)}
    assert costs["Use a rolling update with no canary"] == (
        "No other job is disturbed. 2 running allocations of this job will be replaced, and so restart."
    )


def test_a_quota_is_raised_for_the_most_that_a_rollout_holds_at_once(paper):
    limit = {"Name": "team", "Limits": [{"Region": "global", "RegionLimit": {"MemoryMB": 400}}]}
    paper.make(Nodes=[node("a")], Quotas=[limit], Job=job("web", group(count=2, memory=200), Namespace="team"))
    paper.make(Job=job("web", group(count=2, memory=150), Namespace="team", Update={"Canary": 1}))
    assert "Raise quota team from 400 to 550 MB of memory" in [
        remedy.text for remedy in remedies(paper, namespace="team")
    ]
