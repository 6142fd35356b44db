from collections import Counter
from random import Random

import pytest

from cluster.spec.errors import NotFound
from scheduler.studies import rebalance
from tests.support.builders import constraint, group, job, node
from tests.support.paper import Paper
from tests.support.studies import carry_out, random_cluster, running, study

DC = "${node.datacenter}"
EVEN = {"Spreads": [{"Attribute": DC, "Weight": 100}]}
WESTWARD = {"Affinities": [constraint(DC, "=", "west") | {"Weight": 100}]}


def shares(**percents):
    targets = [{"Value": value, "Percent": percent} for value, percent in percents.items()]
    return {"Spreads": [{"Attribute": DC, "Weight": 100, "SpreadTarget": targets}]}


def after_an_outage(*jobs, back=("west",), memory=8192):
    paper = Paper()
    paper.make(Nodes=[node("east", dc="east")], Jobs=list(jobs))
    paper.make(Nodes=[node(name, dc=name, memory=memory) for name in back])
    return paper


@pytest.mark.parametrize(
    ("count", "rules", "back", "moves", "in_the_east"),
    [
        (4, shares(east=50, west=50), ["west"], 2, 2),
        (10, shares(east=70, west=30), ["west"], 3, 7),
        (10, shares(east=40), ["west", "north"], 6, 4),
        (5, EVEN, ["west"], 2, 3),
        (6, EVEN, ["west", "north"], 4, 2),
        (1, EVEN, ["west"], 0, 1),
        (1, WESTWARD, ["west"], 1, 0),
        (4, {}, ["west"], 0, 4),
    ],
)
def test_it_makes_the_fewest_moves_that_restore_the_rule(count, rules, back, moves, in_the_east):
    paper = after_an_outage(job("web", group(count=count), **rules), back=back)
    result = study(paper, "rebalance")
    assert len(result.change.stop_allocs) == len(result.commands) == moves
    carry_out(paper, result.change)
    assert paper.where("web").count("east") == in_the_east
    assert not study(paper, "rebalance").groups


def test_it_shows_before_and_after():
    result = study(after_an_outage(job("web", group(count=4), **EVEN)), "rebalance")
    [web] = result.groups
    assert result.summary == "Moving 2 allocations restores the balance of web."
    assert (web.balances[0].before, web.balances[0].after) == ({"east": 4, "west": 0}, {"east": 2, "west": 2})
    assert [(move.from_, move.to) for move in web.moves] == [("east", "west")] * 2


def test_nothing_is_stopped_that_would_only_come_back():
    paper = after_an_outage(job("web", group(count=6, memory=1000), **EVEN), memory=1500)
    result = study(paper, "rebalance")
    assert len(result.change.stop_allocs) == 1 and not result.groups[0].restored
    carry_out(paper, result.change)
    result = study(paper, "rebalance")
    assert not result.change.stop_allocs and result.summary == "web stays out of balance."


def test_two_jobs_are_not_promised_the_same_room():
    paper = after_an_outage(*(job(name, group(count=2, memory=1000), **EVEN) for name in "ab"), memory=1500)
    assert [(one.id, len(one.moves)) for one in study(paper, "rebalance").groups] == [("a", 1), ("b", 0)]


def test_nothing_is_evicted_and_nothing_is_stopped_that_finds_no_node():
    paper = after_an_outage(job("web", group(count=2, memory=1000), Priority=90, **EVEN), memory=1500)
    paper.make(Job=job("lowly", group(memory=1000), Priority=10, Datacenters=["west"]))
    paper.make(Nodes=[node("east", dc="east") | {"SchedulingEligibility": "ineligible"}])
    assert not study(paper, "rebalance").change.stop_allocs
    paper.make(SchedulerConfig={"PreemptionConfig": {"ServiceSchedulerEnabled": True}})
    assert not study(paper, "rebalance").change.stop_allocs


def test_a_job_that_would_go_dark_is_warned_of():
    result = study(after_an_outage(job("solo", **WESTWARD)), "rebalance")
    assert result.groups[0].interrupted and "solo would be interrupted" in result.summary


def test_batch_work_and_a_job_in_the_middle_of_its_deployment_are_left_alone():
    sums, web = job("sums", group(count=2), kind="batch", **EVEN), job("web", group(count=4, memory=3000), **EVEN)
    result = study(after_an_outage(sums, web, memory=1000), "rebalance")
    assert [one.id for one in result.groups] == ["web"] and "its deployment has not ended" in result.groups[0].summary


def test_it_keeps_to_the_job_that_is_named():
    paper = after_an_outage(*(job(name, group(count=2), **EVEN) for name in "ab"))
    assert [one.id for one in study(paper, "rebalance", JobID="b").groups] == ["b"]
    with pytest.raises(NotFound, match='"b" in namespace "team"'):
        study(paper, "rebalance", JobID="b", Namespace="team")


@pytest.mark.parametrize(("limit", "moves"), [({"MOST_MOVES": 1}, 1), ({"WORK_TO_CONFIRM": 0.1}, 0)])
def test_past_a_limit_it_offers_only_what_was_confirmed_and_says_so(monkeypatch, limit, moves):
    monkeypatch.setattr(rebalance, *limit.popitem())
    result = study(after_an_outage(*(job(name, group(count=2), **EVEN) for name in "ab")), "rebalance")
    assert len(result.change.stop_allocs) == moves and "reached its limit" in result.notes[0]


@pytest.mark.parametrize("seed", range(20))
def test_the_moves_come_true_and_harm_nothing(seed):
    paper = random_cluster(Random(seed), size=12)
    result, before = study(paper, "rebalance"), running(paper)
    dark = carry_out(paper, result.change).uptime.interrupted
    assert not before - running(paper)
    assert {id for _, id in dark} == {one.id for one in result.groups if one.interrupted}
    for told in (one for one in result.groups if one.moves):
        live = paper.live(told.id)
        assert {(move.name, move.to) for move in told.moves} <= {(one.name, one.node_name) for one in live}
        assert any(balance.before != balance.after for balance in told.balances)
        if told.balances[0].rule == f"spread over {DC}":
            hosts = (paper.world.snapshot.fleet.node(one.node_id) for one in live)
            assert Counter(host.datacenter for host in hosts) == +Counter(told.balances[0].after)
