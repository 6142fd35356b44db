import time
from pathlib import Path

import pytest

from cluster import models, operations
from cluster.operations.scopes import is_empty
from cluster.spec.base import HOUR
from cluster.spec.files import read_job_file
from cluster.spec.times import rfc3339
from dashboard.demo import history, load_demo
from scheduler.queries import episodes, remedy_for, stuck_jobs
from tests.support import builders
from tests.support.studying import ask, work_off

EXAMPLES = Path(__file__).parents[2] / "docs/examples"

# What the first sentence about each stuck job has to name.
STUCK = {
    "arm-builder": "drain",
    "checkout": "10240 MB",
    "coordinator": "canary",
    "db-backup": "read-only",
    "fraud-scan": "cpu",
    "help-centre": "fra2",
    "image-tagger": "nvidia/gpu",
    "invoicing": "java",
    "log-shipper": "50000 MB of disk",
    "notifications": "${attr.kernel.name}",
    "order-broker": "claimed by order-queue",
    "rack-sensor": "sensor-hub",
    "receipts": "down",
    "reviews": "12288 MB of memory",
    "sales-report": "quota analytics",
    "search-index": "fragmented",
    "session-store": "nvme",
    "status-page": "443",
    "stock-count": "down",
    "till-sync": "down",
    "video-transcode": "pool",
}


@pytest.fixture
def demo(lab):
    load_demo()
    return lab


def test_each_stuck_job_has_its_cause_and_a_complete_remedy_even_a_week_later(demo):
    demo.wait(7 * 24 * 3600)
    unplaced = models.Job.objects.exclude(state__in=["placed", "stopped"])
    pending = dict.fromkeys(("gift-cards", "label-printer"), "pending")
    assert {job.job_id: job.state for job in unplaced} == dict.fromkeys(STUCK, "blocked") | pending
    assert [one.job_id for one in models.Deployment.objects.filter(status="failed")] == ["wishlist"]
    for job in unplaced.filter(state="blocked"):
        explanation = demo.explain(job.job_id, job.namespace)
        [group] = explanation["Groups"].values()
        assert STUCK[job.job_id] in explanation["Summary"]
        assert group["Missing"] in [remedy["Places"] for remedy in group["Remedies"]], job


def test_the_first_fixes_free_all_the_jobs_of_their_causes(demo):
    root = stuck_jobs(remedies=False).root
    assert root.text == 'The 2 nodes in rack "r12" went down, which blocks 3 of the 21 waiting jobs.'
    operations.apply_change(remedy_for(root.cause).change)
    demo.settle()
    first = stuck_jobs(remedies=False).causes[0]
    assert (first.cause, [job.id for job in first.jobs]) == ("Not enough memory", ["reviews", "checkout"])
    operations.apply_change(remedy_for(first.cause).change)
    demo.settle()
    assert [demo.placement(job.id)["State"] for job in first.jobs] == ["placed", "placed"]


def test_a_job_written_for_a_development_agent_fails_only_on_its_own_constraint(demo):
    pinned = [builders.constraint("${attr.unique.hostname}", "=", "elsewhere")]
    sent = builders.job("pinned", Datacenters=["dc1"], Constraints=pinned)
    sent["TaskGroups"][0]["Tasks"][0]["Driver"] = "raw_exec"
    demo.run(sent)
    [failure] = demo.evals("pinned", "complete")[0]["FailedTGAllocs"].values()
    assert failure["ConstraintFiltered"] == {"${attr.unique.hostname} = elsewhere": 2}
    assert "raw_exec" not in demo.explain("pinned")["Summary"]


def test_the_demo_has_a_history(demo):
    stalls = {(one["Kind"], one["JobID"].partition("/")[0]) for one in demo.get("/v1/stuck?remedies=false")["Stalls"]}
    assert stalls >= {
        ("reverted", "wishlist"),
        ("disconnected", "label-printer"),
        ("drain", "price-feed"),
        ("overlap", "price-feed"),
        ("promotion", "gift-cards"),
    }
    assert [one["Status"] for one in demo.get("/v1/job/storefront/deployments")] == ["successful", "successful"]
    assert demo.evals("checkout", "canceled")
    first, *_, last = demo.explain("search-index")["Attempts"]
    assert "datacenter" in first["Summary"] and "fragmented" in last["Summary"]
    assert any(one["FailedTGAllocs"] for one in demo.evals("node-exporter"))
    assert demo.placement("node-exporter")["State"] == "placed"


def test_the_nights_outage_can_be_gone_through(db, client):
    load_demo()  # with no lab, whose own first write would be of today

    def front_page(hours):
        return client.get("/", {"at": rfc3339(time.time_ns() - int(hours * HOUR))}).text

    assert "12 of the 18 nodes in datacenter &quot;ams1&quot; went down" in front_page(13)
    assert "went down" not in front_page(15) + front_page(9.5)
    assert "12 nodes went down" in client.get("/timeline").text
    [episode] = episodes(("default", "catalog"))
    assert "price-import" in {event.job_id for event in episode.led_up_to}
    assert episode.ended_by.job_id == "price-import"
    assert "See it as it last was" in client.get("/jobs/default/price-import").text


def test_each_study_has_something_to_say(demo):
    def result(kind, **question):
        route = ask(demo, kind, **question)
        work_off()
        return demo.get(route)["Result"]

    [ledger] = result("rebalance")["Groups"]
    assert (ledger["ID"], len(ledger["Moves"]), ledger["Restored"]) == ("ledger", 2, True)
    spare = {node["Name"] for node in result("consolidation")["Nodes"]}
    assert "old-dc1-03" in spare and "arm-ams-01" not in spare  # a job waits for that one
    assert result("purchase", Offers=(EXAMPLES / "offers.csv").read_text())["Placed"] >= 5
    assert result("waves")["Waves"]


def test_the_example_job_does_not_fit_as_written(demo):
    job = read_job_file((EXAMPLES / "cache.nomad.hcl").read_bytes())
    group = demo.put("/v1/explain", {"Job": job})["Groups"]["redis"]
    assert group["Missing"] == group["Remedies"][0]["Places"] == 2


def test_a_load_that_fails_leaves_nothing(db, monkeypatch):
    monkeypatch.setitem(history._NEWCOMERS, "no-such-job", 50)
    with pytest.raises(StopIteration):
        load_demo()
    assert is_empty()
    assert not models.Node.objects.exists()
