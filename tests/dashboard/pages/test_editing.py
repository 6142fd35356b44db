"""Edit and Definition keep the user's file in reach, and Run does what was meant or says what it did not do."""

import json

import pytest

from tests.support.builders import job, node

HCL = """\
# the front end
variable "motd" { default = "hello" }
variable "suffix" { default = "-dev" }
job "web" {
  meta {
    motd   = var.motd
    suffix = var.suffix
  }
  update { max_parallel = 0 }
  group "app" {
    count = 1
    task "main" { driver = "docker" }
  }
}
"""
JOB, EDIT = "/jobs/default/web", "/submit?namespace=default&job=web"


def run(visitor, form):
    planned = visitor.post("/submit", form)
    return visitor.post("/submit", planned.typed | {"run": planned.value("value", name="run")})


def scale(lab, count):
    lab.put("/v1/job/web/scale", {"Count": count, "Target": {"Group": "app"}})


@pytest.fixture(autouse=True)
def web(lab, visitor):
    lab.add_nodes([node("n1")])
    run(visitor, {"source": HCL})


def test_the_file_outlasts_more_scalings_than_versions_are_kept(lab, visitor):
    for count in (0, 2, 0, 2, 0, 2, 0, 3):
        scale(lab, count)
    for url in (EDIT, f"{JOB}/definition"):
        text = visitor.open(url).text
        assert "# the front end" in text
        assert "would undo that" in text
        assert "group app - Count = 1 + Count = 3" in text
    assert len(lab.get("/v1/job/web/versions")["Versions"]) == 6


def test_a_plan_warns_only_of_what_goes_back_to_the_old_file(lab, visitor):
    scale(lab, 3)
    old = visitor.post("/submit", {"source": HCL.replace('"docker"', '"exec"')}).text
    assert "undo changes that were made since the file of version 0: group app - Count = 3 + Count = 1 Group" in old
    for count in (3, 5):
        assert "undo" not in visitor.post("/submit", {"source": HCL.replace("count = 1", f"count = {count}")}).text


def test_editing_the_stored_job_does_not_displace_the_file(lab, visitor):
    scale(lab, 3)
    stored = visitor.follow(EDIT, "edit the job as stored").typed["source"]
    run(visitor, {"source": stored.replace('"Count": 3', '"Count": 4')})
    text = visitor.open(EDIT).text
    assert "# the front end" in text
    assert "- Count = 1 + Count = 4" in text


def test_after_a_revert_the_file_is_that_of_the_version_reverted_to(lab, visitor):
    run(visitor, {"source": HCL.replace("count = 1", "count = 2 # doubled")})
    lab.put("/v1/job/web/revert", {"JobID": "web", "JobVersion": 0})
    text = visitor.open(EDIT).text
    assert "count = 1" in text
    assert "undo" not in text


def test_edit_keeps_a_value_of_several_lines_and_an_empty_one(lab, visitor):
    run(visitor, {"source": HCL, "var.motd": "\r\none\r\ntwo\r\n", "var.suffix": "", "empty": "suffix"})
    form = visitor.open(EDIT).typed
    run(visitor, form | {"source": HCL.replace("count = 1", "count = 2")})
    stored = lab.get("/v1/job/web")
    assert (stored["Version"], stored["Meta"]) == (2, {"motd": "\none\ntwo\n", "suffix": ""})


@pytest.mark.parametrize("view", ["", "&view=json"])
def test_edit_and_run_starts_a_stopped_job(lab, visitor, view):
    lab.stop("web")
    run(visitor, visitor.open(EDIT + view).typed)
    assert lab.get("/v1/job/web")["Stop"] is False
    lab.settle()
    assert len(lab.live("web")) == 1


def test_a_file_that_says_stop_is_not_taken_for_a_start(visitor):
    form = {"source": json.dumps(job("idle", Stop=True))}
    assert "nothing of the job would run" in visitor.post("/submit", form).text
    assert 'It is stopped, as the file says "Stop": true' in run(visitor, form).text


def test_a_changed_comment_is_saved_without_a_new_version(lab, visitor):
    form = {"source": HCL.replace("the front end", "the shop")}
    assert "Saved the file. Nothing in web itself has changed, so it stays at version 0" in run(visitor, form).text
    assert "# the shop" in visitor.open(f"{JOB}/definition").text
    assert "Saved" not in run(visitor, form).text
