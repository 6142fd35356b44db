"""The queue and the pass: order, retries, records, and evaluations that go wrong."""

import pytest

from cluster import models
from cluster.operations import launches
from scheduler.core import evaluating, events
from scheduler.worker import passes
from tests.support.builders import SECOND, constraint, group, job, node, node_id
from tests.support.clusters import ApiError


def blocked(lab, name):
    [evaluation] = lab.evals(name, "blocked")
    return evaluation


def test_room_goes_to_priority_then_system_jobs_then_the_longest_wait(lab):
    lab.put("/v1/operator/scheduler/configuration", {"PreemptionConfig": {}})
    lab.add_nodes([node("a", memory=50)])
    for name, fields in (("old", {}), ("new", {}), ("agent", {"kind": "system"}), ("vip", {"Priority": 51})):
        lab.run(job(name, group(memory=100), **fields))
    lab.run(job("old", group(memory=100, cpu=200)))  # a new version keeps the job's place
    order = []
    for memory in (100, 200, 300, 400):
        lab.add_nodes([node("a", memory=memory)])
        lab.settle()
        order += [name for name in ("old", "new", "agent", "vip") if lab.live(name) and name not in order]
    assert order == ["vip", "agent", "old", "new"]


def test_a_waiting_job_is_served_before_a_new_one_and_a_smaller_one_may_pass(lab):
    lab.run(job("huge", group(memory=5000)))
    lab.run(job("waiting", group(memory=1000)))
    lab.add_nodes([node("a", memory=1000)])
    lab.run(job("new", group(memory=1000)))
    assert [lab.where(name) for name in ("huge", "waiting", "new")] == [[], ["a"], []]


def test_a_job_for_few_nodes_gets_room_that_frees_there_and_on_a_node_that_comes_to_suit_it(lab):
    rack = [constraint("${meta.rack}", "=", "r1")]
    lab.add_nodes([node("a", memory=1000, meta={"rack": "r1"}), node("b", memory=1000)])
    for name in ("holder", "first", "second"):
        lab.run(job(name, group(memory=1000), Constraints=rack))
    lab.stop("holder")
    lab.settle()
    assert (lab.where("first"), lab.where("second")) == (["a"], [])
    lab.add_nodes([node("b", memory=1000, meta={"rack": "r1"})])
    lab.settle()
    assert lab.where("second") == ["b"]


def test_evaluations_that_pile_up_are_canceled_for_the_newest(lab):
    ids = [lab.submit(job("web", group(count=count))) for count in (1, 2, 3, 4)]
    lab.settle()
    found = [lab.get(f"/v1/evaluation/{id}") for id in ids]
    assert [one["Status"] for one in found] == ["complete", "canceled", "canceled", "complete"]
    assert found[1]["CanceledFor"] == ids[3]
    assert "no nodes" in lab.get(f"/v1/evaluation/{ids[1]}/explain")["Summary"]


def test_a_retry_with_the_same_outcome_only_counts(lab):
    lab.add_nodes([node("a", memory=100)])
    lab.run(job("web", group()))
    before = blocked(lab, "web")
    for _ in range(2):
        lab.quota("unrelated")
        lab.wait(3)
    assert blocked(lab, "web") == before
    assert (lab.explain("web")["Waiting"]["Retries"], models.Record.objects.count()) == (2, 1)


def test_a_retry_shows_its_current_reason_and_keeps_the_old_one(lab):
    first = lab.run(job("web", group()))
    lab.add_nodes([node("a", memory=100)])
    lab.wait(3)
    waiting = blocked(lab, "web")
    assert waiting["ID"] == first["BlockedEval"]
    assert waiting["FailedTGAllocs"]["app"]["DimensionExhausted"] == {"memory": 1}
    assert [one["Cause"] for one in lab.explain("web")["Attempts"]] == ["No nodes", "Larger than any node"]
    assert "no nodes" in lab.get(f"/v1/evaluation/{first['ID']}/explain")["Summary"]


def test_the_first_record_and_the_latest_twenty_are_kept(lab):
    id = lab.run(job("web", group(count=30, memory=100)))["BlockedEval"]
    for placed in range(1, 26):
        lab.add_nodes([node("a", memory=100 * placed)])
        lab.settle()
    summaries = models.Record.objects.filter(evaluation_id=id).order_by("pk").values_list("summary", flat=True)
    assert [int(text.split()[0]) for text in summaries] == [29, *range(24, 4, -1)]


def test_a_record_names_a_node_that_has_left(lab):
    lab.add_nodes([node("gone", meta={"rack": "r1"})])
    first = lab.run(job("web", group(), Constraints=[constraint("${meta.rack}", "=", "r2")]))
    lab.put(f"/v1/node/{node_id('gone')}/purge")
    [row] = lab.get(f"/v1/evaluation/{first['ID']}/explain")["Groups"]["app"]["Nodes"]
    assert (row["Name"], row["Reasons"][0]["Have"]) == ("gone", "r1")


