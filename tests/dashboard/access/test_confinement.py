"""Every route and page, for every role that holds in one namespace only. New ones are walked by themselves."""

import json
import re
import time
from urllib.parse import urlencode

import pytest
from django.db import transaction
from django.urls import URLResolver, get_resolver

from cluster import models
from cluster.spec.times import moment
from dashboard.access import ROLES
from dashboard.access.confinement import RULES, plain_route
from dashboard.api.urls import ROUTES
from tests.dashboard.pages.visitor import Page
from tests.support.builders import node, node_id
from tests.support.storage import volume
from tests.support.tenants import MARK, OURS, THEIRS, ours, tenant, theirs, two_teams

ABSENT = "00000000-0000-4000-8000-000000000000"
EVERY_NODE = {"LTarget": "${node.datacenter}", "RTarget": "dc1"}


def every_route(patterns=None, prefix=""):
    for one in get_resolver().url_patterns if patterns is None else patterns:
        if not isinstance(one, URLResolver):
            yield plain_route(prefix + str(one.pattern))
        elif str(one.pattern) == "v1/":
            yield from (f"v1/{plain_route(route)}" for route in ROUTES)
        elif str(one.pattern) == "admin/":
            yield from ("admin/", "admin/cluster/job/", "admin/auth/user/")
        else:
            yield from every_route(one.url_patterns, prefix + str(one.pattern))


def first_id(model, namespace):
    return model.objects.filter(namespace=namespace).order_by("pk").values_list("uuid", flat=True).first() or ABSENT


def things_in(namespace, job, volume, quota):
    """By a word of the route, what its ID or name stands for."""
    ids = {"alloc": models.Allocation, "evaluation": models.Evaluation, "deployment": models.Deployment}
    found = {word: first_id(model, namespace) for word, model in ids.items()}
    shared = {"node/pool": "default", "node": node_id("disks"), "plugin": "ebs"}
    named = {"job": job, "volume": volume, "quota": quota, "namespace": namespace}
    return {"namespace/": namespace, **shared, **named, **found}


def url_of(route, things, **query):
    first = route.removeprefix("v1/")
    name = next((things[word] for word in things if first.startswith(word)), "x")
    path = re.sub("<[^>]+>", name, route.replace("<namespace>", things["namespace"]))
    return f"/{path}?{urlencode(query)}"


def told(response, *asked):
    """Without the names that were asked for, which an answer may repeat, and what differs from call to call."""
    text = f"{response.status_code} {response.headers.get('Location', '')} {response.text}"
    for name in sorted(asked, key=len, reverse=True):
        text = text.replace(name, "…")
    text = re.sub('<div id="messages".*', "", text)
    return re.sub(r'(name="csrfmiddlewaretoken" value|datetime|title)="[^"]*"|>\d+ s<|[\d.e+-]+\n|\d{19}', "", text)


def marked(answers):
    found = ((url, re.search(rf".{{0,60}}\b{MARK}-.{{0,40}}", text)) for url, text in answers.items())
    return {url: match[0] for url, match in found if match}


def walk(client, **query):
    """The answers of every route about what is the shop's, and about the whole cluster."""
    things = things_in(OURS, "memory", "orders", "shared")
    answers = {}
    for route in every_route():
        of_all = "<" not in route or "node" in route
        for namespace in ("*", "") if of_all and route.startswith("v1/") else (OURS,) * ("<" in route) or ("",):
            url = url_of(route, things, **({"namespace": namespace} if namespace else {}), **query)
            url += "&type=host&related=true&remedies=false" * route.startswith("v1/")
            answers[url] = told(response := client.get(url))
            if "format=csv" in response.text:
                answers[f"{url} as CSV"] = told(client.get(f"{url}&format=csv"))
    return answers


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


@pytest.fixture
def stuck(lab, settings):
    jobs = two_teams(lab)
    settings.SIGN_IN = True
    return jobs


def test_no_answer_names_another_namespace_nor_once_its_jobs_are_purged(lab, stuck, settings):
    everywhere, confined = tenant("root", ("viewer", "")), tenant("olga", ("operator", OURS))
    assert len(marked(walk(everywhere))) > 30, "the walk does reach the names, and has filled every cache with them"
    answers = walk(confined) | ask_about(confined, stuck)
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


def test_a_viewer_finds_the_cause_in_one_click(stuck):
    client = tenant("vic", ("viewer", OURS))
    front = Page(client.get("/"))
    page = Page(client.get(next(url for url, label in front.links if label == "a")))
    assert "port 8080 (http) is held by a job in another namespace" in page.text
