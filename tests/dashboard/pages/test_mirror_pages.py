import time

import pytest

from cluster import models
from cluster.mirror.status import Gap, Progress, update_status

NOMAD = "http://nomad.example:4646"
CACHE = "/jobs/default/cache"


@pytest.fixture(autouse=True)
def mirrored(stuck):
    models.Ledger.objects.update(mirror_of=NOMAD)
    update_status(NOMAD, connected=True, heard_at=time.time_ns())


def test_every_page_says_how_fresh_it_is_and_none_offers_a_write_or_a_job_to_submit(visitor):
    for page in visitor.crawl():
        if "<main" in page.html:
            assert f"Read-only mirror of {NOMAD}. Live" in page.text
        assert "Apply this change" not in page.text
        assert "Copy the JSON" not in page.text or '"Job"' not in page.text
        assert not [url for url, _ in page.links if url.startswith("/admin/cluster") or "/submit?namespace" in url]


def test_a_remedy_is_an_edit_to_copy_and_is_never_applied(visitor):
    page = visitor.review(CACHE, "Lower memory")
    assert "+ MemoryMB = 1000" in page.text
    assert "read-only" in visitor.post(page.url).text
    assert models.Job.find(job_id="cache").version == 0


def test_the_metrics_of_nomad_are_told_apart_from_what_placewise_computed(lab, visitor):
    for url in (CACHE, f"/evaluations/{lab.evals('cache')[0]['ID']}"):
        text = visitor.open(url).text
        assert "Nomad's own metrics" in text
        assert "Computed by Placewise at 20" in text


def test_progress_trouble_and_gaps_reach_an_open_page(visitor):
    seen = {"X-Seen": visitor.open("/nodes").value("data-version")}
    update_status(NOMAD, progress=Progress("nodes", 1200), gaps=[Gap("quota:read", "Quotas are missing.")])
    assert visitor.client.get("/nodes", headers=seen).status_code == 200
    text = visitor.open("/nodes").text
    assert "First sync: reading nodes, 1,200 so far" in text
    assert "Quotas are missing. The token lacks quota:read" in text

    update_status(NOMAD, progress=None, connected=False, problem="Nomad refuses the connection.")
    assert "Nomad refuses the connection. Last current" in visitor.open("/nodes").text