def test_the_node_table_is_paged_and_narrowed(lab):
    lab.add_nodes([node(f"n{i:03}", memory=20 + i % 100, dc="far" if i < 5 else "dc1") for i in range(130)])
    lab.run(job("web", group(), Datacenters=["dc1"]))

    def names(query):
        return [one["Name"] for one in lab.get(f"/v1/job/web/explain?{query}")["Groups"]["app"]["Nodes"]]

    token = lab.client.get("/v1/job/web/explain")["X-Nomad-NextToken"]
    first, rest = names(""), names(f"next_token={token}")
    assert (len(first), len({*first, *rest}), first[0]) == (100, 130, "n099")
    assert sorted(names("reason=datacenter")) == sorted(rest[-5:]) == [f"n00{i}" for i in range(5)]
    assert names("node=n007") == names(f"node={node_id('n007')[:8]}") == ["n007"]


def test_a_paused_broker_runs_nothing_until_it_is_resumed(lab):
    lab.add_nodes([node("a")])
    for paused, state in ((True, "pending"), (False, "placed")):
        lab.put("/v1/operator/scheduler/configuration", {"PauseEvalBroker": paused})
        lab.run(job("web"))
        assert lab.placement("web")["State"] == state


def test_a_deployment_runs_to_its_end_without_reports(lab):
    lab.add_nodes([node("a")])
    for memory in (100, 200):
        lab.run(job("web", group(count=5, memory=memory, Update={"Canary": 1, "AutoPromote": True})))
    assert [one["JobVersion"] for one in lab.live("web")] == [1] * 5
    assert lab.get("/v1/job/web/deployment")["Status"] == "successful"
    assert lab.get("/v1/job/web")["Stable"]


def test_a_job_that_blocked_past_its_progress_deadline_is_still_placed_when_room_comes(lab):
    lab.run(job("web"))
    lab.wait(3600)
    lab.add_nodes([node("a")])
    lab.settle()
    assert lab.placement("web")["State"] == "placed"


def test_a_periodic_job_launches_once_for_all_the_times_that_were_missed(lab):
    lab.add_nodes([node("a")])
    lab.submit(job("cron", kind="batch", Periodic={"Specs": ["* * * * *"]}))
    lab.wait(600)
    [child] = lab.get("/v1/jobs?prefix=cron/")
    assert lab.where(child["ID"]) == ["a"]


class Death(BaseException):
    """Stands for whatever ends a worker in the middle of a pass."""


def poison(monkeypatch, error):
    plan_job = evaluating.plan_job

    def planning(snapshot, state, *args, **options):
        if state.key[1] == "poison":
            raise error
        return plan_job(snapshot, state, *args, **options)

    monkeypatch.setattr(evaluating, "plan_job", planning)


def test_an_evaluation_that_raises_fails_alone_and_is_followed_up(lab, monkeypatch):
    lab.add_nodes([node("a")])
    poison(monkeypatch, ValueError("boom"))
    id = lab.submit(job("poison"))
    lab.run(job("web"))
    failed = lab.get(f"/v1/evaluation/{id}")
    assert (failed["Status"], failed["StatusDescription"], lab.where("web")) == ("failed", "ValueError: boom", ["a"])
    assert "boom" in lab.placement("poison")["Summary"]
    monkeypatch.undo()
    lab.wait(61)
    assert [one["EvalID"] for one in lab.live("poison")] == [failed["NextEval"]]


def test_an_evaluation_that_kills_its_worker_fails_at_the_third_attempt(lab, monkeypatch):
    lab.add_nodes([node("a")])
    poison(monkeypatch, Death())
    id, _ = lab.submit(job("poison")), lab.submit(job("web"))
    for _ in range(2):
        with pytest.raises(Death):
            lab.settle()
        lab.ahead += SECOND
    lab.settle()
    assert lab.get(f"/v1/evaluation/{id}")["StatusDescription"] == "evaluation reached delivery limit (3)"
    assert lab.where("web") == ["a"]


def raising_for(monkeypatch, module, name, is_bad):
    """Gives the list of the calls that raised."""
    function, raised = getattr(module, name), []

    def faulty(*arguments):
        if is_bad(*arguments):
            raised.append(arguments)
            raise ValueError("boom")
        return function(*arguments)

    monkeypatch.setattr(module, name, faulty)
    return raised


def passes_run(lab):
    return next(number for number in range(100) if not lab.scheduler.run_pass())


