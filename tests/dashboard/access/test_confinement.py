"""Every route and page, for every role that holds in one namespace only. New ones are walked by themselves."""

import json
import re
import time

import pytest
from django.db import transaction

from cluster import models
from cluster.spec.times import moment
from dashboard.access import ROLES
from dashboard.access.confinement import RULES, plain_route
from dashboard.api.urls import ROUTES
from scheduler.alerts import watching
from scheduler.alerts.models import Delivery
from tests.dashboard.access.walking import browse, every_route, marked, things_in, told, url_of, walk
from tests.dashboard.pages.visitor import Page
from tests.support.builders import SECOND, node, node_id
from tests.support.storage import volume
from tests.support.studying import work_off
from tests.support.tenants import OURS, THEIRS, ours, tenant, theirs, two_teams

EVERY_NODE = {"LTarget": "${node.datacenter}", "RTarget": "dc1"}


def ask_about(client, jobs):
    """Each kind of cause, each node, and previews that harm the other team."""
    urls = [f"/v1/{part}?namespace={OURS}" for job in jobs for part in (f"job/{job}/explain", f"job/{job}/placement")]
    urls += [f"/v1/evaluation/{id}/explain" for id in set(models.Record.objects.values_list("evaluation", flat=True))]
    for id in map(node_id, ("full", "ports", "leaving")):
        urls += [f"/nodes/{id}", f"/v1/node/{id}/explain", f"/v1/timeline?node={id}"]
    urls += [f"/jobs/{OURS}/nightly", f"/what-if?remove=full,left&like=disks&job={OURS}/web&count=2"]
    answers = {url: told(client.get(url)) for url in urls}
    evicting = ours("bold", "full", {"Priority": 90, "Type": "system"}, memory=900)
    bodies = {"job/bold/plan": {"Job": evicting}, "explain": {"Job": evicting}, "what-if": {"Drain": [EVERY_NODE]}}
    return answers | {url: told(client.put(f"/v1/{url}", json.dumps(body))) for url, body in bodies.items()}


def alerts_for(lab, operator, namespaces):
    """What each rule would send. No worker runs here, so nothing is sent, and the deliveries are left as failing."""
    for name, namespace in namespaces.items():
        rule = {"URL": "https://alerts.invalid/", "Namespace": namespace, "After": 0}
        operator.put(f"/v1/alert-rule/{name}", json.dumps(rule))
    for seconds in (0, 60):
        lab.ahead += seconds * SECOND
        watching.look()
    Delivery.objects.update(error="The receiver answered 503.")
    return {name: str([row.message for row in Delivery.objects.filter(rule__name=name)]) for name in namespaces}


@pytest.fixture
def stuck(lab, settings):
    jobs = two_teams(lab)
    settings.SIGN_IN = True
    return jobs


def test_no_answer_names_another_namespace_nor_once_its_jobs_are_purged(lab, stuck, settings):
    everywhere, confined = tenant("root", ("operator", "")), tenant("olga", ("operator", OURS))
    everywhere.put("/v1/studies", json.dumps({"Kind": "survival", "By": "${node.datacenter}"}))
    work_off()
    alerts = alerts_for(lab, everywhere, {"ours": OURS, "zq-rule": THEIRS})
    assert marked(alerts).keys() == {"zq-rule"} and "a job in another namespace" in alerts["ours"]
    reached = {url.partition("?")[0] for url in marked(walk(everywhere))}  # which fills every cache with the names
    assert len(reached) > 30
    assert reached >= {"/timeline", "/waited", "/audit", "/v1/episodes", "/v1/alert-rules", "/v1/alert-rule/zq-rule"}
    assert any(url.startswith("/v1/study/") for url in reached)
    answers = walk(confined) | ask_about(confined, stuck) | browse(confined)
    assert marked(answers) == {}
    assert [url for url, text in answers.items() if text.startswith("500")] == []

    before = moment(time.time_ns()).isoformat()
    for namespace, id in models.Job.objects.exclude(namespace=OURS).values_list("namespace", "job_id"):
        if id != "zq-hog2":
            tenant(f"zq-{id}", ("submitter", namespace)).delete(f"/v1/job/{id}?purge=true&namespace={namespace}")
    lab.wait(1)
    assert models.Job.objects.exclude(namespace=OURS).count() == 1
    viewer = tenant("vic", ("viewer", OURS))
    assert marked(walk(viewer) | walk(viewer, at=before) | ask_about(viewer, [])) == {}


