"""Every route, for every role."""

import json
import re

import pytest
from django.db import transaction
from django.urls import URLResolver, get_resolver

from cluster import models
from dashboard.api.urls import ROUTES
from tests.support.builders import group, job, node, node_id
from tests.support.task_events import driver_failure, report_events

RANKS = {"anonymous": 0, "no-role": 0, "viewer": 1, "submitter": 2, "operator": 3}
SECRET = "s3cret"

# Written out, so that a new route fails here until someone has decided who may use it.
WRITES = {
    "viewer": r"jobs/parse|job/.*/plan|validate/job|explain(/jobs)?|what-if|studies|study/<id>",
    "submitter": r"jobs|job/<path:id>(/(dispatch|evaluate|periodic/force|revert|scale|stable))?|allocation/<id>/stop"
    r"|deployment/(allocation-health|fail|pause|promote)/<id>",
    "operator": r"allocations/status|nodes|node/pools?(/<name>)?|node/<id>/(drain|eligibility|evaluate|purge|status)"
    r"|(namespace|quota)(s|/<name>)?|operator/scheduler/configuration|system/gc|volume/(csi|host)/.*"
    r"|alert-rule/<name>(/test)?",
}
READS = {"agent/health": "anonymous", "job/<path:id>/submission": "submitter"}
READS |= dict.fromkeys(["alert-rules", "alert-rule/<name>", "alert-rule/<name>/deliveries"], "operator")


def secretive(version, count):
    value = f"{SECRET}-{version}"
    check = {"Type": "http", "Path": "/", "Interval": 10**10, "Timeout": 10**9, "Header": {"Key": [value]}}
    connect = {"SidecarService": {"Proxy": {"Config": {"key": value}}}, "SidecarTask": {"Env": {"KEY": value}}}
    app = group(count=count, memory=5000, port=80)
    app["Tasks"][0] |= {
        "Config": {"image": "app", "auth": [{"password": value}]},
        "Env": {"KEY": value},
        "Templates": [{"DestPath": "local/key", "EmbeddedTmpl": value}],
        "Artifacts": [{"GetterSource": f"https://user:{value}@files.test/app"}],
        "Actions": [{"Name": "login", "Command": value}],
        "Services": [{"Name": "web", "PortLabel": "http", "Provider": "nomad", "Checks": [check]}],
    }
    meshed = group("mesh", count=0, Networks=[{"Mode": "bridge"}])
    meshed["Services"] = [{"Name": "mesh", "PortLabel": "80", "Connect": connect}]
    return job("web", app, meshed)


@pytest.fixture
def names(lab):
    """Fills the cluster with a job that is placed in part, and gives the values that a route's parts can take."""
    lab.add_nodes([node("n1")])
    lab.quota("team", CPU=1000)
    for version in (1, 2):
        lab.put("/v1/jobs", {"Job": secretive(version, 2), "Submission": {"Source": SECRET, "Format": "hcl2"}})
        lab.settle()
    lab.submit(job("task", kind="batch", ParameterizedJob={}))
    child = lab.put("/v1/job/task/dispatch", {"Payload": f"{SECRET}AA"})["DispatchedJobID"]
    lab.settle()
    report_events(lab, lab.allocs("web")[:1], [driver_failure(SECRET)], "running")
    firsts = [lab.get(f"/v1/job/web/{kind}")[0]["ID"] for kind in ("allocations", "evaluations", "deployments")]
    return ["web", child, node_id("n1"), "team", "default", *firsts]


def urls_of(route, names):
    return {re.sub("<[^>]+>", name, route.replace("<name:namespace>", "default")) for name in names}


def page_routes(patterns=None, prefix="/"):
    for one in get_resolver().url_patterns if patterns is None else patterns:
        if not isinstance(one, URLResolver):
            yield prefix + str(one.pattern)
        elif str(one.pattern) not in ("v1/", "admin/"):
            yield from page_routes(one.url_patterns, prefix + str(one.pattern))


def least_role(route, method):
    if method == "get":
        return READS.get(route, "viewer")
    [role] = [role for role, pattern in WRITES.items() if re.fullmatch(pattern, route)]
    return role


@pytest.mark.parametrize("name", RANKS)
def test_every_api_route_takes_its_role(names, caller, name):
    client = caller(name)
    for route, endpoint in ROUTES.items():
        for method in (method for method in ("get", "put", "post", "delete") if hasattr(endpoint, method)):
            with transaction.atomic():
                status = client.generic(method.upper(), "/v1/" + re.sub("<[^>]+>", "web", route)).status_code
                transaction.set_rollback(True)
            assert (status == 403) == (RANKS[name] < RANKS[least_role(route, method)]), f"{method} {route}: {status}"


@pytest.mark.parametrize("name", RANKS)
def test_every_page_takes_a_viewer_and_the_admin_an_operator(names, caller, name):
    client = caller(name)
    for route in set(page_routes()) - {"/login", "/logout", "/admin"}:
        response = client.get(urls_of(route, ["web"]).pop())
        refused = response.status_code == 403 or response.headers.get("Location", "").startswith("/login")
        assert refused == (RANKS[name] < (3 if route == "/audit" else 1)), route
    for model in ("node", "quota", "job", "evaluation"):
        assert (client.get(f"/admin/cluster/{model}/").status_code == 200) == (name == "operator")


def all_that_can_be_read(client, names):
    """By request."""
    routes = [*(f"/v1/{route}" for route in ROUTES), *page_routes()]
    urls = {url for route in routes for url in urls_of(route, names)}
    answers = {url: client.get(url, {"diffs": "true", "version": 1}).text for url in urls}
    draft = {"Job": job("web", group(count=2, memory=5000)), "Diff": True}
    for url in ("/v1/job/web/plan", "/v1/explain", "/v1/what-if"):
        answers[f"PUT {url}"] = client.put(url, json.dumps(draft)).text
    return answers


def test_a_viewer_sees_no_secret_where_a_submitter_does(names, caller):
    shown = {url for url, text in all_that_can_be_read(caller("submitter"), names).items() if SECRET in text}
    assert shown >= {
        *(f"/v1/job/web{part}" for part in ("", "/versions", "/submission", "/explain")),
        f"/v1/job/{names[1]}",
        f"/v1/node/{names[2]}/allocations",
        f"/v1/allocation/{names[5]}",
        f"/allocations/{names[5]}",
        "/v1/allocations",
        "PUT /v1/job/web/plan",
        "/jobs/default/web/definition",
        "/jobs/default/web/versions",
    }
    answers = all_that_can_be_read(caller("viewer"), names)
    assert [url for url, text in answers.items() if SECRET in text] == []
    assert '"MemoryMB":5000' in answers["/v1/job/web"]
    assert '"Name":"Mode"' in answers["PUT /v1/job/web/plan"], "the rest of a diff stays"
    assert SECRET in models.Job.objects.get(job_id="web").document
