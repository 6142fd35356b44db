"""Studies as work for workers: leases, progress, cancelling, limits, and the moment that they describe."""

import pytest

from cluster import models
from cluster.mirror.status import update_status
from cluster.spec.errors import Invalid
from scheduler.store.held import world_at
from scheduler.store.studies import parts, reports
from scheduler.store.studies.models import Study, StudyPart
from scheduler.studies import registry
from scheduler.studies.shapes.survival import Survival
from scheduler.studies.study import Study as Kind
from scheduler.studies.survival import SURVIVAL
from scheduler.worker import studying
from scheduler.worker.study_steps import Student
from scheduler.worker.studying import run_next_step
from tests.support import clock
from tests.support.builders import SECOND, group, job, node, node_id
from tests.support.driver import ApiError
from tests.support.studying import ask, ended


def count_on(world, question, part, progress):
    progress.reach(0.5)
    return len(world.allocations_on([node_id(part[0])]))


def counting(run=count_on):
    """In the place of a real study: a part for each node, which counts its allocations."""
    return Kind(
        lambda world, question: [[host.name] for host in world.all_nodes()],
        run,
        int,
        lambda world, question, found, progress: Survival(summary=str(found), by="", survives=True, domains=[]),
    )


@pytest.fixture(autouse=True)
def cluster(lab, monkeypatch):
    monkeypatch.setitem(registry.STUDIES, "survival", counting())
    lab.add_nodes([node("a", memory=2000), node("b", memory=1000)])
    lab.run(job("web", group(count=3, memory=1000)))


class Dying:
    def take(self, step, tell):
        return None


def test_workers_share_the_parts_and_nothing_moves_the_index(lab):
    index, route = models.Ledger.read().index, ask(lab, "survival")
    assert lab.get(route)["Status"] == "pending"
    first, second, seen = Student(), Student(), []
    for worker in (first, second, first):
        assert run_next_step(worker)
        seen.append((lab.get(route)["Status"], lab.get(route)["Progress"]))
    assert seen == [("running", 0.45), ("running", 0.9), ("complete", 1)]
    report = lab.get(route)
    assert (report["Result"]["Summary"], report["Index"], report["Warnings"]) == ("[2, 1]", index, [])
    assert models.Ledger.read().index == index and not StudyPart.objects.exists() and not run_next_step(first)


def test_every_part_reads_the_moment_when_it_was_asked(lab):
    route = ask(lab, "survival")
    asked = lab.get(route)
    run_next_step(Student())
    lab.stop("web", purge=True)
    report = ended(lab, route)
    assert (report["Summary"], report["Index"], report["Time"]) == ("[2, 1]", asked["Index"], asked["Time"])


def test_without_history_it_reads_the_present_and_says_so(lab):
    route = ask(lab, "survival")
    run_next_step(Student())
    lab.stop("web", purge=True)
    models.Ledger.objects.update(history_from=0)
    report = ended(lab, route)
    assert (report["Summary"], report["Index"]) == ("[2, 0]", models.Ledger.read().index)
    assert "The cluster changed" in report["Warnings"][0]


def test_a_held_world_needs_no_database_and_sees_no_later_write(lab, django_assert_num_queries):
    lab.run(job("big", group(memory=9000)))
    world = world_at(models.Ledger.read().index, clock.now_ns())
    lab.stop("web", purge=True)
    lab.run(job("later"))
    with django_assert_num_queries(0):
        assert len(world.state(("default", "web")).allocations) == 3
        assert world.job(("default", "later")) is None
        assert [entry.key for entry in world.source.blocked()] == [("default", "big")]
        assert world.outcome(("default", "big")).cause


def test_the_part_of_a_dead_worker_falls_to_another_and_its_late_answer_is_dropped(lab):
    route = ask(lab, "survival")
    lost = parts.claim()
    assert run_next_step(Student()) and not run_next_step(Student())
    lab.ahead += parts.LEASE + SECOND
    taken_over = parts.claim()
    assert taken_over.part == lost.part and not parts.renew(lost, 0.5) and parts.renew(taken_over, 0.5)
    parts.finish_part(lost, "99", lost.study.index)
    parts.release(taken_over)
    assert ended(lab, route)["Summary"] == "[2, 1]"


def test_a_part_that_kills_three_workers_fails_its_study_and_no_other(lab):
    doomed, other = ask(lab, "survival"), ask(lab, "survival")
    for _ in range(parts.MOST_ATTEMPTS):
        run_next_step(Dying())
    assert ended(lab, other)["Status"] == "complete"
    assert lab.get(doomed)["Status"] == "failed" and "died 3 times" in lab.get(doomed)["Summary"]


