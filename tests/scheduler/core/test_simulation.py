"""Many jobs over time, with no database."""

import pytest

from cluster.spec.change import admit_change
from cluster.spec.errors import Invalid, NotFound
from scheduler.core.budget import Budget, OverBudget
from scheduler.core.simulation import Simulation
from scheduler.core.status import missing
from tests.support.builders import SECOND, constraint, group, job, node, node_id
from tests.support.paper import NOW, Paper

WEB = ("default", "web")


@pytest.fixture(params=[True, False], ids=["nodes report", "at once"])
def paper(request):
    return Paper(wait_for_reports=request.param)


def test_a_rollout_runs_to_its_end_and_its_version_is_stable(paper):
    paper.make(Nodes=[node("a")], Job=job("web", group(count=5)))
    paper.make(Job=job("web", group(count=5, memory=200)))
    state = paper.world.state(WEB)
    assert [allocation.job_version for allocation in paper.live("web")] == [1] * 5
    assert (state.deployment.status, state.job.stable) == ("successful", True)


def test_a_rollout_blocks_at_the_step_that_has_no_room(paper):
    paper.make(Nodes=[node(name, memory=2000) for name in "ab"], Job=job("web", group(count=4, memory=100)))
    paper.make(Job=job("web", group(count=4, memory=1500)))
    assert sorted(allocation.job_version for allocation in paper.live("web")) == [0, 0, 1, 1]
    assert missing(paper.world, WEB) == 1


def test_canaries_are_promoted(paper):
    paper.make(Nodes=[node("a")], Job=job("web", group(count=2)))
    simulation = paper.make(Job=job("web", group(count=2, memory=200), Update={"Canary": 1}))
    assert (simulation.promoted, [allocation.job_version for allocation in paper.live("web")]) == ([WEB], [1, 1])


def test_a_drain_moves_one_allocation_of_each_job_at_a_time(paper):
    paper.make(Nodes=[node("a", cpu=4000)])
    paper.make(Jobs=[job(name, group(count=2, cpu=1000), Priority=rank) for name, rank in (("vip", 90), ("low", 20))])
    paper.make(Nodes=[node("b", cpu=2000)])
    paper.make(Drain=[constraint("${node.unique.name}", "=", "a")])
    assert (paper.where("vip"), paper.where("low")) == (["b"], ["b"])


def test_a_drain_that_stalls_is_ended_by_its_deadline(paper):
    paper.make(Nodes=[node("a")], Job=job("web", group(count=3)))
    simulation = paper.make(Drain=[constraint("${node.unique.name}", "=", "a")])
    assert (paper.where("web"), list(simulation.forced)) == ([], [node_id("a")])
    assert 3600 * SECOND <= paper.world.now - NOW < 3601 * SECOND


def test_a_drain_with_no_deadline_stays_where_it_stalls(paper):
    paper.make(Nodes=[node("a")], Job=job("web", group(count=3)))
    simulation = paper.make(Nodes=[node("a") | {"DrainStrategy": {"Deadline": 0}}])
    assert (paper.where("web"), simulation.forced) == (["a", "a"], {})


def test_among_equals_the_job_that_was_registered_first_gets_the_room(paper):
    paper.make(Nodes=[node("a", memory=1000)], Jobs=[job(name, group(memory=1000)) for name in ("zebra", "ant")])
    assert (paper.where("zebra"), paper.where("ant")) == (["a"], [])


def test_a_lowered_priority_lets_a_waiting_job_evict(paper):
    config = {"PreemptionConfig": {"ServiceSchedulerEnabled": True}}
    jobs = [job(name, group(memory=1000)) for name in ("web", "next")]
    paper.make(SchedulerConfig=config, Nodes=[node("a", memory=1000)], Jobs=jobs)
    paper.make(Job=job("web", group(memory=1000), Priority=10))
    assert (paper.where("web"), paper.where("next")) == ([], ["a"])


