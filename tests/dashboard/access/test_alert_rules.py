"""Alert rules in the API and the admin: who may, what is refused, and that a URL never comes out."""

import csv
import re
from pathlib import Path

import pytest
import yaml
from django.contrib.admin.models import LogEntry

from cluster import models
from cluster.mirror.status import update_status
from scheduler.alerts.models import Delivery, Rule
from scheduler.alerts.outbox import claim_due, deliver
from tests.support.builders import SECOND
from tests.support.driver import ApiError
from tests.support.receiver import SECRET, Receiver

URL = f"https://alerts.invalid/{SECRET}"  # no worker runs here, so nothing is sent to it
RULES = "/admin/alerts/rule/"
FORM = {"name": "stuck", "url": URL, "after": "1h 30m", "namespace": "*"}


def test_a_rule_is_read_back_without_its_url_and_keeps_it(lab):
    index = models.Ledger.read().index
    answer = lab.put("/v1/alert-rule/stuck", {"url": f" {URL}\n"})
    assert answer == {
        "Name": "stuck",
        "URL": "",
        "After": 300 * SECOND,
        "Namespace": "*",
        "Scheme": "https",
        "Firing": 0,
        "Undelivered": 0,
        "Warnings": [],
    }
    assert lab.get("/v1/alert-rules") == [lab.get("/v1/alert-rule/stuck")] == [answer]
    edited = lab.put("/v1/alert-rule/stuck", answer | {"Namespace": "shpo"})
    assert edited["Warnings"] == ['There is no namespace "shpo", so no job can set this rule off yet.']
    assert (Rule.objects.get().url, models.Ledger.read().index) == (URL, index)
    lab.call("DELETE", "/v1/alert-rule/stuck")
    for method in ("GET", "DELETE"):
        with pytest.raises(ApiError, match="404 alert rule not found"):
            lab.call(method, "/v1/alert-rule/stuck")


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"URL": ""}, "needs a URL"),
        ({"URL": SECRET}, "such as https://HOST/PATH"),
        ({"URL": f"https:///{SECRET}"}, "must name a host"),
        ({"URL": f"https://user:{SECRET}"}, "must name a host"),
        ({"URL": f"https://alerts.invalid:70000/{SECRET}"}, "a port from 1 to 65535"),
        ({"URL": f"{URL}\r\nX: y"}, "one line"),
        ({"URL": URL + "x" * 4096}, "at most 4096 characters"),
        ({"URL": f"nothing://{SECRET}"}, "Apprise knows no such service"),
        ({"URL": f"pagerduty://{SECRET}"}, "misses a part"),
        ({"URL": f"workflows://127.0.0.1/a/b?template=/{SECRET}.json"}, "may not have a `template`"),
        ({"After": -1}, "from 0 to 30 days"),
        ({"After": "5m"}, "After must be an integer"),
        ({"Namespace": URL}, "one namespace"),
        ({"Name": URL}, "does not match"),
    ],
)
def test_a_bad_rule_is_refused_without_its_url(lab, fields, complaint):
    with pytest.raises(ApiError, match=complaint) as refusal:
        lab.put("/v1/alert-rule/stuck", {"URL": URL, **fields})
    assert refusal.value.status == 400 and SECRET not in refusal.value.text
    assert not Rule.objects.exists()


@pytest.mark.parametrize("name", ["viewer", "submitter"])
def test_only_an_operator_sees_rules_or_hears_of_their_trouble(lab, caller, name):
    lab.put("/v1/alert-rule/stuck", {"URL": URL})
    Delivery.objects.create(rule=Rule.objects.get(), time=0, due_at=0, error="The receiver answered 503.")
    client = caller(name)
    assert {client.get(url).status_code for url in (RULES, "/admin/alerts/delivery/")} == {302}
    assert "not getting through" not in client.get("/").text
    assert "not getting through" in caller("operator").get("/").text


