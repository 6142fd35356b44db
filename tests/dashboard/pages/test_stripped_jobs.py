"""A snapshot's copy: an ordinary cluster, whose jobs came without their secrets."""

import json

import pytest

from cluster.mirror.batch import Batch
from cluster.operations import writing
from cluster.spec.admission import admit
from cluster.spec.succession import next_version
from tests.support.builders import NO_DEPLOYMENT, group, job, node
from tests.support.clusters import ApiError
from tests.support.job_samples import TASK, changed

WEB = "/jobs/default/web"
FIRST = changed(job("web", group(count=2, memory=600, Update=NO_DEPLOYMENT)), {f"{TASK}.Env": {"PASSWORD": "one"}})
FILE = changed(FIRST, {f"{TASK}.Env": {"PASSWORD": "two"}})
UNSEEN = "Something that is not stored changed"


@pytest.fixture(autouse=True)
def copy(lab):
    """One of its two allocations fits."""
    lab.add_nodes([node("n1", memory=1000)])
    first = next_version(admit(FIRST).job, None, 1, 1)
    with writing() as write:
        Batch(jobs=[next_version(admit(FILE).job, first, 2, 2)], versions=[first]).store(write)
    lab.put("/v1/job/web/evaluate", {})
    lab.settle()


def planned(visitor, raw):
    return visitor.post("/submit", {"source": json.dumps(raw)}).text


def test_the_file_that_runs_is_unchanged(visitor):
    text = planned(visitor, FILE)
    assert "The job is unchanged" in text
    assert not [words for words in ("placewise_withheld", "Env[", "Config {", UNSEEN) if words in text]


def test_another_password_is_a_change_that_is_not_shown(visitor):
    text = planned(visitor, FIRST)
    assert UNSEEN in text
    assert "unchanged" not in text


def test_versions_show_no_digest(lab, visitor):
    text = visitor.open(f"{WEB}/versions").text
    [diff] = lab.get("/v1/job/web/versions?diffs=true")["Diffs"]
    assert UNSEEN in text
    assert [field["Name"] for field in diff["TaskGroups"][0]["Fields"]] == ["Something that is not stored"]
    assert "placewise_withheld" not in text + str(diff)


def test_it_is_not_offered_for_copying_or_editing(visitor):
    definition = visitor.open(f"{WEB}/definition")
    assert "do not submit this" in definition.text
    assert "data-copy" not in definition.html
    assert not [url for url, _ in definition.links if url.startswith("/submit?")]
    assert "placewise_withheld" not in visitor.open("/submit?namespace=default&job=web").html
    assert "Copy the JSON" not in visitor.review(WEB, "Lower memory").text


def test_its_own_file_makes_it_whole_and_restarts_nothing(lab, visitor):
    stripped, [before] = lab.get("/v1/job/web"), lab.live("web")
    assert "would erase them" in lab.plan(stripped)["Warnings"]
    lab.run(FILE)
    assert [one["ID"] for one in lab.live("web")] == [before["ID"]]
    assert "data-copy" in visitor.open(f"{WEB}/definition").html
    with pytest.raises(ApiError, match="cannot update a whole job"):
        lab.submit(stripped)
