import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from dashboard.pages.submit import MAX_FILE_BYTES
from tests.support.builders import group, job, node

HCL = """\
variable "memory" {
  type = number
}
job "café" {
  group "app" {
    task "main" {
      driver = "docker"
      resources {
        memory = var.memory
      }
    }
  }
}
"""


@pytest.fixture(autouse=True)
def one_node(lab):
    lab.add_nodes([node("n1", memory=1000)])


def run(visitor, form, planned):
    return visitor.post("/submit", form | {"run": planned.value("value", name="run")})


def test_a_missing_variable_gets_a_field_and_then_the_job_runs(lab, visitor):
    asked = visitor.post("/submit", {"source": HCL})
    assert "memory (required)" in asked.text
    form = {"source": HCL, "var.memory": "300"}
    planned = visitor.post("/submit", form)
    assert "1 to place" in planned.text
    assert lab.get("/v1/jobs") == []

    page = run(visitor, form, planned)
    assert "Submitted café" in page.text
    assert visitor.open(page.link("Edit")).typed["var.memory"] == "300"


def test_a_plan_that_does_not_fit_shows_an_edit_of_the_pasted_job(visitor):
    text = visitor.post("/submit", {"source": HCL, "var_file": "memory = 4000"}).text
    assert "resources - memory = 4000 + memory = 1000 Use Copy" in text and "give -var memory=1000." in text
    assert "Needs 4000 MB of memory −1 0 left" in text


@pytest.mark.parametrize(
    ("source", "line"),
    [
        (HCL.replace("driver", "drivr"), 7),
        (HCL.replace('group "app" {', 'group "app" {\n    count = -1'), 6),
        ('{"Job": {\n"ID": "a",\n"Type" "batch"}}', 3),
        ('{"Job": {\n"ID": "a",\n"Priority": "high"}}', 3),
    ],
)
def test_an_error_points_at_its_line_and_the_text_is_kept(visitor, source, line):
    page = visitor.post("/submit", {"source": source, "var.memory": "100"})
    assert page.value("data-line") == str(line)
    assert " ".join(source.split()) in page.text


def test_text_that_changed_after_its_plan_is_planned_again_and_not_run(lab, visitor):
    planned = visitor.post("/submit", {"source": HCL, "var.memory": "300"})
    assert "it was not run" in run(visitor, {"source": HCL, "var.memory": "900"}, planned).text
    assert lab.get("/v1/jobs") == []


def test_a_plan_does_not_overwrite_what_someone_submitted_since(lab, visitor):
    form = {"source": json.dumps(job("web", group(count=1)))}
    planned = visitor.post("/submit", form)
    lab.run(job("web", group(count=2)))
    assert "Someone has changed web" in run(visitor, form, planned).text
    assert len(lab.live("web")) == 2


def test_a_viewer_may_plan_but_not_run(visitor, signed_in):
    form = {"source": json.dumps(job("web"))}
    token = visitor.post("/submit", form).value("value", name="run")
    viewer = signed_in("viewer")
    assert "takes the submitter role" in viewer.post("/submit", form).text
    viewer.post("/submit", form | {"run": token}, status=403)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (HCL.replace("\n", "\r\n").encode("utf-8-sig"), "café fits"),
        (HCL.encode("cp1252"), "Save the file as UTF-8"),
        (b"", "empty"),
        (b" " * (MAX_FILE_BYTES + 1), "larger than 4 MiB"),
    ],
    ids=["Windows", "not UTF-8", "empty", "too large"],
)
def test_an_uploaded_file_is_read_or_refused_with_the_cause(visitor, data, words):
    form = {"file": SimpleUploadedFile("job.nomad", data), "var.memory": "100"}
    assert words in visitor.post("/submit", form).text


def test_values_outlast_a_syntax_error_and_a_mistyped_name(visitor):
    form = {"source": HCL, "var.memory": "300"}
    for source in (HCL + "{", HCL.replace('"memory"', '"memroy"'), HCL):
        page = visitor.post("/submit", form | {"source": source})
        form = page.typed
    assert "café fits" in page.text
    assert form["var.memory"] == "300"


def test_a_plan_says_why_for_each_group_and_pages_its_nodes(lab, visitor):
    lab.add_nodes([node(f"more-{number:02}", memory=1000) for number in range(14)])
    form = {"source": json.dumps(job("wide", group("big", memory=5000), group("fast", cpu=99000)))}
    planned = visitor.post("/submit", form)
    assert "Group big 1 without a node: Larger than any node Group fast 1 without a node: Larger" in planned.text
    other = visitor.post(planned.link("fast"), form)
    assert "For group fast." in other.text
    assert "13–15 of 15" in visitor.post(other.link("Next"), form).text
