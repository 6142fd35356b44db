"""HCL means what it means to Nomad: the same job from what Nomad takes, and a refusal of what it refuses."""

import json
from pathlib import Path

import pytest

from cluster.spec.hcl import HclError, parse_job
from cluster.spec.hcl.blocks.job import JOB
from cluster.spec.hcl.shapes import Entries, Nested
from tests.support.clusters import ApiError

JOBS = Path(__file__).with_name("jobs")
VARIABLES = """
variable "s" { default = "q" }
variable "m" {
  type    = map(number)
  default = { a = 1, b = 2 }
}
variable "l" {
  type    = list(string)
  default = ["a", "b"]
}
variable "e" {
  type    = list(string)
  default = []
}
variable "t" {
  type    = set(string)
  default = ["b", "a"]
}
variable "o" {
  type    = list(object({ a = number, b = list(number) }))
  default = [{ a = 1, b = [1, 2] }, { a = 2, b = [3, 4] }]
}
"""
REFUSED = "refused"
NEWER = ("max_run_duration", "run_on_first_render")  # than the Nomad that these tests ask


def set_values(value, key=""):
    """Without the fields that are null or empty, which Nomad writes out. A driver's config is compared exactly."""
    if key in ("Config", "Policy"):
        return value and json.dumps(value, sort_keys=True)
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := set_values(item, key))}
    return [set_values(item) for item in value] if isinstance(value, list) else value


def nomads(reference, text, var_file=""):
    try:
        return set_values(reference.call("POST", "/v1/jobs/parse", {"JobHCL": text, "Variables": var_file}))
    except ApiError:
        return REFUSED


def ours(text, var_file=""):
    try:
        return set_values(parse_job(text, var_files=[var_file]))
    except HclError:
        return REFUSED


def in_job(body):
    return f'job "j" {{\n{body}\n}}\n'


def in_task(body):
    return in_job(f'task "t" {{\n{body}\n}}')


def with_value(expression):
    return VARIABLES + in_task(f"config {{\nx = {expression}\n}}")


@pytest.mark.parametrize("file", sorted(JOBS.glob("*.nomad.hcl")), ids=lambda file: file.name)
def test_job_files_parse_as_in_nomad(reference, file):
    text = file.read_text()
    assert ours(text) == nomads(reference, text) != REFUSED


def test_a_var_file_changes_the_job_as_in_nomad(reference):
    text, var_file = (JOBS / "computed.nomad.hcl").read_text(), 'stage = "live"\nmemory_mb = "90"\nunused = 1\n'
    assert ours(text, var_file) == nomads(reference, text, var_file) not in (REFUSED, ours(text))


def test_expressions_have_nomads_values(reference):
    for expression in (JOBS / "expressions.txt").read_text().splitlines():
        assert ours(with_value(expression)) == nomads(reference, with_value(expression)) != REFUSED, expression


def test_bad_expressions_are_refused_by_both(reference):
    for expression in (JOBS / "bad-expressions.txt").read_text().splitlines():
        assert ours(with_value(expression)) == nomads(reference, with_value(expression)) == REFUSED, expression


@pytest.mark.parametrize(
    "expression",
    [
        "<<X\nX",
        "<<X\n${1}\nX",
        "<<X\na\n  X  ",
        "<<X \na\nX",
        "<<-X\n\ta\n\t\tb\n\tX",
        "<<-X\n  a\n${1}\n  X",
        "<<-X\n   \n  a\n\n X",
        "<<X\na  \n\n  ${~ 1 ~}  \n\n  b\nX",
        '<<X\n\\n "a" $${b} $ % %%{c} $$${d}\nX',
        '<<X\n{"a": {"port": ${NOMAD_PORT_a}}}\nX',
        "<<-X\n  a {\n    b ${ c }\n  }\n  X",
        "<<X\n${1}X\nX",
        "<<-X\n  a\n  %{~ for x in [1,2] ~}\n  ${x}\n  %{~ endfor ~}\n  b\n  X",
        "[<<X\na\nX\n,1]",
        "{\na=<<X\nb\nX\nc=1\n}",
        '"${\n1\n}"',
        '"a\nb"',
        "(1\n+2)",
        "1\n+2",
        "[\n1,\n# note\n2\n]",
        "[1\n2]",
        "{\nfor x in [1]:\nx => x\n}",
        "{a=\n1}",
        "({\na=1\nb=2\n})",
    ],
)
def test_line_ends_count_as_in_nomad(reference, expression):
    assert ours(with_value(expression)) == nomads(reference, with_value(expression))


