from random import Random

import msgspec
import pytest

from cluster.spec.errors import Invalid
from scheduler.core.budget import Unwanted
from scheduler.studies import survival
from scheduler.studies.registry import join, run_part, split
from scheduler.studies.shapes import admit_question
from scheduler.studies.study import Progress
from tests.support.builders import constraint, group, job, node, on_node
from tests.support.paper import Paper
from tests.support.studies import carry_out, random_cluster, run_study, running, study

RACK = "${meta.rack}"


def racked(*racks, memory=4000):
    paper = Paper()
    paper.make(Nodes=[node(f"n{n}", memory=memory, meta={"rack": rack}) for n, rack in enumerate(racks)])
    return paper


def fates(result):
    return {domain.name: domain.fate for domain in result.domains}


def test_the_worst_rack_comes_first_with_what_it_strands_and_why():
    paper = racked("big", "big", "small")
    paper.make(Job=job("web", group(count=9, memory=1000)))
    result = study(paper, "survival", By=RACK)
    assert [(domain.value, domain.stranded) for domain in result.domains] == [("big", 5), ("small", 1)]
    assert not result.survives
    assert result.summary == (
        "The cluster would not survive the loss of any one of its 2 racks. "
        "Losing big would strand 5 allocations of web."
    )
    assert "memory" in result.domains[0].jobs[0].reason


@pytest.mark.parametrize(("pinned", "words"), [("a", "1 of its 3 racks"), ("ab", "any one of 2 racks, out of 3")])
def test_the_summary_does_not_read_as_if_several_racks_were_lost_at_once(pinned, words):
    paper = racked("a", "b", "c")
    paper.make(Jobs=[job(rack, group(), Constraints=[constraint(RACK, "=", rack)]) for rack in pinned])
    assert study(paper, "survival", By=RACK).summary.startswith(f"The cluster would not survive the loss of {words}.")


def test_what_waited_before_is_not_blamed_on_a_loss_but_is_told_of():
    paper = racked("a", "b")
    paper.make(Jobs=[job("web", group(count=2)), job("huge", group(memory=9000))])
    result = study(paper, "survival", By=RACK)
    assert result.survives and fates(result) == {"a": "fine", "b": "fine"}
    assert result.summary.endswith("nothing would be stranded. 1 job waits to be placed already.")


def test_what_is_evicted_and_finds_no_node_is_stranded():
    paper = racked("a", "b")
    paper.make(SchedulerConfig={"PreemptionConfig": {"ServiceSchedulerEnabled": True}})
    paper.make(Job=job("lowly", group(memory=3000), Priority=10, Constraints=[on_node("n1")]))
    paper.make(Job=job("vip", group(memory=3000), Priority=90))
    lost = next(domain for domain in study(paper, "survival", By=RACK).domains if domain.value == "a")
    assert [(one.id, one.stranded) for one in lost.jobs] == [("lowly", 1)]
    assert [one.id for one in lost.interrupted] == ["lowly", "vip"]


def test_a_job_of_one_allocation_restarts_which_is_told_and_is_no_failure():
    paper = racked("a", "b")
    paper.make(Job=job("solo"))
    result = study(paper, "survival")
    assert result.survives and sorted(fates(result).values()) == ["fine", "restarts"]
    assert result.domains[0].name == paper.where("solo")[0]
    assert "solo could be down until restarted elsewhere" in result.summary


def test_a_service_in_one_rack_goes_dark_and_a_spread_prevents_it():
    paper = racked("a", "a")
    paper.make(Job=job("web", group(count=4)))
    paper.make(Nodes=[node("late", meta={"rack": "b"})])
    result = study(paper, "survival", By=RACK)
    assert not result.survives and fates(result) == {"a": "dark", "b": "fine"}
    [spread] = result.preventions
    assert spread.text == (
        "Add a spread over ${meta.rack} to web, then move 2 allocations of web. Then losing a leaves web running."
    )
    assert RACK in "".join(spread.edits[0].add) and len(spread.commands) == 2
    carry_out(paper, spread.change)
    assert study(paper, "survival", By=RACK).survives