def test_a_system_job_stops_waiting_for_a_node_that_has_gone(paper):
    paper.make(Nodes=[node("a"), node("tiny", memory=50)], Job=job("web", kind="system"))
    assert missing(paper.world, WEB) == 1
    paper.make(RemoveNodes=["tiny"])
    assert missing(paper.world, WEB) == 0


def test_a_system_rollout_goes_on_past_a_node_that_has_no_room(paper):
    paper.make(Nodes=[node(name, memory=1000 if name == "b" else 200) for name in "abc"], Job=job("web", kind="system"))
    paper.make(Job=job("web", group(memory=500), kind="system"))
    assert (paper.where("web"), missing(paper.world, WEB)) == (["b"], 2)


def test_a_job_may_name_the_pool_of_a_node_that_comes_with_it(paper):
    paper.make(Nodes=[node("a", pool="new")], Job=job("web", NodePool="new"))
    assert paper.where("web") == ["a"]


def test_a_node_that_comes_with_a_loss_is_not_lost(paper):
    paper.make(Nodes=[node("old", meta={"rack": "r1"})], Job=job("web"))
    paper.make(Nodes=[node("new", meta={"rack": "r1"})], Lose=[constraint("${meta.rack}", "=", "r1")])
    assert paper.where("web") == ["new"]


@pytest.mark.parametrize("word", ["a", node_id("a"), node_id("a")[:8]])
def test_a_node_is_removed_by_name_id_or_prefix(paper, word):
    paper.make(Nodes=[node("a"), node("b")])
    paper.make(RemoveNodes=[word])
    assert [left.name for left in paper.world.all_nodes()] == ["b"]


@pytest.mark.parametrize(
    ("change", "refusal", "words"),
    [
        ({"RemoveNodes": ["twin"]}, Invalid, "could mean"),
        ({"RemoveNodes": [""]}, NotFound, "node not found"),
        ({"Lose": [constraint("${meta.rack}", "=", "r7")]}, Invalid, "nodes have r1, r2"),
        ({"Drain": [constraint("${meta.rak}", "=", "r1")]}, Invalid, r"none has \$\{meta.rak\}"),
        ({"Lose": [constraint("${meta.rack}", "=", rack) for rack in ("r1", "r2")]}, Invalid, "meets all of"),
        ({"Lose": [constraint("", "distinct_hosts")]}, Invalid, "Lose: Constraint 1 has disallowed Operand"),
        ({"Drain": [constraint("${meta.rack}", "like", "r1")]}, Invalid, "Unknown constraint type"),
        ({"Jobs": [job("web"), job("bad", Priority=-1)]}, Invalid, r"Jobs\[1\]"),
        ({"Jobs": {}}, Invalid, "Jobs must be a list"),
        ({"Jobs": [job("web"), job("web", kind="batch")]}, Invalid, "cannot update job from type"),
        ({"SchedulerConfig": {"RejectJobRegistration": True}, "Job": job("web")}, Invalid, "disabled"),
    ],
)
def test_a_bad_change_is_refused_by_its_cause(paper, change, refusal, words):
    paper.make(Nodes=[node(id, meta={"rack": id}) | {"Name": "twin"} for id in ("r1", "r2")])
    with pytest.raises(refusal, match=words):
        paper.make(**change)


def test_a_simulation_leaves_its_world_as_it_was_and_stops_at_its_budget(paper):
    paper.make(Nodes=[node("a")], Job=job("web", group(count=30)))
    before, simulation = paper.live("web"), Simulation(paper.world, Budget(10))
    simulation.change(admit_change({"Job": job("web", group(count=30, memory=200))}))
    with pytest.raises(OverBudget):
        simulation.run()
    assert (simulation.at_rest, paper.live("web"), paper.world.job(WEB).version) == (False, before, 0)
    assert any(allocation.job_version for allocation in simulation.world.state(WEB).allocations)
