"""A job edit as a patch to the user's file. Each case is the file before and after; the job after is the wanted one."""

import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from cluster.spec.admission import admit
from cluster.spec.hcl import parse_job
from cluster.spec.hcl.writing import written
from cluster.spec.patches import JobSource, loosely_patched, patched
from cluster.spec.patches.edits import as_hcl, edits_between
from cluster.spec.patches.lines import hunks, unified_diff
from scheduler.explain.checks.edits import in_tasks
from tests.support.builders import constraint, group, job
from tests.support.programs import require


def hcl(*, top="", in_job="", in_group="", in_task=""):
    def lines(text, depth):
        return "".join(f"{'  ' * depth}{line}".rstrip() + "\n" for line in text.splitlines())

    task = f'    task "main" {{\n      driver = "docker"\n{lines(in_task, 3)}    }}\n'
    return f'{lines(top, 0)}job "web" {{\n{lines(in_job, 1)}  group "app" {{\n{lines(in_group, 2)}{task}  }}\n}}\n'


def memory(value, top=""):
    return hcl(top=top, in_task=f"resources {{\n  memory = {value} # measured\n}}")


def both(make, old="1600", new="1500"):
    return make(old), make(new)


def wanted_from(text, **options):
    return admit(JobSource(text, **options).read()).job


DYNAMIC = """\
locals {
  sizes = { small = 1600, large = %s }
}
job "web" {
  dynamic "group" {
    for_each = local.sizes
    labels   = [group.key]
    content {
      task "main" {
        driver = "docker"
        resources { memory = group.value }
      }
    }
  }
}
"""
LINUX = 'constraint {\n  attribute = "${attr.kernel.name}"\n  value     = "linux"\n}\n'
SSD = 'constraint {\n  attribute = "${meta.disk}"\n  value     = "ssd"\n}\n'
CASES = {
    "a literal": both(memory),
    "a number in quotes": both(lambda n: memory(f'"{n}"')),
    "a default": both(lambda n: memory("var.size", f'variable "size" {{\n  default = {n}\n}}')),
    "a short default": both(lambda n: memory('"${var.size}"', f"variables {{\n  size = {n}\n}}")),
    "a local of a local": both(lambda n: memory("local.a", f"locals {{\n  a = local.b\n  b = {n}\n}}")),
    "the entry of a map that is used": both(
        lambda n: memory(
            'local.by["prod"].mb', f"locals {{\n  by = {{ dev = {{ mb = 1600 }}, prod = {{ mb = {n} }} }}\n}}"
        )
    ),
    "the branch that is taken": both(lambda n: memory(f"false ? 1600 : {n}")),
    "one turn of a dynamic block": both(lambda n: DYNAMIC % n),
    "a task that stands in the job": both(
        lambda n: f'job "web" {{\n  task "t" {{\n    driver = "docker"\n    resources {{ cpu = {n} }}\n  }}\n}}'
    ),
    "a duration": both(lambda time: hcl(in_group=f'update {{ progress_deadline = "{time}" }}'), "10m", "20m0s"),
    "arithmetic on constants": (memory("4 * 1024"), memory(1500)),
    "after a comment of two lines": (
        hcl(in_task="resources {\n  cpu = 50 /* was\n  60 */\n}"),
        hcl(in_task="resources {\n  cpu = 50 /* was\n  60 */\n  memory = 200\n}"),
    ),
    "a missing block": (hcl(), hcl(in_task="\nresources {\n  memory = 200\n}")),
    "a missing argument": (hcl(in_job='type = "batch"'), hcl(in_job='type = "batch"\nnode_pool = "gpu"')),
    "a block on one line": (
        hcl(in_task="resources { cpu = 50 }"),
        hcl(in_task="resources {\n  cpu = 50\n  memory = 200\n}"),
    ),
    "one datacenter": both(lambda dc: hcl(in_job=f'datacenters = ["a", "{dc}"] # dcl'), "dcl", "dc1"),
    "another datacenter": (hcl(in_job='datacenters = ["a"]'), hcl(in_job='datacenters = ["a", "b"]')),
    "another, on its own line": (
        hcl(in_job='datacenters = [\n  "a",\n]'),
        hcl(in_job='datacenters = [\n  "a",\n  "b",\n]'),
    ),
    "an attribute": (hcl(in_job=LINUX.replace("kernel", "kernal")), hcl(in_job=LINUX)),
    "a shorthand": both(
        lambda key: hcl(in_job=f'constraint {{ distinct_property = "${{meta.{key}}}" }}'), "rak", "rack"
    ),
    "a dropped constraint": (hcl(in_group=f"{LINUX}\n{SSD}\ncount = 2"), hcl(in_group=f"{LINUX}\ncount = 2")),
    "one dropped and one corrected": (hcl(in_job=SSD + LINUX.replace("linux", "Linux")), hcl(in_job=LINUX)),
    "a port that becomes dynamic": both(
        lambda body: hcl(in_group=f'network {{\n  port "a" {{{body}}}\n  port "b" {{}}\n}}'), " static = 80 ", ""
    ),
    "a device's name": both(lambda name: hcl(in_task=f'resources {{\n  device "{name}" {{}}\n}}'), "gup", "gpu"),
    "a volume's flag": (
        hcl(in_group='volume "v" {\n  type = "host"\n  source = "s"\n}'),
        hcl(in_group='volume "v" {\n  type = "host"\n  source = "s"\n  read_only = true\n}'),
    ),
    "two edits that are valid only together": (
        hcl(in_group="update {\n  canary = 1\n  auto_promote = true\n}"),
        hcl(in_group="update {\n  canary = 0\n  auto_promote = false\n}"),
    ),
}


