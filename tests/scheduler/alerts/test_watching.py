"""From a stuck job to its messages, on a clock that the test moves."""

import re
import time

import pytest

from cluster import models
from cluster.mirror.status import update_status
from scheduler.alerts import watching
from scheduler.alerts.models import Delivery
from scheduler.alerts.outbox import claim_due, deliver
from scheduler.queries import troubles
from tests.support.builders import SECOND, constraint, group, job, node
from tests.support.receiver import Receiver
from tests.support.stalling import deployment, newest, rest, roll

NOMAD = "http://nomad.example:4646"


def add_rule(lab, receiver, name="stuck", **fields):
    return lab.put(f"/v1/alert-rule/{name}", {"URL": receiver.url, "After": 60 * SECOND, **fields})


def go_on(lab, seconds=0):
    """What a worker does now, and again after so long."""
    for step in (0, seconds):
        lab.ahead += step * SECOND
        watching.look()
        while claimed := claim_due():
            for delivery in claimed:
                deliver(delivery)


@pytest.fixture
def blocked(lab, receiver):
    lab.add_nodes([node("small", memory=1000)])
    add_rule(lab, receiver)
    lab.run(job("web", group(memory=2000)))
    return lab


def make_room(lab):
    lab.add_nodes([node("large")])
    lab.settle()


def deliveries(lab):
    return lab.get("/v1/alert-rule/stuck/deliveries")


def test_without_a_rule_the_cluster_is_not_read(lab, django_assert_num_queries):
    lab.run(job("web"))
    with django_assert_num_queries(2):
        assert not watching.look() and not claim_due()


def test_a_message_has_the_sentence_the_fix_and_a_link(blocked, receiver):
    index = models.Ledger.read().index
    go_on(blocked, 50)
    assert not receiver.calls
    go_on(blocked, 11)
    [message] = receiver.taken
    assert message["Summary"] == blocked.placement("web")["Summary"]
    assert message["Remedy"].startswith(blocked.get("/v1/stuck")["Remedies"][0]["Text"])
    assert message["Link"] == "http://testserver/jobs/default/web"
    assert message["Jobs"] == [{"ID": "web", "Namespace": "default"}]
    assert models.Ledger.read().index == index

    make_room(blocked)
    go_on(blocked, 6)
    [_, clear] = receiver.taken
    assert (clear["Status"], clear["Summary"]) == ("resolved", "web is no longer stuck: it is placed.")
    assert clear["AlertID"] == message["AlertID"] and clear["ID"] != message["ID"]


def test_a_lost_rack_is_one_message_though_its_jobs_lack_different_things(lab, receiver, settings):
    settings.PUBLIC_URL = "https://placewise.example"
    rack = [node(f"a{number}", meta={"rack": "a"}, attrs={"gpu": "yes"}) for number in (1, 2)]
    lab.add_nodes([node("b1", cpu=500, memory=500, meta={"rack": "b"})])
    lab.run(job("resident", group(cpu=200)))
    lab.add_nodes(rack)
    lab.run(job("hungry", group(memory=900)))
    lab.run(job("busy", group(cpu=450)))
    lab.run(job("picky", group(Constraints=[constraint("${attr.gpu}", "=", "yes")])))
    add_rule(lab, receiver)
    for name in ("a1", "a2"):
        lab.set_node_status(name, "down")
    lab.settle()
    stuck = lab.get("/v1/stuck")
    assert len(stuck["Causes"]) == 3
    go_on(lab, 61)
    assert receiver.told() == [("firing", ["busy", "hungry", "picky"])]
    [message] = receiver.taken
    assert message["Summary"].startswith('The 2 nodes in rack "a" went down, which blocks 3 jobs. ')
    assert message["Remedy"] == 'Bring the 2 nodes in rack "a" back up. No other job is disturbed.'
    assert message["Link"] == "https://placewise.example/"

    lab.stop("busy", purge=True)
    lab.set_node_status("a1", "ready")
    lab.settle()
    go_on(lab, 6)
    assert receiver.taken[1]["Summary"].endswith("are no longer stuck: 2 are placed and 1 is gone.")