@pytest.mark.parametrize(("error", "said"), [(Invalid("No such rack"), "No such rack"), (KeyError(), "has a fault")])
def test_a_part_that_raises_fails_the_study(lab, monkeypatch, error, said):
    def run(*_):
        raise error

    monkeypatch.setitem(registry.STUDIES, "survival", counting(run))
    report = ended(lab, ask(lab, "survival"))
    assert (report["Status"], report["Result"]) == ("failed", None) and said in report["Summary"]


def test_cancelling_stops_the_part_that_is_running(lab, monkeypatch):
    def run(world, question, part, progress):
        lab.call("DELETE", route)
        progress.reach(0.5)
        pytest.fail("it went on")

    monkeypatch.setattr(studying, "_RENEW_SECONDS", 0)
    monkeypatch.setitem(registry.STUDIES, "survival", counting(run))
    route = ask(lab, "survival")
    report = ended(lab, route)
    assert (report["Status"], report["Canceled"], report["Summary"]) == ("failed", True, "It was canceled.")
    lab.call("DELETE", f"{route}?purge=true")
    assert lab.get("/v1/studies") == []


def test_cancelling_too_late_keeps_the_result(lab):
    done = ended(lab, route := ask(lab, "survival"))
    lab.call("DELETE", route)
    assert lab.get(route) == done


def test_a_part_that_takes_too_long_fails_the_study(lab, monkeypatch):
    monkeypatch.setattr(studying, "_RENEW_SECONDS", 0)
    monkeypatch.setattr(studying, "LONGEST_STEP_MINUTES", 0)
    assert "took more than" in ended(lab, ask(lab, "survival"))["Summary"]


def test_too_many_are_refused_at_once_and_only_the_newest_are_kept(lab, monkeypatch):
    monkeypatch.setattr(reports, "MOST_UNFINISHED", 2)
    monkeypatch.setattr(reports, "MOST_KEPT", 1)
    ask(lab, "survival")
    second = ask(lab, "survival")
    with pytest.raises(ApiError, match="429 2 studies are under way"):
        ask(lab, "survival")
    ended(lab, second)
    third = ask(lab, "survival")
    assert [f"/v1/study/{stub['ID']}" for stub in lab.get("/v1/studies")] == [third, second]
    assert sum(reports.sweep_studies(clock.now_ns())) == 1
    assert [stub["Status"] for stub in lab.get("/v1/studies")] == ["pending"]


def test_a_result_that_can_no_longer_be_read_says_to_run_it_again(lab):
    ended(lab, route := ask(lab, "survival"))
    Study.objects.update(result='{"Kind": "survival"}')
    assert lab.get(route)["Status"] == "failed" and "Run it again" in lab.get(route)["Summary"]


def test_a_mirror_stores_no_secret_of_coming_work_and_remembers_that_it_was_stale(lab, monkeypatch):
    monkeypatch.setitem(registry.STUDIES, "purchase", counting())
    models.Ledger.objects.update(mirror_of="http://nomad.example:4646")
    update_status("http://nomad.example:4646", connected=False, heard_at=clock.now_ns() - 60 * SECOND)
    coming = job("new")
    coming["TaskGroups"][0]["Tasks"][0]["Env"] = {"PASSWORD": "hunter2"}
    ask(lab, "purchase", Offers=[{"Like": "a", "Price": 1}], Change={"Job": coming})
    assert "hunter2" not in Study.objects.get().question and '"ID":"new"' in Study.objects.get().question
    assert reports.study_stubs()[0].is_stale


def test_a_jobs_secrets_leave_the_studies_with_it(lab, monkeypatch):
    monkeypatch.setitem(registry.STUDIES, "survival", SURVIVAL)
    lab.stop("web", purge=True)
    for name in ("gone", "stays"):
        spec = job(name, group(count=2, memory=50))
        spec["TaskGroups"][0]["Tasks"][0]["Env"] = {"PASSWORD": f"of-{name}"}
        lab.run(spec | {"Datacenters": ["*"]})
    lab.add_nodes([node("far", dc="west")])
    ended(lab, route := ask(lab, "survival", By="datacenter"))
    lab.stop("gone", purge=True)
    assert "of-gone" in Study.objects.get().result
    reports.forget_secrets_of_gone_jobs()
    assert "of-gone" not in Study.objects.get().result and "of-stays" in str(lab.get(route)["Result"])
