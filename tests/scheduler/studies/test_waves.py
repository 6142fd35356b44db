from random import Random

import pytest
from msgspec.structs import replace

from cluster.spec.errors import Invalid
from scheduler.studies.waves import search
from tests.support.builders import constraint, group, job, node, node_id, on_node
from tests.support.paper import Paper
from tests.support.studies import carry_out, random_cluster, running, study


def cluster(sizes, *jobs, wait_for_reports=True):
    paper = Paper(wait_for_reports=wait_for_reports)
    paper.make(Nodes=[node(f"n{n}", memory=memory) for n, memory in enumerate(sizes)], Jobs=list(jobs))
    return paper


def patch(paper, wave):
    """Fails unless each drain ends before its deadline, with as much running as before."""
    before = running(paper)
    simulation = carry_out(paper, wave.change)
    drained = [one for one in paper.world.all_nodes() if one.state != "ready"]
    assert not simulation.forced and not before - running(paper)
    assert sorted(one.id for one in drained) == sorted(wave.nodes) and not paper.world.holdings_on(drained)
    assert {id for _, id in simulation.uptime.interrupted} - {"agent"} == {one.id for one in wave.interrupted}
    carry_out(paper, {"Nodes": [replace(one, scheduling_eligibility="eligible") for one in drained]})


def sizes_of(result):
    return [len(wave.nodes) for wave in result.waves]


@pytest.mark.parametrize("wait_for_reports", [True, False])
def test_a_cluster_that_is_three_quarters_full_takes_four_waves(wait_for_reports):
    jobs = job("web", group(count=9, memory=1000)), job("db", group(count=3, memory=1000))
    paper = cluster([2000] * 8, *jobs, wait_for_reports=wait_for_reports)
    result = study(paper, "waves")
    assert (sizes_of(result), result.lower_bound) == ([2, 2, 2, 2], 4)
    assert result.summary == "8 nodes can be drained in 4 waves of 2, stranding nothing."
    for wave in result.waves:
        patch(paper, wave)


@pytest.mark.parametrize(
    ("sizes", "jobs", "fewest"),
    [
        ([4000] * 6, [], 1),
        ([4000] * 6, [job("agent", kind="system")], 1),
        ([4000] * 6, [job("web")], 2),
        ([4000] * 6, [job("db", group(count=4), Constraints=[constraint("", "distinct_hosts", "true")])], 3),
        ([4000] * 6, [job("proxy", group(count=4, port=80))], 3),
        ([2900] * 6, [job("web", group(count=10, memory=1000))], 6),
        ([3000] * 6, [job("agent", group(memory=1000), kind="system"), job("web", group(count=8, memory=1000))], 3),
        ([3000, 3000, 2000, 2000, 2000], [job("web", group(count=6, memory=1000))], 2),
    ],
    ids=["empty", "only agents", "one job", "distinct hosts", "a port", "whole allocations", "agents", "two sizes"],
)
def test_it_finds_the_fewest_waves(sizes, jobs, fewest):
    result = study(cluster(sizes, *jobs), "waves")
    assert len(result.waves) == fewest and sum(sizes_of(result)) == len(sizes)


@pytest.mark.parametrize(
    ("work", "reason"),
    [
        (job("pinned", Constraints=[on_node("n0")]), "Its drain would strand 1 allocation of pinned. "),
        (job("sums", kind="batch", Constraints=[on_node("n0")]), "until the batch work of sums ends"),
        (
            job("short", group(count=3, memory=3000), Constraints=[on_node("n0")]),
            "would not end: 1 allocation of short",
        ),
    ],
    ids=["stranded", "batch", "too few running"],
)
def test_a_node_that_cannot_be_drained_is_left_out_with_its_reason(work, reason):
    result = study(cluster([4000] * 3, work), "waves")
    [stuck] = result.undrainable
    assert (stuck.name, [one.id for one in stuck.jobs]) == ("n0", [work["ID"]]) and reason in stuck.reason
    assert [wave.names for wave in result.waves] == [["n1", "n2"]]
    assert result.summary.endswith("1 node can't be drained: n0.")


def test_only_the_selected_nodes_that_are_up_are_drained_and_a_closed_one_stays_closed():
    paper = cluster([4000], job("web"))
    old = {"meta": {"os": "old"}}
    closed, down = {"SchedulingEligibility": "ineligible"}, {"Status": "down"}
    paper.make(Nodes=[node("a", **old), node("b", **old) | closed, node("c", **old) | down])
    result = study(paper, "waves", Select=[constraint("${meta.os}", "=", "old")])
    [wave], a, b = result.waves, node_id("a"), node_id("b")
    assert wave.commands == [
        f"nomad node eligibility -disable {a}",
        *(f"nomad node drain -enable -no-deadline -detach -yes {id}" for id in (a, b)),
    ]
    assert wave.commands_after == [f"nomad node eligibility -enable {a}"]
    assert result.notes == ["Left out, since down or disconnected: c."]
    with pytest.raises(Invalid, match="No node meets"):
        study(paper, "waves", Select=[constraint("${meta.os}", "=", "odl")])


def test_a_node_is_named_exactly_whatever_its_id():
    paper = Paper()
    paper.make(Nodes=[node(name) | {"ID": name} for name in ("a", "a,b", "b")], Job=job("web"))
    for wave in study(paper, "waves").waves:
        patch(paper, wave)


def test_past_its_limit_of_work_it_says_what_is_in_no_wave(monkeypatch):
    monkeypatch.setattr(search, "WORK", 8)
    result = study(cluster([2000] * 8, job("web", group(count=12, memory=1000))), "waves")
    left = 8 - sum(sizes_of(result))
    assert left and f"limit of work with {left} nodes in no wave" in result.summary
    assert result.summary.startswith(f"{8 - left} of 8 nodes can be drained")


def test_a_large_wave_is_sized_with_one_dry_run(monkeypatch):
    """However many nodes the sums propose."""
    paper = cluster([5000] * 12, job("large", group(count=9, memory=3000)))
    monkeypatch.setattr(search.Slack, "divided", lambda self, nodes: [nodes])
    tried, try_drain = [], search.try_drain
    monkeypatch.setattr(search, "try_drain", lambda *given: tried.append(given) or try_drain(*given))
    monkeypatch.setattr(search, "_LARGE", 0)
    monkeypatch.setattr(search, "_MOST_ATTEMPTS", 1)
    result = study(paper, "waves")
    assert sizes_of(result) == [3, 3, 3, 3] and len(tried) == 4


@pytest.mark.parametrize("seed", range(12))
def test_each_wave_comes_true(seed, monkeypatch):
    if seed % 3 == 0:  # every wave counts as large
        monkeypatch.setattr(search, "_LARGE", 0)
        monkeypatch.setattr(search, "_TOO_LARGE_TO_RISK", 0)
    paper = random_cluster(Random(seed))
    result = study(paper, "waves")
    told = [*(id for wave in result.waves for id in wave.nodes), *(one.id for one in result.undrainable)]
    assert sorted(told) == sorted(one.id for one in paper.world.all_nodes())
    assert study(paper, "waves") == result
    for wave in result.waves:
        patch(paper, wave)
    world, before = paper.world, running(paper)
    for stuck in result.undrainable:
        paper.world = world
        assert carry_out(paper, stuck.change).forced or before - running(paper)