@pytest.mark.parametrize("role", ROLES)
def test_what_is_anothers_looks_like_what_does_not_exist_and_cannot_be_changed(stuck, role):
    client, index = tenant("tess", (role, OURS)), models.Ledger.read().index
    real = things_in(THEIRS, "zq-hog", "zq-disk", "zq-quota")
    absent = things_in("no-team", "no-job", "no-disk", "no-quota")

    def answer(method, route, things):
        namespace, job = things["namespace"], things["job"]
        spec, disk = theirs("hog") | {"ID": job, "Namespace": namespace}, volume(things["volume"])
        body = {"Job": spec} | ({} if "what-if" in route else {"Jobs": [spec], "Volumes": [disk], "All": True})
        url = url_of(route, things, namespace=namespace, job=job if route.startswith("v1/") else f"{namespace}/{job}")
        return told(client.generic(method, url, json.dumps(body)), *things.values())

    for route in set(every_route()) - {"logout"}:
        for method in ("GET", "PUT", "DELETE") if route.startswith("v1/") else ("GET", "POST"):
            if method != "GET" or "<" in route or role == "operator":
                theirs_told = answer(method, route, real)
                assert not marked({route: theirs_told}), method
                if ("<" in route and "node" not in route) or method != "GET":
                    assert theirs_told == answer(method, route, absent), f"{method} {route}"
    assert models.Ledger.read().index == index


def test_a_route_is_closed_unless_it_is_listed(db, settings, monkeypatch):
    settings.SIGN_IN = True
    assert {request.partition(" ")[2] for request in RULES} <= set(every_route()), "a rule is left over"
    client = tenant("olga", ("operator", OURS))
    assert [client.get(url).status_code for url in ("/v1/nodes", "/nodes", "/admin/")] == [200, 200, 403]
    for route in ("v1/nodes", "nodes"):
        monkeypatch.delitem(RULES, f"GET {route}")
        assert "takes the viewer role in every namespace" in client.get(f"/{route}").text


@pytest.mark.parametrize("role", ROLES)
def test_each_api_route_takes_its_role_in_the_namespace(lab, settings, role):
    lab.add_nodes([node("disks")])
    lab.put("/v1/namespace", {"Name": OURS})
    lab.run(ours("web"))
    settings.SIGN_IN = True
    client, things = tenant("tess", (role, OURS)), things_in(OURS, "web", "orders", "shared")
    for route, endpoint in ROUTES.items():
        for method in (method for method in ("get", "put", "delete") if hasattr(endpoint, method)):
            least = endpoint.reader if method == "get" else endpoint.writer
            name = f"{method.upper()} v1/{plain_route(route)}"
            allowed = not least or (name in RULES and ROLES.index(role) >= ROLES.index(least))
            with transaction.atomic():
                response = client.generic(method.upper(), url_of(name.split()[1], things, namespace=OURS))
                transaction.set_rollback(True)
            assert (response.status_code != 403) == allowed, name
            assert not (allowed and least == "operator") or "volume/csi" in route, "nodes and quotas are everyone's"


@pytest.mark.parametrize("role", ROLES)
def test_a_team_reads_all_but_studies_alert_rules_and_the_admin(lab, settings, role):
    lab.add_nodes([node("disks")])
    lab.put("/v1/namespace", {"Name": OURS})
    settings.SIGN_IN = True
    client, things = tenant("tess", (role, OURS)), things_in(OURS, "web", "orders", "shared")
    beyond_role = {"viewer": "|audit|v1/job/<id>/submission", "submitter": "|audit", "operator": ""}[role]
    unread = {f"v1/{plain_route(route)}" for route, endpoint in ROUTES.items() if not hasattr(endpoint, "get")}
    for route in set(every_route()) - unread - {"jobs/<namespace>/<id>/act"}:
        closed = re.fullmatch(f"(capacity|admin|v1/stud|v1/alert-rule).*{beyond_role}", route)
        response = client.get(url_of(route, things, namespace=OURS))
        assert (response.status_code == 403 or "/login" in response.get("Location", "")) == bool(closed), route


def test_a_viewer_finds_the_cause_in_one_click(stuck):
    client = tenant("vic", ("viewer", OURS))
    front = Page(client.get("/"))
    page = Page(client.get(next(url for url, label in front.links if label == "a")))
    assert "port 8080 (http) is held by a job in another namespace" in page.text