@pytest.mark.parametrize(("before", "after"), CASES.values(), ids=CASES)
def test_only_the_value_changes_and_where_it_is_defined(before, after):
    assert patched(JobSource(before), wanted_from(after))[:2] == (after, [])


SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "a BOM": lambda text: f"\ufeff{text}",
    "no last line end": str.rstrip,
    "tabs": lambda text: text.replace("  ", "\t"),
    "loose accents": lambda text: f"# cafe\u0301\n{text}",
}


@pytest.mark.parametrize("case", ["a default", "a missing block", "a dropped constraint"])
@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_the_file_stays_as_it_was_saved_and_patch_applies_the_diff(case, save, tmp_path):
    before, after = map(save, CASES[case])
    assert patched(JobSource(before), wanted_from(after)).text == after

    path = tmp_path / 'my "job".hcl'
    path.write_bytes(before.encode())
    subprocess.run(
        [require("patch"), "-p1"], input=unified_diff(path.name, before, after).encode(), cwd=tmp_path, check=True
    )
    assert path.read_bytes() == after.encode()


SIZE = 'variable "size" {\n  default = 1600\n}'
SHARED = hcl(top=SIZE, in_group="ephemeral_disk { size = var.size }", in_task="resources { memory = var.size }")


@pytest.mark.parametrize(
    ("file", "wanted", "advice"),
    [
        (JobSource(memory("var.size", SIZE), {"size": "1700"}), memory(1500), "give -var size=1500."),
        (JobSource(memory("var.size", SIZE), var_files=["size = 1700"]), memory(1500), "give -var size=1500."),
        (
            JobSource(memory("var.size * 2", SIZE)),
            memory(1500),
            "`memory = var.size * 2` on line 9 so that it gives 1500",
        ),
        (JobSource(SHARED), SHARED.replace("memory = var.size", "memory = 1500"), "`memory = var.size` on line 9"),
    ],
    ids=["-var", "a var file", "arithmetic", "a variable that sets something else too"],
)
def test_where_no_literal_can_change_it_says_what_to_change(file, wanted, advice):
    text, [said], _ = patched(file, wanted_from(wanted))
    assert text is None and advice in said


def test_a_variable_that_is_also_in_the_environment_is_changed_only_loosely():
    before, after = (
        hcl(top=SIZE.replace("1600", n), in_task='env { X = "-Xmx${var.size}m" }\nresources { memory = var.size }')
        for n in ("1600", "1500")
    )
    wanted = wanted_from(before.replace("memory = var.size", "memory = 1500"))
    assert "Change `memory = var.size` on line 9" in patched(JobSource(before), wanted).advice[0]
    assert loosely_patched(JobSource(before), wanted) == (after, wanted_from(after))


def test_a_file_that_differs_from_the_job_in_more_than_the_edit_gets_no_patch():
    wanted = wanted_from(hcl(in_task='env { A = "1" }\nresources { memory = 1500 }'))
    assert patched(JobSource(memory(1600)), wanted).text is None


def test_a_json_file_keeps_its_layout():
    rules = [constraint("${meta.a}", "=", "1"), constraint("${meta.b}", "=", "2")]
    before = job("web", group(memory=1600, port=80), Datacenters=["dcl", "b"], Constraints=rules)
    after = job("web", group(memory=1500, port=81), Datacenters=["dc1", "b"], Constraints=rules[1:])
    text = patched(JobSource(json.dumps({"Job": before}, indent=3)), admit({"NodePool": "gpu", **after}).job).text
    assert text == json.dumps({"Job": {"NodePool": "gpu", **after}}, indent=3)


@pytest.mark.parametrize(
    ("case", "hunk"),
    [
        ("a default", ('group "app" › task "main" › resources', ["memory = 1600"], ["memory = 1500"])),
        ("another datacenter", ("job", ['datacenters = ["a"]'], ['datacenters = ["a", "b"]'])),
        ("a port that becomes dynamic", ('group "app" › network › port "a"', ["static = 80"], [])),
        (
            "a dropped constraint",
            (
                'group "app"',
                ["constraint {", '  attribute = "${meta.disk}"', '  value = "ssd"', '  operator = "="', "}"],
                [],
            ),
        ),
    ],
)
def test_without_a_file_the_edit_is_given_as_hcl(case, hunk):
    [found] = as_hcl(edits_between(*map(wanted_from, CASES[case])))
    assert (found.place, found.remove, found.add) == hunk


def test_a_task_that_connect_adds_is_named_as_the_file_would_set_it():
    service = 'network { mode = "bridge" }\nservice {\nname = "api"\nport = 80\nconnect {\nsidecar_service {}\n}\n}'
    before = wanted_from(hcl(in_group=service))
    after = in_tasks(before, "app", lambda task: replace(task, resources=replace(task.resources, memory_mb=100)))
    text, [advice], _ = patched(JobSource(hcl(in_group=service)), after)
    assert (text, advice) == (
        None,
        'In group "app" › service "api" › connect › sidecar_task › resources, write memory = 100.',
    )


def test_a_block_that_goes_is_shown_whole():
    [hunk] = hunks(hcl(in_job=LINUX + SSD), hcl(in_job=LINUX))
    assert (hunk.place, [line[2:] for line in hunk.remove]) == ("line 6", SSD.splitlines())


@given(
    st.lists(st.sampled_from(["${", "%{", "}", '"', "\\", "\n", "\x1b", "é", "a", "${meta.a}", "${var.a}"])).map(
        "".join
    )
)
def test_a_written_string_reads_back(text):
    assert written(text).isprintable()
    assert parse_job(f'job "j" {{\n  region = {written(text)}\n}}')["Region"] == text
