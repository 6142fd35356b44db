"""What the stream tells, read in process."""

import json

import pytest

from cluster import models
from cluster.events import changes
from cluster.events.changes import changes_after
from cluster.events.frames import encoded
from cluster.operations.retention import sweep
from dashboard.server.answers import WATCH
from tests.support.builders import SECOND, group, job, node, node_id
from tests.support.expect import refused
from tests.support.lab import Lab


class Ear:
    def __init__(self, lab, query):
        self.subscription = getattr(lab.client.get(f"/v1/event/stream?{query}"), WATCH)
        self.index = self.subscription.after

    def events(self):
        heard, knows, is_all = [], self.index, False
        while not is_all:
            found, up_to, is_all = changes_after(dict.fromkeys(self.subscription.topics, self.index))
            frames = self.subscription.frames(encoded(found, self.subscription.redaction), self.index, knows)
            heard += [event for frame in frames for event in json.loads(frame)["Events"]]
            self.index = up_to
        return heard

    def types(self):
        return [(event["Topic"], event["Type"]) for event in self.events()]


def test_the_life_of_a_job(db):
    lab = Lab(wait_for_reports=True)
    lab.add_nodes([node("n1")])
    ear = Ear(lab, "topic=Job&topic=Allocation&topic=Deployment")
    lab.submit(job("web"))
    assert ear.types() == [("Job", "JobRegistered")]
    lab.settle()
    assert ear.types() == [("Job", "PlanResult"), ("Deployment", "PlanResult"), ("Allocation", "PlanResult")]
    assert ear.types() == []
    lab.report(lab.live("web"), "running", healthy=True)
    lab.settle()
    assert {("Allocation", "AllocationUpdated"), ("Deployment", "DeploymentStatusUpdate")} < set(ear.types())
    lab.call("DELETE", "/v1/job/web")
    [stopped] = ear.events()
    assert (stopped["Type"], list(stopped["Payload"])) == ("JobDeregistered", ["Job"])
    lab.stop("web", purge=True)
    [purged] = ear.events()
    assert (purged["Type"], purged["Key"], purged["Payload"]["Deleted"]) == ("JobDeregistered", "web", True)
    assert "app:1" not in str(purged)


def test_nodes_and_pools_come_and_go(lab):
    ear, path = Ear(lab, "index=999"), f"/v1/node/{node_id('n1')}"
    for method, route, body, wanted in [
        ("PUT", "/v1/nodes", {"Nodes": [node("n1")]}, "NodeRegistration"),
        ("PUT", f"{path}/eligibility", {"Eligibility": "ineligible"}, "NodeDrain"),
        ("PUT", f"{path}/status", {"Status": "down"}, "NodeStreamEvent"),
        ("PUT", f"{path}/purge", None, "NodeDeregistration"),
        ("PUT", "/v1/node/pool/gpu", {}, "NodePoolUpserted"),
        ("DELETE", "/v1/node/pool/gpu", None, "NodePoolDeleted"),
    ]:
        lab.call(method, route, body)
        assert [kind for _, kind in ear.types()] == [wanted]


def test_topics_keys_namespaces_and_indexes_choose(lab):
    lab.add_nodes([node("n1")])
    lab.put("/v1/namespace/team", {})
    for one in (job("web"), job("api"), job("own", Namespace="team")):
        lab.run(one)
    index = int(lab.client.get("/v1/job/api").headers["X-Nomad-Index"])
    for query, wanted in {
        "topic=Job": ["web", "api"],
        "topic=Job&namespace=*": ["web", "api", "own"],
        "topic=Job:*&topic=Node&namespace=team": ["n1", "own"],
        "topic=Allocation:api&topic=Job:web": ["web", "api.app[0]"],
        f"topic=Job&index={index}": ["api"],
        f"topic=Job&index={index + 1}": [],
        "topic=Service": [],
    }.items():
        assert [one["Payload"][one["Topic"]]["Name"] for one in Ear(lab, query).events()] == wanted, query
    assert {topic for topic, _ in Ear(lab, "topic=*:web").types()} == {"Job", "Evaluation", "Deployment", "Allocation"}
    refused(lab, "GET", "/v1/event/stream?topic=a:b:c", None, (400,), "Invalid topic")
    refused(lab, "GET", "/v1/event/stream?index=x", None, (400,), "Invalid index")


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_reading_in_parts_tells_the_same(lab, monkeypatch, rows):
    lab.add_nodes([node("n1"), node("n2")])
    for name in "abc":
        lab.run(job(name, group(count=3)))
    lab.stop("b", purge=True)
    whole = Ear(lab, "").events()
    monkeypatch.setattr(changes, "ROWS_AT_ONCE", rows)
    assert Ear(lab, "").events() == whole


def test_a_deletion_outlasts_garbage_collection_for_a_day(lab):
    lab.run(job("web"))
    lab.stop("web")
    lab.put("/v1/system/gc")
    lab.put("/v1/system/gc")
    assert Ear(lab, "topic=Job").types() == [("Job", "JobDeregistered")]
    lab.ahead += 25 * 3600 * SECOND
    list(sweep(0))
    assert not models.Departure.objects.exists()
