import itertools
import os
import random

import msgspec
import pytest

from cluster.spec.errors import Invalid
from scheduler.core.status import missing
from scheduler.studies.consolidation import search
from tests.support.builders import SECOND, constraint, group, job, node
from tests.support.paper import Paper
from tests.support.studies import carry_out, random_cluster, running, study

EXAMPLES = int(os.environ.get("EXAMPLES", "4"))
APART = [constraint("", "distinct_hosts", "true")]
EVERYWHERE = [{"Attribute": "${node.unique.id}", "Weight": 100}]
RACK = "${meta.rack}"


def cluster(nodes, *jobs, **change):
    paper = Paper()
    paper.make(Nodes=nodes, Jobs=list(jobs), **change)
    return paper


def alike(number, **fields):
    return [node(f"n{n}", memory=4000, meta={"rack": f"r{n % 3}"}, **fields) for n in range(number)]


def spread_out(name, count, memory=1000, **fields):
    return job(name, group(count=count, memory=memory), Spreads=EVERYWHERE, **fields)


def names(result):
    return [spare.name for spare in result.nodes]


def copy_of(paper):
    copy = Paper()
    copy.world = paper.world
    return copy


def drained(paper, ids):
    """A copy, in which they were drained together with no deadline."""
    copy, nodes = copy_of(paper), msgspec.json.decode(msgspec.json.encode(list(paper.world.nodes(ids).values())))
    copy.make(Nodes=[one | {"DrainStrategy": {"Deadline": 0}} for one in nodes])
    return copy


def holds(paper, ids):
    removed, emptied = copy_of(paper), drained(paper, ids)
    removed.make(RemoveNodes=list(ids))
    keys = [(holding.namespace, holding.job_id) for holding in paper.world.holdings_on(paper.world.all_nodes())]
    return not emptied.world.draining_nodes() and all(
        running(after) >= running(paper) and all(missing(after.world, key) <= missing(paper.world, key) for key in keys)
        for after in (removed, emptied)
    )


def test_distinct_hosts_keep_more_nodes_than_the_amounts_would():
    paper = cluster(alike(10), spread_out("web", 8), job("db", group(count=4, memory=1000), Constraints=APART))
    result = study(paper, "consolidation")
    assert len(result.nodes) == 6
    assert (
        result.summary == f"6 of 10 nodes can go: {result.moved} allocations would move, and no job would be worse off."
    )
    assert holds(paper, result.change.remove_nodes)
    first = result.nodes[0].id
    assert result.commands[0] == f"nomad node eligibility -disable {first}"
    assert result.commands[6] == f"nomad node drain -enable -no-deadline -detach -yes {first}"


@pytest.mark.parametrize(
    ("jobs", "kept"),
    [
        ([job("a", group(count=2, port=80)), job("b", group(port=80))], 3),
        ([job("db", group(count=3), Constraints=[constraint(RACK, "distinct_property")])], 3),
        ([job("ml", group(count=4, resources={"Devices": [{"Name": "nvidia/gpu"}]}), Spreads=EVERYWHERE)], 2),
        ([job("fast", group(count=5, resources={"Cores": 2, "CPU": 0}), Spreads=EVERYWHERE)], 3),
        ([job("agent", group(memory=2000), kind="system"), spread_out("web", 6)], 3),
        ([job("agent", kind="system", Constraints=[constraint(RACK, "=", "r1")])], 1),
    ],
    ids=["ports", "distinct property", "devices", "cores", "beside a system job", "a system job's last node"],
)
def test_every_kind_of_need_is_kept(jobs, kept):
    paper = cluster(alike(6, gpus=2), *jobs)
    result = study(paper, "consolidation")
    assert len(result.nodes) == 6 - kept
    assert holds(paper, result.change.remove_nodes)


def test_prices_decide_which_nodes_go():
    nodes = [node("big", memory=8000, node_class="big"), *alike(2, node_class="small")]
    paper = cluster(nodes, spread_out("web", 4, 2000))
    assert names(study(paper, "consolidation")) == ["n0", "n1"]
    result = study(paper, "consolidation", Prices={"big": 30, "small": 10, "smal": 1})
    assert (names(result), result.saving) == (["big"], 30)
    assert 'No node has the class "smal".' in result.notes


def test_prices_for_no_class_of_the_cluster_are_refused():
    with pytest.raises(Invalid, match='its nodes have "small"'):
        study(cluster(alike(1, node_class="small")), "consolidation", Prices={"tiny": 1})


def test_nodes_that_a_drain_would_not_empty_or_that_hold_data_stay():
    def on(name, *groups, **fields):
        return job(name, *groups, Affinities=[constraint("${node.unique.name}", "=", name) | {"Weight": 100}], **fields)

    nodes = [*alike(4, volumes={"data": False}), node("off") | {"Status": "down"}]
    writer = group(Volumes={"data": {"Type": "host", "Source": "data"}})
    short = job("short", group(count=2, memory=3000), Constraints=[constraint(RACK, "=", "r2")])
    result = study(cluster(nodes, on("n0", kind="batch"), on("n1", writer), short), "consolidation")
    assert names(result) == ["n3"]
    assert {some.names[0]: some.reason.split(",")[0] for some in result.staying} == {
        "n0": "Runs batch work",
        "n1": "Runs work that writes to a host volume",
        "n2": "Runs a job that lacks allocations",
        "off": "Not ready",
    }
    assert result.summary.endswith("1 job waits to be placed already.")


