"""The copier in the test's own process, step by step: the orders of lists and events that a server meets by chance."""

from contextlib import closing

import httpx
import pytest

from cluster import models
from cluster.mirror.client import Client, Refused
from cluster.mirror.copier import Copier
from cluster.mirror.stream import Stream
from cluster.mirror.tables import JOBS, NODES, TABLES
from cluster.mirror.target import read_target
from cluster.operations import open_cluster
from scheduler.worker.following import Explainer
from tests.cluster.mirror.source import differences, populate
from tests.support.builders import NO_DEPLOYMENT, group, job, node, node_id
from tests.support.clusters import eventually, nomad


@pytest.fixture(scope="module")
def source():
    with nomad() as server:
        populate(server)
        yield server


@pytest.fixture
def link(source, lab, monkeypatch):
    monkeypatch.setattr("cluster.mirror.client.PAGE_SIZE", 2)
    open_cluster(mirror_of=source.url)
    with closing(Client(read_target(source.url, {}))) as client:
        yield client


@pytest.fixture
def copier(link):
    return Copier(link)


def relist(copier):
    return [*copier.relist_scopes(), *copier.relist(*TABLES)]


def events_until(source, link, name):
    """All that Nomad still has, up to the registration of a job of this name."""
    events = []

    def arrived():
        events.extend(stream.take(0.05))
        return any(one.payload.get("Job", {}).get("ID") == name for one in events)

    source.submit(job(name, kind="batch", ParameterizedJob={}))
    with closing(Stream(link)) as stream:
        eventually(arrived, "the events")
    return events


def test_lists_are_read_in_pages_with_nodes_before_jobs(source, lab, copier):
    progress = [(one.step, one.done) for one in relist(copier)]
    assert progress[:5] == [("settings", 0), ("nodes", 0), ("nodes", 2), ("nodes", 4), ("jobs", 0)]
    assert not differences(source, lab)


def test_a_second_listing_writes_nothing(copier):
    relist(copier)
    index = models.Ledger.read().index
    relist(copier)
    assert models.Ledger.read().index == index


def test_a_listed_allocation_gets_its_deployment_and_the_priority_of_its_version(source, copier):
    source.run(job("canaried", group(count=2, memory=10, Update={"Canary": 1}), Priority=20))
    source.run(job("canaried", group(count=2, memory=11, Update={"Canary": 1}), Priority=80))
    relist(copier)
    assert sorted(one.job_priority for one in models.Allocation.where(job_id="canaried")) == [20, 20, 80]
    for ours in models.Allocation.where():
        assert ours.deployment_id == source.get(f"/v1/allocation/{ours.id}").get("DeploymentID", "")


def test_events_of_the_past_bring_nothing_back(source, lab, link, copier):
    source.add_nodes([node("gone", dc="other")])
    source.run(job("gone", group(count=2, memory=5000), Datacenters=["other"]))
    source.run(job("again", group(memory=10)))
    relist(copier)
    source.stop("again", purge=True)
    source.run(job("again", group(memory=10), kind="batch"))
    past = events_until(source, link, "past")
    source.stop("gone", purge=True)
    source.put(f"/v1/node/{node_id('gone')}/purge")
    source.settle()
    relist(copier)
    copier.apply(past)
    assert not differences(source, lab)


def test_events_alone_carry_an_update_in_place(source, lab, link, copier):
    source.run(job("moving", group(memory=10, Update=NO_DEPLOYMENT)))
    relist(copier)
    source.run(job("moving", group(memory=10, Update=NO_DEPLOYMENT), Priority=70))
    source.report(source.live("moving"), "running")
    copier.apply(events_until(source, link, "moved"))
    [allocation] = models.Allocation.where(job_id="moving")
    assert (allocation.job_version, allocation.job_priority, allocation.client_status) == (1, 70, "running")
    assert allocation.metrics.score_meta_data
    assert not differences(source, lab)


def test_a_job_that_arrives_behind_the_page_being_read_is_kept(source, lab, link, copier):
    relist(copier)
    listing = copier.relist(JOBS)
    next(listing), next(listing)
    copier.apply(events_until(source, link, "a-latecomer"))
    list(listing)
    assert lab.get("/v1/job/a-latecomer")


def test_an_outcome_ends_with_its_cause(source, lab, copier):
    def explained():
        source.settle()
        relist(copier)
        while explainer.run_round():
            pass
        return lab.placement("waiting")["State"], lab.get("/v1/job/waiting/summary")["Summary"]["app"]["Queued"]

    explainer = Explainer()
    source.submit(job("waiting", Datacenters=["new"]))
    assert explained() == ("blocked", 1)
    source.add_nodes([node("new", dc="new")])
    eventually(lambda: source.live("waiting"), "Nomad placing it")
    assert explained() == ("placed", 0)


def test_odd_job_ids_are_copied(lab):
    ids = {"a/b", "a?b#c%2F", "größe", "a\nb", "web", "web//a", "..", "."}
    ids |= {"web/summary", "web/allocations", "web/plan", "web/versions"}
    with nomad() as source, closing(Client(read_target(source.url, {}))) as link:
        source.add_nodes([node("n1")])
        for id in ids:
            for memory in (10, 11):
                source.submit(job(id, group(memory=memory), kind="batch"))
        source.settle()
        relist(Copier(link))
        assert {one["ID"] for one in lab.get("/v1/jobs")} == ids
        assert lab.get("/v1/job/web%2Fplan")["Version"] == 1
        Copier(link).apply(events_until(source, link, "last"))
        assert lab.get("/v1/job/last")


def answering(link, monkeypatch, path, reply):
    """Stands in for what the free edition of Nomad never says."""

    def fetch(asked, parameters):
        if asked != path:
            return real(asked, parameters)
        if isinstance(reply, int):
            raise Refused(path, httpx.Response(reply))
        return reply, httpx.Headers()

    real = link._fetch
    monkeypatch.setattr(link, "_fetch", fetch)


def test_quotas_are_copied_and_stay_when_they_are_denied(lab, link, copier, monkeypatch):
    answering(link, monkeypatch, "quotas", [{"Name": "q", "Limits": [{"Region": "global", "RegionLimit": {"CPU": 9}}]}])
    relist(copier)
    assert not copier.gaps
    answering(link, monkeypatch, "quotas", 403)
    relist(copier)
    assert [gap.permission for gap in copier.gaps] == ['quota { policy = "read" }']
    assert lab.get("/v1/quota/q")["Limits"][0]["RegionLimit"]["CPU"] == 9


def test_a_list_that_is_denied_deletes_nothing(lab, link, copier, monkeypatch):
    relist(copier)
    before = lab.get("/v1/nodes")
    answering(link, monkeypatch, "nodes", 403)
    relist(copier)
    assert copier.gaps == [NODES.gap]
    assert lab.get("/v1/nodes") == before


def test_an_unreadable_document_is_left_out_alone(source, lab, link, copier, monkeypatch, caplog):
    answering(link, monkeypatch, "job/web", {"ID": "web", "Priority": "high"})
    relist(copier)
    assert {one["ID"] for one in source.get("/v1/jobs")} - {one["ID"] for one in lab.get("/v1/jobs")} == {"web"}
    assert "Job.Priority must be an integer" in caplog.text
