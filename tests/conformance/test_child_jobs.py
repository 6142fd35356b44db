"""Periodic and parameterized jobs, which launch children."""

import base64
from datetime import datetime
from urllib.parse import quote

from tests.conformance.moves import (
    ids,
)
from tests.support.builders import job, node
from tests.support.expect import (
    REJECTED,
    has,
    only,
    refused,
    same,
)


def periodic(name, **fields):
    """A job that launches every second."""
    return job(name, kind="batch", Periodic={"SpecType": "cron", "Specs": ["* * * * * * *"], **fields})


def children(cluster, name):
    return ids(cluster.get(f"/v1/jobs?prefix={name}/"))


def test_periodic_force(cluster):
    """A periodic job is not evaluated itself; forcing it launches a child job."""
    cluster.add_nodes([node("n1")])
    same(cluster.submit(job("cron", kind="batch", Periodic={"SpecType": "cron", "Specs": ["0 0 1 1 *"]})), "", "EvalID")
    has(cluster.get("/v1/job/cron"), "the parent", Status="running")
    evaluation = cluster.put("/v1/job/cron/periodic/force")["EvalID"]
    cluster.settle()
    child = only(cluster.get("/v1/jobs?prefix=cron/periodic-"), "children")
    has(child, "the child", ParentID="cron", Periodic=False)
    has(cluster.get(f"/v1/evaluation/{evaluation}"), "its evaluation", JobID=child["ID"], TriggeredBy="periodic-job")
    same((cluster.where(child["ID"]), cluster.where("cron")), (["n1"], []), "nodes of the child and the parent")
    has(cluster.get("/v1/job/cron/summary")["Children"], "the parent's summary", Pending=0, Running=1, Dead=0)


def test_dispatch(cluster):
    """Dispatching checks the meta keys and launches a child job that carries them and the payload."""
    cluster.add_nodes([node("n1")])
    same(cluster.submit(job("task", kind="batch", ParameterizedJob={"MetaRequired": ["file"]})), "", "EvalID")
    refused(cluster, "PUT", "/v1/job/task/dispatch", {}, REJECTED, "required meta keys")
    refused(
        cluster, "PUT", "/v1/job/task/dispatch", {"Meta": {"file": "a", "x": "b"}}, REJECTED, "unpermitted metadata"
    )
    payload = base64.b64encode(b"hello").decode()
    child = cluster.put("/v1/job/task/dispatch", {"Meta": {"file": "a"}, "Payload": payload})["DispatchedJobID"]
    assert child.startswith("task/dispatch-"), f"the child's ID: {child}"
    stored = cluster.get(f"/v1/job/{quote(child)}")
    has(stored, "the child", ParentID="task", Dispatched=True, Meta={"file": "a"}, Payload=payload)
    cluster.eventually(lambda: cluster.where(child) == ["n1"], "the child being placed")
    same(cluster.allocs("task"), [], "the parent's allocations")


def test_periodic_jobs_launch_by_the_clock(cluster):
    """ProhibitOverlap holds launches while a child lives; a disabled or stopped job launches nothing."""
    cluster.add_nodes([node("n1")])
    for spec in (periodic("single", ProhibitOverlap=True), periodic("off", Enabled=False), periodic("often")):
        cluster.submit(spec)
    cluster.eventually(lambda: len(children(cluster, "often")) >= 3, "three launches")
    cluster.stop("often")
    launched, first = children(cluster, "often"), only(children(cluster, "single"), "launches without overlap")
    same(children(cluster, "off"), [], "launches of the disabled job")
    has(cluster.get(f"/v1/job/{first}"), "the child", Name=first, ParentID="single", Periodic=None)
    cluster.report(cluster.live(first), "complete")
    cluster.eventually(lambda: len(children(cluster, "single")) == 2, "the next launch")
    cluster.settle()
    has(cluster.get("/v1/job/single/summary")["Children"], "the summary", Running=1, Dead=1)
    same(children(cluster, "often"), launched, "launches of the stopped job")
    has(cluster.get("/v1/job/often"), "the stopped job", Status="dead")
    same(cluster.where(launched[0]), ["n1"], "nodes of its child")
    refused(cluster, "PUT", "/v1/job/often/periodic/force", None, REJECTED)
    refused(cluster, "PUT", "/v1/job/single/evaluate", None, REJECTED, "can't evaluate periodic job")
    tokyo = cluster.plan(periodic("tokyo", Specs=["0 9 1 1 * 2090"], TimeZone="Asia/Tokyo"))["NextPeriodicLaunch"]
    same(datetime.fromisoformat(tokyo), datetime.fromisoformat("2090-01-01T00:00:00Z"), "the next launch in Tokyo")


def test_a_server_launches_with_no_request_to_wake_it(server):
    """A lab runs its passes when told to, so only a server shows that work falls due by time alone."""
    server.add_nodes([node("n1")])
    server.submit(periodic("often"))
    server.eventually(lambda: len(server.get("/v1/allocations")) >= 2, "two launches being placed")


def test_dispatch_rules(cluster):
    """Payload rules and size, overrides of the parent's values, and idempotency tokens."""
    for rule in ("required", "forbidden", "optional"):
        parameters = {"Payload": rule, "MetaOptional": ["size"]}
        cluster.submit(job(rule, kind="batch", Meta={"size": "s", "team": "a"}, ParameterizedJob=parameters))

    def payload(size):
        return {"Payload": base64.b64encode(b"x" * size).decode()}

    refused(cluster, "PUT", "/v1/job/required/dispatch", {}, REJECTED, "not provided but required")
    refused(cluster, "PUT", "/v1/job/forbidden/dispatch", payload(1), REJECTED, "provided but forbidden")
    refused(cluster, "PUT", "/v1/job/optional/dispatch", payload(16385), REJECTED, "exceeds maximum size")
    request = {**payload(16384), "Meta": {"size": "l"}, "IdPrefixTemplate": "nightly", "Priority": 70}
    child = cluster.put("/v1/job/optional/dispatch", request)["DispatchedJobID"]
    assert child.startswith("optional/dispatch-nightly-"), child
    has(cluster.get(f"/v1/job/{child}"), "the child", Name=child, Meta={"size": "l", "team": "a"}, Priority=70)
    refused(cluster, "PUT", f"/v1/job/{child}/dispatch", {}, REJECTED, "not a parameterized job")
    first, again, other = (cluster.put(f"/v1/job/forbidden/dispatch?idempotency_token={token}", {}) for token in "aab")
    has(again, "the repeat", DispatchedJobID=first["DispatchedJobID"], EvalID="")
    same(children(cluster, "forbidden"), sorted([first["DispatchedJobID"], other["DispatchedJobID"]]), "children")
    cluster.settle()
    has(cluster.get("/v1/job/forbidden/summary")["Children"], "children with no node to run on", Pending=2, Running=0)
    cluster.stop("forbidden")
    refused(cluster, "PUT", "/v1/job/forbidden/dispatch", {}, REJECTED, "is stopped")
    refused(cluster, "PUT", "/v1/job/optional/evaluate", None, REJECTED, "can't evaluate parameterized job")
