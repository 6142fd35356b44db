"""The health route and the metrics."""

import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from cluster import models
from cluster.mirror.status import update_status
from cluster.spec.base import MINUTE
from dashboard.monitoring.workers import Heartbeat
from scheduler.worker.pulse import Pulse
from tests.support.builders import group, job, node


def scrape(lab, name, url="/metrics"):
    """The samples of one metric, by their labels' values."""
    families = text_string_to_metric_families(lab.raw("GET", url).decode())
    samples = (sample for family in families for sample in family.samples if sample.name == f"placewise_{name}")
    return {tuple(value for _, value in sorted(one.labels.items())): one.value for one in samples}


@pytest.mark.parametrize(("minutes_ago", "status"), [(0, 200), (1, 503)])
def test_the_health_knows_whether_passes_run(lab, client, minutes_ago, status):
    Heartbeat()(Pulse(seen_at=time.time_ns() - minutes_ago * MINUTE))
    response = client.get("/v1/agent/health", headers={"Host": "192.0.2.1"})
    assert (response.status_code, response.json()["scheduler"]["ok"]) == (status, status == 200)
    assert client.get("/v1/agent/health?type=server").status_code == 200


@pytest.mark.parametrize(("connected", "status"), [(True, 200), (False, 503)])
def test_a_mirror_is_healthy_while_it_follows(lab, client, connected, status):
    models.Ledger.objects.update(mirror_of="http://nomad.test")
    update_status("http://nomad.test", connected=connected, heard_at=time.time_ns())
    response = client.get("/v1/agent/health")
    assert (response.status_code, "nomad.test" in response.text) == (status, False)


def test_a_job_that_waits_on_a_quota_is_a_metric(lab):
    name = 'say"hi"\\{x}'
    lab.add_nodes([node("n1")])
    lab.quota("team", CPU=250)
    lab.run(job(name, group(count=3), Namespace="team"))
    [((job_id, namespace, reason), missing)] = scrape(
        lab, "blocked_allocations", "/v1/metrics?format=prometheus"
    ).items()
    assert (job_id, namespace, missing) == (name, "team", 1)
    assert "quota" in reason.lower()
    assert scrape(lab, "quota_limit") == {("cpu", "team"): 250}
    assert scrape(lab, "quota_used")["cpu", "team"] == 200

    lab.quota("team", CPU=300)
    lab.settle()
    assert scrape(lab, "blocked_allocations") == {}


def test_the_queue_has_an_age_only_while_work_is_due(lab):
    lab.submit(job("web"))
    assert scrape(lab, "queue_age_seconds")[()] > 0
    lab.settle()
    assert scrape(lab, "queue_age_seconds")[()] == 0


def test_pass_times_come_from_the_workers(lab):
    pulse = Pulse(seen_at=time.time_ns())
    for seconds in (0.01, 0.04, 60):
        pulse.count_pass(seconds)
    Heartbeat()(pulse)
    buckets = {bound: count for (bound, _), count in scrape(lab, "pass_seconds_bucket").items()}
    assert [buckets[bound] for bound in ("0.005", "0.01", "0.05", "10.0", "+Inf")] == [0, 1, 2, 2, 3]
    assert list(scrape(lab, "pass_seconds_sum").values()) == [60.05]