def test_the_admin_of_a_mirror_adds_tests_edits_and_deletes_a_rule(lab, caller):
    models.Ledger.objects.update(mirror_of="http://nomad.example:4646")
    update_status("http://nomad.example:4646")
    client = caller("operator")
    with Receiver() as receiver:
        receiver.status = 404
        waiting = client.post(f"{RULES}add/", FORM | {"url": receiver.url, "_test": "1"}, follow=True)
        assert "Waiting for a worker" in waiting.text and waiting["Refresh"]
        deliver(*claim_due())
    assert [call["Status"] for call in receiver.calls] == ["test"] and not claim_due()
    rule = Rule.objects.get()
    assert (rule.url, rule.after) == (receiver.url, 5400 * SECOND)

    failed = client.get("/admin/alerts/delivery/?state=failing")
    assert "Failed. The receiver answered 404." in failed.text and "Refresh" not in failed
    refused = client.post(f"{RULES}{rule.pk}/change/", FORM | {"after": "soon"})
    assert "Give a duration" in refused.text
    assert client.post(f"{RULES}{rule.pk}/change/", FORM | {"url": "", "after": "0"}).status_code == 302
    assert list(Rule.objects.values_list("url", "after")) == [(receiver.url, 0)]

    pages = [RULES, *(f"{RULES}{rule.pk}/{view}/" for view in ("change", "history", "delete")), "/admin/"]
    shown = [client.get(url) for url in [*pages, f"/admin/alerts/delivery/{Delivery.objects.get().pk}/change/"]]
    assert {page.status_code for page in shown} == {200}
    assert SECRET not in str([[page.text for page in (*shown, failed, refused)], list(LogEntry.objects.values())])
    for url in (f"{RULES}?url__contains={SECRET}", f"/admin/alerts/delivery/?rule__url__contains={SECRET}"):
        assert client.get(url).status_code == 400

    assert client.post(f"{RULES}{rule.pk}/delete/", {"post": "yes"}).status_code == 302
    assert not Rule.objects.exists() and not Delivery.objects.exists()


def test_the_audit_page_has_each_change_and_no_url(lab, caller):
    client = caller("operator")
    for fields in (
        {},
        {"After": 60 * SECOND, "URL": ""},
        {"After": 60 * SECOND},
        {"URL": f"{URL}/2", "Namespace": "a"},
    ):
        client.put("/v1/alert-rule/stuck", {"URL": URL, **fields}, "application/json")
    client.delete("/v1/alert-rule/stuck")
    client.post(f"{RULES}add/", FORM)
    client.post(RULES, {"action": "delete_selected", "_selected_action": Rule.objects.get().pk, "post": "yes"})
    rows = list(csv.reader(client.get("/audit?q=alert+rule&format=csv").getvalue().decode().splitlines()))
    assert [text.removeprefix("Alert rule stuck ") for _, _, text, _ in reversed(rows[1:])] == [
        "was added (to https://…, after 5m0s, for all namespaces).",
        "was changed (now after 1m0s).",
        "was changed (a new URL, https://…; now after 5m0s; now for namespace a).",
        "was deleted.",
        "was added (to https://…, after 1h30m0s, for all namespaces).",
        "was deleted.",
    ]
    assert {user for _, user, _, _ in rows[1:]} == {"operator"}
    assert SECRET not in str(list(models.Event.objects.values()))
    timeline = caller("viewer").get("/v1/timeline")
    assert timeline.status_code == 200 and "Alert rule" not in timeline.text


def test_the_example_rules_for_prometheus_name_only_metrics_that_exist(lab):
    update_status("http://nomad.example:4646")
    text = Path(__file__).parents[3].joinpath("docs/examples/prometheus-rules.yml").read_text()
    expressions = " ".join(rule["expr"] for group in yaml.safe_load(text)["groups"] for rule in group["rules"])
    named = set(re.findall(r"placewise_\w+", expressions))
    assert len(named) > 5
    assert named <= set(re.findall(r"# TYPE (\w+)", lab.raw("GET", "/metrics").decode()))
