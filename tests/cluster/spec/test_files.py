"""Files as people save them, and the line that a problem is about."""

import json
import unicodedata
from pathlib import Path

import pytest

from cluster.spec.admission import admit
from cluster.spec.errors import Invalid
from cluster.spec.files import locate_all, read_job_file, read_nodes_file, read_quota_file

SAMPLES = Path(__file__).parents[2] / "conformance" / "jobs"
HCL = """job "web" {
  priority = 50
  group "first" {
    task "app" { driver = "exec" }
  }
  group "front" {
    count = 2
    constraint {
      attribute = "${node.class}"
      value     = "edge"
    }
    constraint {
      attribute = "${node.unique.name}"
      regexp    = "^edge"
    }
    volume "logs" {
      type   = "host"
      source = "logs"
    }
    task "app" {
      driver = "docker"
      resources {
        cpu    = 100
        memory = 64
      }
    }
  }
}
"""


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: f"\n\n{text.rstrip()}",
    ],
    ids=["BOM", "BOM in text", "CRLF", "loose accents", "spacing"],
)
def test_the_way_hcl_is_saved_changes_nothing(save):
    text = (SAMPLES / "lifecycle.nomad.hcl").read_text()
    assert read_job_file(save(text)) == read_job_file(text)


@pytest.mark.parametrize("text", ['{"ID": "é"}', '{"Job": {"ID": "é"}}', '\ufeff\r\n {"job": {"ID": "é"}}\r\n'])
def test_json_gives_the_bare_job(text):
    assert read_job_file(text) == read_job_file(text.encode()) == {"ID": "é"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "The file is empty"),
        ("\n# é".encode("cp1252"), "line 2 is not UTF-8"),
        (HCL.encode("utf-16"), "not UTF-8"),
        (HCL.encode("utf-16-le"), "save it as UTF-8"),
        (b'{"ID":\n}', "line 2, column 1"),
        (b'# web\rjob "web" {}\r', "not in CR alone"),
        (b'// web\n{"ID": "web"}', "JSON has no comments"),
        (b"[]", "Job must be specified"),
        (b'{"job": {"web": {"group": {}}}}', "nomad job run -output"),
    ],
)
def test_an_unreadable_job_file_says_why(data, cause):
    with pytest.raises(Invalid, match=cause):
        read_job_file(data)


def test_an_hcl_quota_has_the_shape_that_nomad_sends():
    region_limit = {
        "CPU": 2500,
        "MemoryMB": 1000,
        "MemoryMaxMB": -1,
        "Devices": [{"Name": "nvidia/gpu", "Count": 1}],
        "Storage": {"VariablesMB": 10, "HostVolumesMB": 1907},
        "NodePools": [{"NodePool": "batch", "Cores": 2}],
    }
    limit = {"Region": "global", "VariablesLimit": 4, "RegionLimit": region_limit}
    assert read_quota_file((SAMPLES / "team.quota.hcl").read_bytes()) == [
        {"Name": "team", "Description": "What the équipe may use", "Limits": [limit]}
    ]


@pytest.mark.parametrize(("read", "wrapper"), [(read_nodes_file, "Nodes"), (read_quota_file, "quotas")])
def test_json_holds_one_document_or_several(read, wrapper):
    one = {"Name": "a"}
    assert [read(json.dumps(form)) for form in (one, [one, one], {wrapper: [one]})] == [[one], [one, one], [one]]
    for form in ([], [1], {wrapper: "a"}):
        with pytest.raises(Invalid, match="must hold one"):
            read(json.dumps(form))


def line_blamed(text):
    with pytest.raises(Invalid) as raised:
        admit(read_job_file(text))
    return locate_all(text, raised.value.problems)[0]


@pytest.mark.parametrize(
    ("good", "bad", "hcl_line", "json_text"),
    [
        ("priority = 50", "priority = 500", 2, '"Priority": 500'),
        ("count = 2", "count = -2", 7, '"Count": -2'),
        ('"^edge"', '"(edge"', 14, '"RTarget": "(edge"'),
        ('source = "logs"', 'source = ""', 18, '"Source": ""'),
        ('driver = "docker"', 'driver = ""', 21, '"Driver": ""'),
        ("memory = 64", "memory = 1", 24, '"MemoryMB": 1'),
        ('job "web"', 'job "my web"', 1, '"ID": "my web"'),
    ],
)
def test_a_problem_is_located_in_hcl_and_json(good, bad, hcl_line, json_text):
    text = HCL.replace(good, bad)
    assert line_blamed(text) == hcl_line
    as_json = json.dumps({"Job": read_job_file(text)}, indent=2)
    assert json_text in as_json.splitlines()[line_blamed(as_json) - 1]


def test_a_json_field_of_the_wrong_type_is_located():
    assert line_blamed('{"ID": "a", "taskgroups": [\n{"Count": 1},\n{"Name": "b",\n"Count": "2"}]}') == 4


@pytest.mark.parametrize("text", [HCL, "job {", "", "{"])
def test_a_problem_that_names_nothing_has_no_line(text):
    assert locate_all(text, ["Something else went wrong"]) == [None]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('\ufeff// ours\r\n[{"Name": "a"}]', "line 1, column 1: JSON has no comments"),
        ('/* ours */ {"Name": "a"}', "line 1, column 1: JSON has no comments"),
        ('{\r\n"Name": "é", # ours\r\n}', "line 2, column 14: JSON has no comments"),
        ('{"Name": "a",\n}', "comma"),
        ('[{"Name": "a"}, ]', "comma"),
    ],
)
def test_habits_that_json_forbids_are_named(text, complaint):
    for read in (read_job_file, read_quota_file, read_nodes_file):
        with pytest.raises(Invalid, match=complaint):
            read(text)
