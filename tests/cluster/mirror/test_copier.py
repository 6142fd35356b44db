"""The copier in the test's own process, step by step: the orders of lists and events that a server meets by chance."""

from contextlib import closing
from itertools import islice

import httpx
import pytest
from msgspec.structs import replace

from cluster import models
from cluster.mirror.client import Client, Refused
from cluster.mirror.copier import Copier
from cluster.mirror.stream import Event, Stream
from cluster.mirror.tables import ALLOCATIONS, JOBS, NODES, TABLES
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
    copier.copy_scopes()
    return list(copier.relist(*TABLES))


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
    assert progress[:4] == [("nodes", 0), ("nodes", 2), ("nodes", 4), ("jobs", 0)]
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

    def fetch(asked, *others):
        if asked != path:
            return real(asked, *others)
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
    assert [gap.text[:23] for gap in copier.gaps] == ["1 job could not be read"]


def test_an_evaluation_whose_counts_wrapped_round_is_kept(lab, link, copier, monkeypatch):
    """As Nomad 1.11 gives for some updates of a system job."""
    annotations = {"DesiredTGUpdates": {"app": {"Place": 2**64 - 1}}}
    evaluation = {"ID": "e1", "Namespace": "default", "JobID": "agent", "Status": "complete", "ModifyIndex": 5}
    answering(link, monkeypatch, "evaluations", [evaluation | {"PlanAnnotations": annotations}])
    relist(copier)
    assert (lab.get("/v1/evaluation/e1")["Status"], copier.gaps) == ("complete", [])


def with_unknown_fields(value):
    """In every object whose keys are Nomad's own."""
    if isinstance(value, list):
        return [with_unknown_fields(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {key: with_unknown_fields(item) for key, item in value.items()}
    return fields | {"AddedLater": [{"Any": None}]} if value and all(key[:1].isupper() for key in value) else fields


def test_what_a_newer_nomad_adds_is_passed_over(source, lab, link, copier, monkeypatch):
    def fetch(*arguments):
        body, headers = real(*arguments)
        return with_unknown_fields(body), headers

    real = link._fetch
    monkeypatch.setattr(link, "_fetch", fetch)
    relist(copier)
    source.run(job("newer", group(memory=10)))
    events = [replace(one, payload=with_unknown_fields(one.payload)) for one in events_until(source, link, "newest")]
    copier.apply([Event("Novel", "Made", 1, {"Novel": {"Name": "x"}}), Event("Job", "Novel", 1, None), *events])
    assert not differences(source, lab)
    assert not copier.gaps


def test_every_job_is_listed_once_where_the_name_of_a_namespace_begins_another(source, lab, copier):
    source.put("/v1/namespace", {"Name": "team-a"})
    for name in "abcde":
        source.submit(job(name, kind="batch", Namespace="team-a", ParameterizedJob={}))
    assert len(list(islice(copier.relist(JOBS), 100))) < 100, "the listing ends"
    relist(copier)
    assert not differences(source, lab)


def test_no_row_is_skipped_when_the_one_that_a_page_should_begin_with_is_gone(lab, monkeypatch):
    """As text, `team.b` comes after all of `team-a`, so Nomad finds nothing from there on."""
    monkeypatch.setattr("cluster.mirror.client.PAGE_SIZE", 1)
    with nomad() as source, closing(Client(read_target(source.url, {}))) as link:
        for namespace, name in (("team", "a"), ("team", "b"), ("team-a", "c")):
            source.put("/v1/namespace", {"Name": namespace})
            source.submit(job(name, kind="batch", Namespace=namespace, ParameterizedJob={}))
        pages = link.pages("jobs")
        first = next(pages)
        source.call("DELETE", "/v1/job/b?namespace=team&purge=true")
        assert {row["ID"] for page in (first, *pages) for row in page.items} == {"a", "c"}


def test_a_page_that_events_have_overtaken_undoes_nothing(source, lab, link, copier, monkeypatch):
    for name in ("overtaken", "dropped"):
        source.run(job(name, group(memory=10, Update=NO_DEPLOYMENT)))
    relist(copier)
    old = list(link.pages("allocations", **ALLOCATIONS.parameters))
    monkeypatch.setattr(link, "pages", lambda path, **parameters: iter(old))
    listing = copier.relist(ALLOCATIONS)
    next(listing)
    source.report(source.live("overtaken"), "running")
    source.stop("dropped", purge=True)
    copier.apply(events_until(source, link, "overtook"))
    list(listing)
    assert not differences(source, lab)


def test_an_allocation_listed_before_its_job_gets_the_priority(source, copier):
    relist(copier)
    source.run(job("urgent", group(memory=10), Priority=90))
    list(copier.relist(ALLOCATIONS))
    assert [one.job_priority for one in models.Allocation.where(job_id="urgent")] == [90]
