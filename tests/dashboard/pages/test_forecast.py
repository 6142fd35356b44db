"""Apply and Run harm nobody whom their page did not name."""

import json

import pytest

from cluster import models
from cluster.operations import writing
from dashboard.pages import forecast, remedies, submit
from scheduler.explain import what_if
from scheduler.explain.answers import JobImpact
from tests.support.builders import group, job, node

URGENT = job("urgent", group(memory=800), Priority=90)


@pytest.fixture(autouse=True)
def room_for_one(lab):
    lab.put("/v1/operator/scheduler/configuration", {"PreemptionConfig": {"ServiceSchedulerEnabled": True}})
    lab.add_nodes([node("n1", memory=1000)])


def take_the_room(lab, name="squatter"):
    lab.run(job(name, group(memory=800), Priority=10))
    assert lab.where(name) == ["n1"]


class Apply:
    module = remedies
    done, not_done = "Applied: ", "Review it again"

    def prepare(self, lab):
        lab.run(URGENT | {"Datacenters": ["dcc1"]})

    def look(self, visitor):
        return visitor.review("/jobs/default/urgent", "Correct datacenter")

    def press(self, visitor, page, **fields):
        return visitor.post(page.url, page.hidden | fields)


class Run:
    module = submit
    done, not_done = "Submitted urgent", "so it was not run"

    def prepare(self, lab):
        pass

    def look(self, visitor):
        return visitor.post("/submit", {"source": json.dumps(URGENT)})

    def press(self, visitor, page, **fields):
        form = {"source": json.dumps(URGENT), "run": page.value("value", name="run")}
        return visitor.post("/submit", page.hidden | form | fields)


@pytest.fixture(params=[Apply(), Run()], ids=["Apply", "Run"])
def button(request, lab, room_for_one):
    request.param.prepare(lab)
    return request.param


@pytest.fixture
def before_the_lock(button, monkeypatch):
    """Has something happen between the button's dry run and its write."""

    def arrange(event):
        once = button.module.once

        def interrupted(request, act):
            monkeypatch.setattr(button.module, "once", once)
            event()
            return once(request, act)

        monkeypatch.setattr(button.module, "once", interrupted)

    return arrange


@pytest.fixture
def dry_runs_under_lock(monkeypatch):
    runs, foresee = [], forecast.foresee
    monkeypatch.setattr(forecast, "foresee", lambda *args, **kwargs: runs.append(kwargs) or foresee(*args, **kwargs))
    return runs


def test_a_job_that_took_the_room_is_evicted_only_once_that_was_shown(lab, visitor, button):
    harmless = button.look(visitor)
    assert "evicted" not in harmless.text
    take_the_room(lab)

    again = button.press(visitor, harmless)
    lab.settle()
    assert button.not_done in again.text and "1 evicted" in again.text
    assert (lab.where("squatter"), lab.where("urgent")) == (["n1"], [])

    assert button.done in button.press(visitor, again).text
    lab.settle()
    assert (lab.where("squatter"), lab.where("urgent")) == ([], ["n1"])


def test_agreeing_to_evict_one_job_is_not_agreeing_to_evict_another(lab, visitor, button):
    take_the_room(lab)
    page = button.look(visitor)
    lab.stop("squatter")
    take_the_room(lab, "successor")
    assert button.not_done in button.press(visitor, page).text
    lab.settle()
    assert lab.where("successor") == ["n1"]


def test_a_form_without_a_digest_agrees_to_no_harm(lab, visitor, button):
    take_the_room(lab)
    assert button.not_done in button.press(visitor, button.look(visitor), harm=[]).text
    lab.stop("squatter")
    assert button.done in button.press(visitor, button.look(visitor), harm=[]).text


def test_room_that_is_taken_just_before_the_lock_is_seen_under_it(lab, visitor, button, before_the_lock):
    page = button.look(visitor)
    before_the_lock(lambda: take_the_room(lab))
    assert button.not_done in button.press(visitor, page).text
    lab.settle()
    assert lab.where("squatter") == ["n1"]