def test_a_stall_is_told_with_its_command(reporting, receiver):
    reporting.add_nodes([node("a")])
    add_rule(reporting, receiver)
    roll(reporting, Canary=1)
    reporting.report(newest(reporting), "running", healthy=True)
    go_on(reporting, 61)
    [message], id = receiver.taken, deployment(reporting)["ID"]
    assert message["Summary"] == reporting.get("/v1/stuck")["Stalls"][0]["Text"]
    assert message["Remedy"] == "Promote the canaries; or fail the deployment."
    assert message["Commands"] == [f"nomad deployment promote -namespace=default {id}"]

    reporting.put(f"/v1/deployment/promote/{id}", {"All": True})
    go_on(reporting, 10)
    assert len(receiver.taken) == 1  # the rollout may yet stall again
    rest(reporting)
    go_on(reporting, 6)
    assert receiver.told() == [("firing", ["web"]), ("resolved", ["web"])]


def test_a_job_that_is_placed_and_then_fails_gets_no_all_clear(reporting, receiver):
    add_rule(reporting, receiver)
    policy = {"Attempts": 0, "Unlimited": False}
    reporting.run(job("web", group(ReschedulePolicy=policy, Update={"MaxParallel": 0})))
    go_on(reporting, 61)
    make_room(reporting)
    reporting.report(reporting.live("web"), "failed")
    go_on(reporting, 300)
    assert receiver.told() == [("firing", ["web"])] * 2
    assert receiver.taken[1]["Summary"] == reporting.get("/v1/stuck")["Stalls"][0]["Text"]


def test_a_stale_mirror_is_told_of_and_clears_no_job(blocked, receiver):
    go_on(blocked, 61)
    make_room(blocked)
    models.Ledger.objects.update(mirror_of=NOMAD)
    update_status(NOMAD, connected=False, problem="Nomad does not answer.", heard_at=time.time_ns())
    add_rule(blocked, receiver, After=30 * SECOND)
    go_on(blocked, 31)
    go_on(blocked, 600)
    assert receiver.told() == [("firing", ["web"]), ("firing", [])]
    message = receiver.taken[1]
    assert message["Summary"] == "The mirror is stale: it was last in step with Nomad 31 s ago. Nomad does not answer."
    assert message["Link"] == "http://testserver/mirror"

    update_status(NOMAD, connected=True, heard_at=time.time_ns())
    go_on(blocked, 6)
    assert receiver.told()[2:] == [("resolved", ["web"]), ("resolved", [])]


@pytest.mark.parametrize("id", ["a/b", "..", "@all*(x)%41?#", "two\nlines", "<b>é</b>"])
def test_the_link_opens_a_job_of_any_name(lab, receiver, id):
    add_rule(lab, receiver)
    lab.add_nodes([node("small", memory=1000)])
    lab.submit(job(id, group(memory=2000)))
    lab.settle()
    go_on(lab, 61)
    assert receiver.told() == [("firing", [id])]
    link = receiver.taken[0]["Link"]
    assert re.fullmatch(r"http://testserver/jobs/default/[\w%.~-]+", link, re.ASCII)
    assert lab.client.get(link).status_code == 200


@pytest.mark.parametrize("broken", ["fixes_for", "outages"])
def test_an_alert_goes_out_though_its_fix_or_its_root_can_not_be_sought(blocked, receiver, monkeypatch, broken):
    monkeypatch.setattr(troubles, broken, lambda *_: 1 / 0)
    go_on(blocked, 61)
    assert [message["Summary"] for message in receiver.taken] == ["web is stuck."]