def test_a_job_that_waits_for_its_quota_keeps_a_node_to_go_to():
    quota = {"Name": "team", "Limits": [{"Region": "global", "RegionLimit": {"MemoryMB": 100}}]}
    waiting = job("web", Namespace="team", Constraints=[constraint(RACK, "=", "r1")])
    assert names(study(cluster(alike(3), waiting, Quotas=[quota]), "consolidation")) == ["n0", "n2"]


def test_a_closed_node_stays_if_a_job_waits_for_it():
    closed = node("arm", attrs={"cpu.arch": "arm64"}) | {"SchedulingEligibility": "ineligible"}
    waiting = job("build", Constraints=[constraint("${attr.cpu.arch}", "=", "arm64")])
    assert names(study(cluster([*alike(1), closed], waiting), "consolidation")) == ["n0"]


def test_work_on_a_silent_node_keeps_a_node_to_go_to():
    patient = group(Disconnect={"LostAfter": 3600 * SECOND, "Replace": False})
    paper = cluster([node("away")], job("web", patient, Constraints=[constraint("${node.unique.name}", "!=", "n0")]))
    paper.make(Nodes=[node("away") | {"Status": "disconnected"}, *alike(2)])
    assert names(study(paper, "consolidation")) == ["n0"]


def test_where_no_node_can_go_it_still_tells_whether_a_loss_is_survived():
    result = study(cluster(alike(2), spread_out("web", 2, 4000)), "consolidation", Survive="node")
    assert (result.nodes, result.survives) == ([], False)
    assert result.notes[0].startswith("Losing n0 or n1 strands some work already.")


def test_work_that_is_over_a_lowered_quota_is_not_moved():
    paper = cluster(alike(3), spread_out("web", 2, Namespace="team"))
    paper.make(Quotas=[{"Name": "team", "Limits": [{"Region": "global", "RegionLimit": {"MemoryMB": 1000}}]}])
    result = study(paper, "consolidation")
    assert (len(result.nodes), result.moved) == (1, 0)


def test_nothing_is_evicted_to_free_a_node():
    config = {"PreemptionConfig": {"ServiceSchedulerEnabled": True}}
    paper = cluster(
        alike(2), spread_out("high", 1, 3000, Priority=90), spread_out("low", 1, 3000), SchedulerConfig=config
    )
    result = study(paper, "consolidation")
    assert result.summary == "No node was found that can go without leaving some job worse off."


@pytest.mark.parametrize(("by", "kept"), [("", 4), ("node", 5), (RACK, 6)])
def test_room_is_kept_for_a_loss(by, kept):
    paper = cluster(alike(12), spread_out("web", 16))
    result = study(paper, "consolidation", Survive=by)
    assert (len(result.nodes), result.survives) == (12 - kept, True if by else None)
    carry_out(paper, result.change)
    assert not by or not any(domain.stranded for domain in study(paper, "survival", By=by).domains)


def test_a_loss_that_strands_work_already_is_told_and_made_no_worse():
    paper = cluster(alike(6), job("local", Constraints=[constraint(RACK, "=", "r0")]), spread_out("web", 2))
    result = study(paper, "consolidation", Survive=RACK)
    assert (len(result.nodes), result.survives) == (4, False)
    assert "Losing r0 strands some work already. It would strand no more of any job." in result.notes


def test_on_a_mirror_it_names_the_jobs_that_nomads_choice_could_leave_short():
    paper = cluster(alike(4), spread_out("api", 4), spread_out("web", 4))
    paper.world.source.is_mirror = True
    result = study(paper, "consolidation")
    assert len(result.nodes) == 2
    assert result.notes[-1].startswith("Nomad samples nodes at random") and "could find no room" in result.notes[-1]


def test_where_there_is_too_much_to_move_it_says_that_more_may_go(monkeypatch):
    monkeypatch.setattr(search, "_WORK_OF_A_DRAIN", 2)
    monkeypatch.setattr(search, "_MOST_TRIED_SINGLY", 0)
    result = study(cluster(alike(12), spread_out("web", 12)), "consolidation")
    assert len(result.nodes) == 3
    assert result.notes[0].startswith("More nodes may be spare")


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_what_is_said_comes_true_and_no_more_could_go(seed):
    paper = random_cluster(random.Random(seed), 7)
    result = study(paper, "consolidation")
    assert result == study(paper, "consolidation")
    assert holds(paper, result.change.remove_nodes)
    ids = [node.id for node in paper.world.all_nodes()]
    assert not any(holds(paper, more) for more in itertools.combinations(ids, len(result.nodes) + 2))


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_no_loss_strands_more_than_it_did(seed):
    paper = random_cluster(random.Random(seed))
    before = {domain.value: domain.stranded for domain in study(paper, "survival", By=RACK).domains}
    result = study(paper, "consolidation", Survive=RACK)
    after = study(drained(paper, result.change.remove_nodes), "survival", By=RACK).domains
    assert all(domain.stranded <= before[domain.value] for domain in after)
    assert not result.survives or not any(domain.stranded for domain in after)
