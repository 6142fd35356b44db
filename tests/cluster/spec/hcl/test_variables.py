"""Values from outside the file."""

import pytest

from cluster.spec.hcl import HclError, Variable, declared_variables, parse_job

TEXT = """
variable "image" {
  type        = string
  description = "What to run."
}
variable "zones" {
  type    = list(string)
  default = ["a", "b"]
}
variable "count" { default = 2 }
variable "note" { default = "two\\nlines" }
job "j" {
  datacenters = var.zones
  meta        = { image = var.image, next = var.count + 1, note = var.note }
}
"""


def test_declared_variables_describe_the_fields_of_a_form():
    assert declared_variables(TEXT) == [
        Variable("image", "What to run.", "string", None, required=True),
        Variable("zones", "", "list(string)", '["a", "b"]', required=False),
        Variable("count", "", "", "2", required=False),
        Variable("note", "", "", "two\nlines", required=False),
    ]


@pytest.mark.parametrize("extra", ["", "variables { a = null }", 'variables { a = { "b" = [true] } }'])
def test_a_form_sent_back_with_its_defaults_changes_nothing(extra):
    text = TEXT.replace("note = var.note", "note = jsonencode(var)") + extra
    form = {each.name: each.default for each in declared_variables(text) if each.default} | {"image": "x"}
    assert parse_job(text, variables=form) == parse_job(text, variables={"image": "x"})


def test_a_given_string_is_text_and_a_given_list_is_an_expression():
    job = parse_job(TEXT, variables={"image": '"${x}"', "zones": '["c", 4]', "count": "7"})
    assert (job["Meta"]["image"], job["Meta"]["next"], job["Datacenters"]) == ('"${x}"', "8", ["c", "4"])


def test_given_values_win_over_var_files_and_later_files_over_earlier():
    files = ['image = "first"\ncount = 10\nzones = ["z"]', '\ufeff{"image": "second", "count": 20}']
    job = parse_job(TEXT, variables={"image": "given"}, var_files=files)
    assert (job["Meta"]["image"], job["Meta"]["next"], job["Datacenters"]) == ("given", "21", ["z"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, 'line 2, column 1: the variable "image" has no value'),
        ({"variables": {"imag": "x"}}, 'Did you mean "image"?'),
        ({"variables": {"image": "x", "count": "many"}}, 'the value of "count", line 1, column 1: a number is'),
        ({"variables": {"image": "x", "zones": "[1"}}, 'the value of "zones", line 1, column 3: expected'),
        ({"var_files": ["", '\nzones = "a"']}, 'var file 2, line 2, column 9: the variable "zones": a list is'),
        ({"var_files": ['{\n"image": }']}, "var file, line 2, column 10: not valid JSON"),
    ],
)
def test_a_missing_or_wrong_value_is_named(options, message):
    with pytest.raises(HclError) as raised:
        parse_job(TEXT, **options)
    assert message in str(raised.value)


def test_the_environment_sets_no_variable(monkeypatch):
    monkeypatch.setenv("NOMAD_VAR_image", "x")
    with pytest.raises(HclError, match="has no value"):
        parse_job(TEXT)


def test_locals_in_a_circle_are_named():
    with pytest.raises(HclError, match='"a" needs "b" needs "a"'):
        parse_job('locals {\na = local.b\nb = local.a\n}\njob "j" {}')
