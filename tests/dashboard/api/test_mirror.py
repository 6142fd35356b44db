"""What the API, the health check and the metrics of a mirror say about its age."""

import json
import time

import pytest

from cluster import models
from cluster.mirror.status import Gap, update_status
from tests.support.builders import SECOND, group, job, node

NOMAD = "http://nomad.example:4646"
DRAFT = {"Job": job("new")}
DOCUMENTS = [
    ("GET", "/v1/job/web/explain", None),
    ("GET", "/v1/job/web/placement", None),
    ("GET", "/v1/stuck", None),
    ("GET", "/v1/mirror", None),
    ("PUT", "/v1/explain", DRAFT),
    ("PUT", "/v1/what-if", DRAFT),
    ("PUT", "/v1/job/new/plan", DRAFT),
]
OTHERS = [
    ("GET", "/v1/jobs", None),
    ("GET", "/v1/job/web/headroom", None),
    ("GET", "/v1/job/absent", None),
    ("GET", "/v1/agent/health", None),
    ("PUT", "/v1/jobs", DRAFT),
]


@pytest.fixture
def mirror(lab):
    lab.add_nodes([node("n1")])
    lab.run(job("web", group(memory=9000)))
    models.Ledger.objects.update(mirror_of=NOMAD)
    update_status(NOMAD, connected=True, heard_at=time.time_ns())
    return lab


def ask(mirror, method, path, body=None):
    return mirror.client.generic(method, path, json.dumps(body) if body else b"")


def test_a_live_mirror_warns_of_nothing(mirror):
    mirror.ahead += 3 * SECOND
    for request in DOCUMENTS + OTHERS:
        response = ask(mirror, *request)
        assert "X-Placewise-Stale" not in response.headers
        assert int(response.headers["X-Nomad-LastContact"]) >= 3000
        assert request in OTHERS or not response.json().get("Warnings")
    assert ask(mirror, "GET", "/v1/agent/health").status_code == 200
    assert b"placewise_mirror_stale 0.0" in mirror.raw("GET", "/metrics")


@pytest.mark.parametrize(
    ("seconds", "status", "words"),
    [
        (300, {}, "stale: it was last in step with Nomad 5 min ago."),
        (0, {"connected": False}, "stale"),
        (0, {"heard_at": 0}, "not whole yet"),
        (0, {"gaps": [Gap("read-job", "Allocations are missing.", vital=True)]}, "not whole"),
    ],
    ids=["silent", "cut off", "first sync", "denied"],
)
def test_every_answer_of_a_doubtful_mirror_says_so(mirror, seconds, status, words):
    update_status(NOMAD, **status)
    mirror.ahead += seconds * SECOND
    for request in DOCUMENTS + OTHERS:
        response = ask(mirror, *request)
        sentence = response.headers["X-Placewise-Stale"]
        assert words in sentence
        assert int(response.headers["X-Nomad-LastContact"]) >= 1000 * seconds
        if request in DOCUMENTS:
            warnings = response.json()["Warnings"]
            assert (warnings.splitlines() if "plan" in request[1] else warnings)[0] == sentence
    health = ask(mirror, "GET", "/v1/agent/health")
    assert (health.status_code, words in health.json()["scheduler"]["message"]) == (503, True)
    assert ask(mirror, "GET", "/v1/agent/health?type=server").status_code == 200
    assert b"placewise_mirror_stale 1.0" in mirror.raw("GET", "/metrics")
    assert mirror.get("/v1/mirror")["Stale"]


def test_the_cause_fits_in_a_header_and_is_kept_from_the_health_check(mirror):
    update_status(NOMAD, connected=False, problem="Nomad answered 500 to GET /v1/job/größe:\r\nno leader.")
    assert ask(mirror, "GET", "/v1/jobs").headers["X-Placewise-Stale"].endswith("/v1/job/gr??e: no leader.")
    health = ask(mirror, "GET", "/v1/agent/health")
    assert "job" not in health.headers["X-Placewise-Stale"] + health.content.decode()


def test_a_small_gap_is_a_warning_on_questions_alone(mirror):
    update_status(NOMAD, gaps=[Gap("quota:read", "Quotas are missing.")])
    response = ask(mirror, "GET", "/v1/job/web/explain")
    assert response.json()["Warnings"] == ["Quotas are missing. The token lacks quota:read."]
    assert "X-Placewise-Stale" not in response.headers
    assert "Warnings" not in mirror.get("/v1/job/web")


def test_a_cluster_of_its_own_has_no_age(lab):
    assert ask(lab, "GET", "/v1/jobs").headers["X-Nomad-LastContact"] == "0"
    assert ask(lab, "GET", "/v1/mirror").status_code == 404
    assert b"placewise_mirror" not in lab.raw("GET", "/metrics")
