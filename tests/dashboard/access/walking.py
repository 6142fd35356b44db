"""Asks every route, and follows every link, in search of another team's names."""

import re
from urllib.parse import urlencode

from django.urls import URLResolver, get_resolver

from cluster import models
from dashboard.access.confinement import plain_route
from dashboard.api.urls import ROUTES
from scheduler.queries import study_stubs
from tests.dashboard.pages.visitor import Page
from tests.support.builders import node_id
from tests.support.tenants import MARK, OURS

ABSENT = "00000000-0000-4000-8000-000000000000"


def every_route(patterns=None, prefix=""):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        if not isinstance(entry, URLResolver):
            yield plain_route(prefix + str(entry.pattern))
        elif str(entry.pattern) == "v1/":
            yield from (f"v1/{plain_route(route)}" for route in ROUTES)
        elif str(entry.pattern) == "admin/":
            yield from ("admin/", "admin/cluster/job/", "admin/auth/user/")
        else:
            yield from every_route(entry.url_patterns, prefix + str(entry.pattern))


def first_id(model, namespace):
    return model.objects.filter(namespace=namespace).order_by("pk").values_list("uuid", flat=True).first() or ABSENT


def things_in(namespace, job, volume, quota):
    """By a word of the route, what its ID or name stands for."""
    ids = {"alloc": models.Allocation, "evaluation": models.Evaluation, "deployment": models.Deployment}
    found = {word: first_id(model, namespace) for word, model in ids.items()}
    study = next((stub.id for stub in study_stubs()), ABSENT)
    shared = {"node/pool": "default", "node": node_id("disks"), "plugin": "ebs", "alert-rule": "zq-rule"}
    shared |= {"study": study, "capacity/studies": study}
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
    text = re.sub('<div id="messages".*|<input [^>]*type="datetime-local"[^>]*>', "", text)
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


def browse(client):
    """What the links lead to, all of which must open: each job's page, fix and remedy, and one of every other kind."""
    queue, seen, answers = ["/"], set(), {}
    while queue:
        response = client.get(url := queue.pop(0))
        assert response.status_code == 200, url
        answers[url] = told(response)
        for link, _ in Page(response).links:
            if link.startswith("/") and (kind := _kind_of(link)) not in seen:
                seen.add(kind)
                queue.append(link)
    return answers


def _kind_of(url):
    path, _, query = url.partition("?")
    names = {part.partition("=")[0] for part in query.split("&")}
    if "at" not in names and re.fullmatch(r"/fix.*|/jobs/[^/]+/[^/]+(/remedies.*)?", path):
        return url if path == "/fix" else path
    return re.sub("^/(jobs/[^/]+|nodes|evaluations|allocations|fix)/[^/]+|[0-9a-f]{20}", r"\1/", path), "at" in names
