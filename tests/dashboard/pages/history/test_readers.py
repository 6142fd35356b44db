"""The past, for those who may not see everything."""

import time

from cluster.spec.times import rfc3339
from tests.dashboard.pages.visitor import Page
from tests.support.builders import group, job, node, node_id
from tests.support.tenants import OURS, ours, tenant


def test_a_viewer_gets_a_past_job_without_its_secrets(lab, settings):
    lab.add_nodes([node("a")])
    spec = job("web")
    spec["TaskGroups"][0]["Tasks"][0]["Env"] = {"PASSWORD": "hunter2"}
    lab.run(spec)
    lab.wait(60)
    then = rfc3339(time.time_ns())
    lab.wait(60)
    lab.run(job("web"))
    settings.SIGN_IN = True
    readers = tenant("sam", ("submitter", "")), tenant("vic", ("viewer", ""))
    for url in ("/jobs/default/web/definition", "/v1/job/web", "/v1/job/web/versions"):
        answers = [reader.get(f"{url}?at={then}") for reader in readers]
        assert [(answer.status_code, "hunter2" in answer.text) for answer in answers] == [(200, True), (200, False)]


def test_a_team_reads_its_own_history_and_no_other_name(lab, settings):
    lab.add_nodes([node("a", memory=1000)])
    lab.put("/v1/namespace", {"Name": OURS})
    for spec in (job("hog", group(memory=900)), job("hog-too", group(memory=5000)), ours("web", memory=600)):
        lab.run(spec)
        lab.wait(60)
    then = rfc3339(time.time_ns())
    lab.wait(60)
    lab.stop("hog", purge=True)
    lab.wait(60)
    settings.SIGN_IN = True
    client = tenant("vic", ("viewer", OURS))
    told = {
        "/timeline": "At worst, 1 allocation waited",
        f"/jobs/{OURS}/web/timeline": "web began to wait",
        f"/nodes/{node_id('a')}/timeline": "A job in another namespace was given room",
        f"/jobs/{OURS}/web/evaluations": "A job in another namespace was given room",
        "/waited": "Not enough memory",
    }
    for url, words in told.items():
        for page in (Page(client.get(url)), Page(client.get(f"{url}?at={then}"))):
            assert words in page.text and "hog" not in page.html, url
            assert "Audit" not in page.text