def test_retries_keep_their_id_back_off_and_stay_in_order(blocked, receiver):
    receiver.status = 503
    go_on(blocked, 61)
    make_room(blocked)
    pauses = []
    for _ in range(11):
        first = deliveries(blocked)[-1]
        pauses.append((first["DueAt"] - first["TriedAt"]) // SECOND)
        go_on(blocked, pauses[-1])
    assert pauses == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert len({call["ID"] for call in receiver.calls}) == 1
    assert [(one["State"], one["Error"]) for one in deliveries(blocked)] == [
        ("waiting", ""),
        ("retrying", "The receiver answered 503."),
    ]
    assert blocked.get("/v1/alert-rule/stuck")["Undelivered"] == 2
    assert b'placewise_alerts_undelivered{rule="stuck"} 2.0' in blocked.raw("GET", "/metrics")
    assert "Alerts are not getting through" in blocked.client.get("/").text

    receiver.status = 200
    go_on(blocked, 300)
    assert receiver.told() == [("firing", ["web"]), ("resolved", ["web"])]
    assert b'placewise_alerts_undelivered{rule="stuck"} 0.0' in blocked.raw("GET", "/metrics")
    assert "Alerts are not getting through" not in blocked.client.get("/").text


def test_a_message_that_is_always_called_bad_makes_way(blocked, receiver):
    receiver.status = 413
    go_on(blocked, 61)
    for _ in range(9):
        go_on(blocked, 300)
    receiver.status = 200
    make_room(blocked)
    go_on(blocked, 6)
    assert [(one["State"], one["Attempts"]) for one in deliveries(blocked)] == [("delivered", 1), ("failed", 10)]
    assert blocked.get("/v1/alert-rule/stuck")["Undelivered"] == 1


def test_of_two_workers_one_tells_and_one_delivers(blocked, receiver):
    go_on(blocked)
    blocked.ahead += 61 * SECOND
    [one], [other] = watching.findings(), watching.findings()
    assert (watching.store(one), watching.store(other), Delivery.objects.count()) == (True, False, 1)
    assert (len(claim_due()), len(claim_due())) == (1, 0)
    go_on(blocked, 19)
    assert not receiver.calls
    go_on(blocked, 1)  # the one that claimed it has died
    assert receiver.told() == [("firing", ["web"])]


@pytest.mark.parametrize("status", [200, 503])
def test_a_new_url_hears_once_of_what_is_firing(blocked, receiver, status):
    receiver.status = status
    go_on(blocked, 61)
    with Receiver() as other:
        add_rule(blocked, other)
        go_on(blocked)
        make_room(blocked)
        go_on(blocked, 6)
        assert other.told() == [("firing", ["web"]), ("resolved", ["web"])]
    assert len(receiver.calls) == 1


def test_saving_a_firing_rule_repeats_nothing_and_keeps_its_all_clear(blocked, receiver):
    go_on(blocked, 61)
    blocked.put("/v1/alert-rule/stuck", blocked.get("/v1/alert-rule/stuck") | {"After": 600 * SECOND})
    go_on(blocked, 700)
    make_room(blocked)
    go_on(blocked, 6)
    assert receiver.told() == [("firing", ["web"]), ("resolved", ["web"])]


@pytest.mark.parametrize("edit", ["delete", "narrow"])
def test_a_rule_that_no_longer_covers_a_job_says_no_more_of_it(blocked, receiver, edit):
    receiver.status = 503
    go_on(blocked, 61)
    if edit == "delete":
        blocked.call("DELETE", "/v1/alert-rule/stuck")
    else:
        add_rule(blocked, receiver, Namespace="shop")
    go_on(blocked, 600)
    assert len(receiver.calls) == 1 and not Delivery.objects.exists()


def test_old_deliveries_are_deleted(blocked, receiver):
    go_on(blocked, 61)
    blocked.ahead += 8 * 86_400 * SECOND
    make_room(blocked)
    go_on(blocked, 6)
    assert [one["Message"]["Status"] for one in deliveries(blocked)] == ["resolved"]


@pytest.mark.parametrize("victims", [["cart"], ["cart", "till"]])
def test_a_rule_for_a_namespace_names_no_job_of_another(lab, receiver, victims):
    lab.add_nodes([node("a", memory=2000)])
    for name in ("shop", "bank"):
        lab.put("/v1/namespace", {"Name": name})
    lab.run(job("vault", group(memory=1900), Namespace="bank"))
    lab.run(job("audit", group(cpu=99_000), Namespace="bank"))
    for name in victims:
        lab.run(job(name, group(memory=900), Namespace="shop"))
    with Receiver() as everything:
        add_rule(lab, everything, "all")
        add_rule(lab, receiver, Namespace="shop")
        go_on(lab, 61)
    assert any("vault" in message["Summary"] for message in everything.taken)
    assert receiver.told() == [("firing", victims)]
    [message] = receiver.taken
    assert "memory" in message["Summary"] and message["Remedy"]
    assert not any(name in str(message) for name in ("vault", "audit", "bank"))


def test_a_rule_for_a_namespace_is_not_sent_nomads_own_words(lab, receiver):
    models.Ledger.objects.update(mirror_of=NOMAD)
    update_status(NOMAD, connected=False, problem="Nomad answered 500 for the job vault.", heard_at=time.time_ns())
    add_rule(lab, receiver, Namespace="shop")
    go_on(lab, 61)
    [message] = receiver.taken
    assert message["Summary"].endswith("ago. Placewise can't follow Nomad just now.")
