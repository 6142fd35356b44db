import re
import time

import pytest

from cluster import models
from cluster.mirror.status import Gap, Progress, update_status
from tests.support.builders import SECOND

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
    assert "+ memory = 1000" in page.text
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
    assert re.search(r"Stale. Last in step with Nomad \d s ago. Nomad refuses", visitor.open("/nodes").text)


def test_a_heartbeat_alone_renders_no_page_again(visitor):
    seen = {"X-Seen": visitor.open("/nodes").value("data-version")}
    update_status(NOMAD, heard_at=time.time_ns() + 1)
    assert visitor.client.get("/nodes", headers=seen).status_code == 204


def test_every_page_says_so_once_nomad_has_been_silent_for_ten_seconds(lab, visitor):
    lab.ahead += 10 * SECOND
    pages = [*visitor.crawl(), visitor.review(CACHE, "Lower memory"), visitor.open("/mirror/notice")]
    for page in pages:
        if "<main" in page.html or page is pages[-1]:
            assert "Stale. Last in step with Nomad" in page.text, page.url
            assert "Live." not in page.text


def test_the_admin_says_so_too(lab, admin_client):
    assert b"Live." in admin_client.get("/admin/cluster/node/").content
    lab.ahead += 10 * SECOND
    assert b"Stale." in admin_client.get("/admin/cluster/node/").content


def test_an_export_says_so_in_its_name(lab, visitor):
    assert '"jobs.csv"' in visitor.client.get("/jobs?format=csv")["Content-Disposition"]
    lab.ahead += 10 * SECOND
    assert '"jobs-stale.csv"' in visitor.client.get("/jobs?format=csv")["Content-Disposition"]


def test_a_mirror_that_is_not_whole_says_so(visitor):
    update_status(NOMAD, heard_at=0, progress=Progress("jobs", 500))
    assert "Not whole yet. First sync: reading jobs" in visitor.open(CACHE).text