def test_spare_nodes_count_the_system_jobs_and_prevent_every_stranding():
    paper = racked("a", "a", "b", "b")
    paper.make(Jobs=[job("agent", group(memory=1000), kind="system"), job("web", group(count=10, memory=1000))])
    [spares] = study(paper, "survival", By=RACK).preventions
    assert len(spares.change.nodes) == 2 and sorted(spares.domains) == ["a", "b"]
    assert '"rack" = "new"' in spares.client_config
    carry_out(paper, spares.change)
    assert study(paper, "survival", By=RACK).survives


def test_nothing_is_offered_for_a_job_that_is_bound_to_its_rack():
    paper = racked("a", "a", "b")
    paper.make(Job=job("bound", group(count=2), Constraints=[constraint(RACK, "=", "a")]))
    result = study(paper, "survival", By=RACK)
    assert result.domains[0].stranded == 2 and not result.preventions
    assert any("No nodes were found that would help" in note for note in result.notes)


def test_nodes_without_the_property_are_told_of_and_a_property_that_none_has_is_refused():
    paper = racked("a", "${odd}")
    paper.make(Nodes=[node("bare")])
    result = study(paper, "survival", By=RACK)
    assert result.nodes_without == 1 and "(bare)" in result.notes[0]
    assert set(fates(result)) == {"a", "${odd}"}
    with pytest.raises(Invalid, match=r"No node has \$\{meta.rak\}: nodes have .*meta.rack"):
        study(paper, "survival", By="meta.rak")


def test_a_dry_run_that_is_cut_off_never_survives(monkeypatch):
    paper = racked("a", "b")
    paper.make(Job=job("web", group(count=2)))
    monkeypatch.setattr(survival, "WORK_OF_A_LOSS", 0.1)
    result = study(paper, "survival", By=RACK)
    assert not result.survives and set(fates(result).values()) == {"unknown"}
    assert result.summary.startswith("Survival is not proven.")


def test_on_a_mirror_it_says_where_the_choice_of_nodes_matters():
    paper = racked("a", "b", "c")
    paper.world.source.is_mirror = True
    paper.make(Jobs=[job("large", group(count=3, memory=1500)), job("small", group(count=6, memory=500))])
    assert "Room for large is tight without" in study(paper, "survival", By=RACK).notes[0]
    paper.make(Nodes=[node("roomy", memory=64_000, meta={"rack": rack}) | {"ID": rack} for rack in "de"])
    assert "No job is so short of room" in study(paper, "survival", By=RACK).notes[0]


def test_parts_that_went_through_json_give_the_same_result(monkeypatch):
    world, question = random_cluster(Random(1)).world, admit_question({"Kind": "survival"})
    whole = run_study(world, question)
    monkeypatch.setattr(survival, "_LEAST_IN_A_PART", 10)
    parts = split(world, question)
    found = [msgspec.json.decode(msgspec.json.encode(run_part(world, question, part, Progress()))) for part in parts]
    assert len(parts) > 1 and join(world, question, found, Progress()) == whole


@pytest.mark.parametrize("kind", ["survival", "waves", "rebalance"])
def test_progress_only_grows_and_a_study_ends_once_it_is_unwanted(kind):
    world, question, shares = random_cluster(Random(2)).world, admit_question({"Kind": kind}), []
    run_study(world, question, Progress(lambda share: not shares.append(share)))
    assert shares == sorted(shares) and shares[-1] == 1 and len(set(shares)) > 2
    with pytest.raises(Unwanted):
        run_study(world, question, Progress(lambda share: share < 0.3))


@pytest.mark.parametrize("seed", range(12))
def test_what_is_told_comes_true(seed):
    rng = Random(seed)
    paper, by = random_cluster(rng), rng.choice([RACK, "node", "datacenter"])
    result, world = study(paper, "survival", By=by), paper.world

    def lost_with(change, domain):
        paper.world = world
        carry_out(paper, change)
        before = running(paper)
        dark = carry_out(paper, domain.change).uptime.interrupted
        return (before - running(paper)).total(), {id for _, id in dark}

    for domain in result.domains:
        assert lost_with({}, domain) == (domain.stranded, {one.id for one in domain.interrupted})
        for prevention in (one for one in result.preventions if domain.value in one.domains):
            stranded, dark = lost_with(prevention.change, domain)
            assert stranded < domain.stranded if prevention.kind == "nodes" else len(dark) < len(domain.interrupted)