@pytest.mark.parametrize(
    "body",
    [
        'constraint {\nversion="1"\nregexp="2"\nsemver="3"\nvalue="4"\noperator="<"\n}',
        "constraint { distinct_hosts = false }",
        'constraint {\nattribute="a"\nis_set=true\n}',
        'affinity {\nset_contains_any="a"\nset_contains_all="b"\n}',
        'identity { name = "default" }\nidentity { env = true }',
        'scaling "CPU" {}',
        'scaling "disk" {}',
        'scaling "cpu" {}\nscaling "cpu" {}',
        'config {\na "b" "c" { d = { e = 1 } }\na "b" "f" {}\ng = null\n}',
        "config {\na = 1\na {}\n}",
        'config {\ndynamic "mount" {\nfor_each = [1]\ncontent { a = mount.value }\n}\n}',
        'dynamic "env" {\nfor_each = [1]\ncontent { a = env.value }\n}',
        'dynamic "env" {\nfor_each = [1, 2]\ncontent {}\n}',
        'template {}\ndynamic "template" {\nfor_each = ["a"]\ncontent { uid = template.key }\n}\ntemplate {}',
        'env {\n"a.b" = 1\n}',
        "env {\na.b = 1\n}",
        "env { a = 1, b = 2 }",
        "env {\né = 1\n_a-b = 2\n}",
        "meta { a = 1 }\nmeta = { b = 1 }",
        'kill_timeout = "1d"',
        'kill_timeout = "1.5h.5m"',
        'leader = "True"',
        "resources { cpu = 1.5 }",
        "resources\n{\n}",
        "lifecycle {}",
    ],
)
def test_awkward_blocks_fare_as_in_nomad(reference, body):
    assert ours(in_task(body)) == nomads(reference, in_task(body))


@pytest.mark.parametrize(
    ("declaration", "var_file"),
    [
        ("", ""),
        ("default = null", ""),
        ("default = 1", 'a = "2"'),
        ("default = { x = 1 }", 'a = { x = "2", y = 3 }'),
        ("default = []", 'a = ["x"]'),
        ('default = upper("x")', ""),
        ('default = "${attr.x}"', ""),
        ("type = string", '{"a": "${x}"}'),
        ("type = string", "a = 1\nb = c"),
        ('type = "string"', "a = 1"),
        ("type = map(any)", "a = {}"),
        ("type = tuple([string, bool])", 'a = [1, "true"]'),
        ("type = set(number)", 'a = [10, "9", 10]'),
        ("default = 1\nsensitive = true", ""),
        ('validation {\ncondition = var.a > 1\nerror_message = "Too small."\n}', "a = 1"),
        ('validation {\ncondition = var.a > 1\nerror_message = "Too small."\n}', "a = 2"),
    ],
)
def test_variables_fare_as_in_nomad(reference, declaration, var_file):
    text = f'variable "a" {{\n{declaration}\n}}\n' + in_job("meta = { a = jsonencode(var.a) }")
    assert ours(text, var_file) == nomads(reference, text, var_file)


def every_shape(shape, name, openers, seen):
    """Each shape once, with the lines that open the blocks around it. A task's come first."""
    openers = [*openers, f'{name} "cpu" {{' if shape.label else f"{name} {{"]
    if id(shape) not in seen:
        seen.add(id(shape))
        yield pytest.param(shape, openers, id="/".join(opener.split()[0] for opener in openers))
        for inner, kind in sorted(shape.fields.items(), key=lambda field: field[0] not in ("task", "resources")):
            if isinstance(kind, Nested):
                yield from every_shape(kind.shape, inner, openers, seen)


@pytest.mark.parametrize(("shape", "openers"), list(every_shape(JOB, "job", [], set())))
def test_every_argument_takes_what_it_takes_in_nomad(reference, shape, openers):
    for name, kind in shape.fields.items():
        if isinstance(kind, Nested) or name in NEWER:
            continue
        forms = ["{ a = 1 }", '{ a = ["1"] }'] if isinstance(kind, Entries) else ['= "5s"', "= true", '= ["1"]']
        others = [f"{other} = 1" for other in shape.required_names if other != name]
        for form in ['= "1"', "= { a = 1 }", *forms]:
            text = "\n".join([*openers, *others, f"{name} {form}", *"}" * len(openers)])
            assert ours(text) == nomads(reference, text), text