def test_a_dry_run_too_long_for_the_lock_applies_nothing(lab, visitor, button, before_the_lock, monkeypatch):
    page = button.look(visitor)
    monkeypatch.setattr(what_if, "_QUICK_WORK", 0)
    before_the_lock(lambda: lab.add_nodes([node("far", dc="dc9")]))
    assert "too long to repeat" in button.press(visitor, page).text
    lab.settle()
    assert lab.where("urgent") == []


def test_a_write_that_changes_nobodys_fate_costs_one_more_dry_run(
    lab, visitor, button, before_the_lock, dry_runs_under_lock
):
    page = button.look(visitor)
    before_the_lock(lambda: lab.add_nodes([node("far", dc="dc9")]))
    assert button.done in button.press(visitor, page).text
    assert dry_runs_under_lock == [{"under_lock": True}]


def test_no_dry_run_holds_the_lock_where_only_an_evaluation_was_stored(
    lab, visitor, button, before_the_lock, dry_runs_under_lock
):
    def store_again():
        with writing() as write:
            write.save(models.Evaluation, models.Evaluation.where(status="blocked"))

    lab.run(job("lost", Datacenters=["nowhere"]))
    page, index = button.look(visitor), models.Ledger.read().index
    before_the_lock(store_again)
    assert button.done in button.press(visitor, page).text
    assert models.Ledger.read().index == index + 2
    assert dry_runs_under_lock == []


def test_a_change_whose_dry_run_is_cut_short_is_neither_offered_nor_made(visitor, button, monkeypatch):
    page, index = button.look(visitor), models.Ledger.read().index
    monkeypatch.setattr(what_if, "WORK", 0)
    assert "too much work" in button.press(visitor, page).text
    assert models.Ledger.read().index == index
    unproven = button.look(visitor)
    assert "too much work" in unproven.text or "not proven to fit" in unproven.text
    assert "Apply this change" not in unproven.text and 'name="run"' not in unproven.html


def test_a_second_click_repeats_the_answer_and_writes_nothing(visitor, button):
    page = button.look(visitor)
    first, index = button.press(visitor, page), models.Ledger.read().index
    second = button.press(visitor, page)
    assert second.url == first.url == "/jobs/default/urgent"
    assert first.text.count(button.done) == second.text.count(button.done) == 1
    assert models.Ledger.read().index == index


def test_a_click_that_is_overtaken_by_its_twin_gives_the_same_answer(lab, visitor, button, before_the_lock):
    page, answers = button.look(visitor), []
    before_the_lock(lambda: answers.append(button.press(visitor, page)))
    answers.append(button.press(visitor, page))
    assert [answer.text.count(button.done) for answer in answers] == [1, 1]


def test_a_plan_shows_other_jobs_only_where_one_is_touched(lab, visitor):
    assert "What would happen" not in Run().look(visitor).text
    take_the_room(lab)
    text = Run().look(visitor).text
    assert "It would disturb 1 other job" in text and "1 allocation of squatter would be left without a node" in text


def test_shrinking_a_job_harms_no_other(lab, visitor):
    lab.run(job("urgent", group(count=3), Priority=90))
    page = Run().look(visitor)
    assert "disturb" not in page.text and page.hidden["harm"] == ""


@pytest.mark.parametrize(
    ("fate", "harmed"),
    [
        ({"missing_after": 2}, True),
        ({"evicted": 1}, True),
        ({"moved": 1}, True),
        ({"stopped": 1}, True),
        ({}, False),
        ({"missing_after": 0, "placed": 1}, False),
    ],
    ids=["stranded", "evicted", "moved", "stopped", "waits as before", "helped"],
)
def test_what_counts_as_harm(fate, harmed):
    waiting = {"id": "web", "namespace": "default", "missing_before": 1, "missing_after": 1, "moved": 0}
    assert any(forecast.harm_to(JobImpact(**waiting | fate))) == harmed