def test_a_rollout_step_that_raises_halts_no_other_and_is_tried_again(lab, monkeypatch):
    lab.add_nodes([node("a")])
    raised = raising_for(monkeypatch, events, "next_step", lambda deployment, *_: deployment.job_id == "poison")
    for name in ("poison", "web"):
        lab.run(job(name))
    statuses = [lab.get(f"/v1/job/{name}/deployment")["Status"] for name in ("poison", "web")]
    assert (statuses, len(raised)) == (["running", "successful"], 1)
    monkeypatch.undo()
    lab.wait(11)
    assert lab.get("/v1/job/poison/deployment")["Status"] == "successful"


def test_a_step_that_keeps_raising_past_its_deadline_does_not_make_the_worker_spin(lab, monkeypatch):
    lab.add_nodes([node("a", memory=200)])
    lab.run(job("web", group(count=2)))
    raised = raising_for(monkeypatch, events, "next_step", lambda *_: True)
    lab.ahead += 700 * SECOND
    assert (passes_run(lab), passes_run(lab), len(raised)) == (0, 0, 1)


def test_a_drain_that_raises_halts_no_other_and_is_tried_again(lab, monkeypatch):
    lab.add_nodes([node("bad"), node("good")])
    raising_for(monkeypatch, events, "drain_step", lambda nodes, *_: any(one.name == "bad" for one in nodes))
    for name in ("bad", "good"):
        lab.put(f"/v1/node/{node_id(name)}/drain", {"DrainSpec": {"Deadline": 0}})
    assert passes_run(lab) == 1
    assert [one["Name"] for one in lab.get("/v1/nodes") if one["Drain"]] == ["bad"]
    monkeypatch.undo()
    lab.wait(11)
    assert not any(one["Drain"] for one in lab.get("/v1/nodes"))


def test_a_periodic_job_that_raises_stops_no_other_launch(lab, monkeypatch):
    raising_for(monkeypatch, launches, "periodic_child", lambda parent, _: parent.id == "bad")
    for name in ("bad", "good"):
        lab.submit(job(name, kind="batch", Periodic={"Specs": ["0 0 1 1 *"]}))
    lab.wait(366 * 86_400)
    assert [one["ParentID"] for one in lab.get("/v1/jobs") if one["ParentID"]] == ["good"]
    monkeypatch.undo()
    lab.wait(11)
    assert [one["ParentID"] for one in lab.get("/v1/jobs") if one["ParentID"]] == ["bad", "good"]


def test_a_rollout_gets_its_turn_though_the_queue_never_empties(lab, monkeypatch):
    monkeypatch.setattr(passes, "_MOST_JOBS", 1)
    lab.add_nodes([node("a")])
    lab.submit(job("web"))
    for number in range(9):
        lab.submit(job(f"other-{number}", kind="batch"))
        lab.scheduler.run_pass()
        lab.ahead += SECOND
    assert lab.get("/v1/job/web/deployment")["Status"] == "successful"


def test_a_job_whose_stored_demand_cannot_be_read_is_explained_and_placed(lab):
    lab.add_nodes([node("a", memory=100)])
    lab.run(job("web"))
    models.Evaluation.objects.filter(status="blocked").update(demand='9{"later":"release"}')
    assert lab.explain("web")["Groups"]["app"]["Remedies"]
    assert lab.put("/v1/what-if", {"Nodes": [node("b")]})["Jobs"][0]["Placed"] == 1
    lab.add_nodes([node("b")])
    lab.settle()
    assert lab.where("web") == ["b"]


def test_a_refused_write_stores_nothing(lab):
    index = models.Ledger.read().index
    with pytest.raises(ApiError, match="Datacenter is missing"):
        lab.add_nodes([node("a", pool="new"), node("b", dc="")])
    assert (models.Ledger.read().index, lab.get("/v1/nodes")) == (index, [])


def test_a_pass_takes_as_many_queries_for_many_jobs_as_for_one(lab, django_assert_max_num_queries, monkeypatch):
    monkeypatch.setattr(passes, "_PLANNING_SECONDS", 60)
    lab.add_nodes([node("a", cpu=100_000, memory=100_000)])
    lab.run(job("first"))
    for number in range(20):
        lab.submit(job(f"job-{number}", group(count=3)))
    with django_assert_max_num_queries(28):
        lab.scheduler.run_pass()
    assert len(lab.get("/v1/allocations")) == 61


def test_room_is_free_once_an_allocation_has_ended_and_been_deleted_between_two_passes(lab):
    lab.add_nodes([node("a", memory=1000)])
    lab.run(job("old", group(memory=1000), kind="batch"))
    lab.run(job("new", group(memory=1000)))
    lab.report(lab.live("old"), "complete")
    lab.stop("old", purge=True)
    assert lab.where("new") == ["a"]
