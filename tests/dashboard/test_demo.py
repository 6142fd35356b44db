from pathlib import Path

import pytest

from cluster import models
from cluster.operations.scopes import is_empty
from cluster.spec.files import read_job_file
from dashboard.demo import history, load_demo

# What the first sentence about each stuck job has to name.
STUCK = {
    "arm-builder": "drain",
    "checkout": "6144 MB",
    "coordinator": "canary",
    "db-backup": "read-only",
    "fraud-scan": "cpu",
    "help-centre": "fra2",
    "image-tagger": "nvidia/gpu",
    "invoicing": "java",
    "log-shipper": "320 MB",
    "notifications": "${attr.kernel.name}",
    "rack-sensor": "sensor-hub",
    "sales-report": "quota analytics",
    "search-index": "fragmented",
    "session-store": "nvme",
    "status-page": "443",
    "video-transcode": "pool",
}


@pytest.fixture
def demo(lab):
    load_demo()
    return lab


def test_each_stuck_job_has_its_cause_and_a_complete_remedy_even_a_week_later(demo):
    demo.wait(7 * 24 * 3600)
    unplaced = models.Job.objects.exclude(state__in=["placed", "stopped"])
    assert {job.job_id: job.state for job in unplaced} == dict.fromkeys(STUCK, "blocked")
    assert not models.Deployment.objects.filter(status="failed")
    for job in unplaced:
        explanation = demo.explain(job.job_id, job.namespace)
        [group] = explanation["Groups"].values()
        assert STUCK[job.job_id] in explanation["Summary"]
        assert group["Missing"] in [remedy["Places"] for remedy in group["Remedies"]], job


def test_the_demo_has_a_history(demo):
    assert [one["Status"] for one in demo.get("/v1/job/storefront/deployments")] == ["successful", "successful"]
    assert demo.evals("checkout", "canceled")
    first, *_, last = demo.explain("search-index")["Attempts"]
    assert "datacenter" in first["Summary"] and "fragmented" in last["Summary"]
    assert any(one["FailedTGAllocs"] for one in demo.evals("node-exporter"))
    assert demo.placement("node-exporter")["State"] == "placed"


def test_the_example_job_does_not_fit_as_written(demo):
    job = read_job_file((Path(__file__).parents[2] / "docs/examples/cache.nomad.hcl").read_bytes())
    group = demo.put("/v1/explain", {"Job": job})["Groups"]["redis"]
    assert group["Missing"] == group["Remedies"][0]["Places"] == 2


def test_a_load_that_fails_leaves_nothing(db, monkeypatch):
    monkeypatch.setitem(history._NEWCOMERS, "no-such-job", 50)
    with pytest.raises(StopIteration):
        load_demo()
    assert is_empty()
    assert not models.Node.objects.exists()
