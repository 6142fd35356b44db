"""An error says where it is and what to do."""

import pytest

from cluster.spec.errors import Invalid
from cluster.spec.hcl import HclError, parse_job


@pytest.mark.parametrize(
    ("line", "column", "cause"),
    [
        ('datacentres = ["a"]', 1, 'has no argument "datacentres". Did you mean "datacenters"?'),
        ('Group "g" {}', 1, 'has no block "Group". Did you mean "group"?'),
        ("update = {}", 1, '"update" is a block, so write it without "="'),
        ("type {}", 1, '"type" is an argument, so write it with "="'),
        ("group {}", 1, "takes one label"),
        ('priority = "high"', 12, 'priority: a number is required, not the string "high"'),
        ("priority = 1.5", 12, "a whole number is required, not 1.5"),
        ("priority = 1 / 0", 12, "divides by zero"),
        ("priority = log(0, 2)", 12, "the result is not a number"),
        ('datacenters = "dc1"', 15, "a list is required"),
        ('update { stagger = "1d" }', 20, '"1d" is not a duration'),
        ("type = var.knd", 8, 'the variable "knd" is not declared. Did you mean "kind"?'),
        ('type = uper("a")', 8, 'no function named "uper". Did you mean "upper"?'),
        ("type = upper()", 8, "upper(): it takes 1 argument, not 0"),
        ('type = "a', 8, "not closed on its line"),
        ("type = <<END", 8, 'never closed by "END"'),
        ("type = “batch”", 8, "straight double quotes"),
        ('type = "C:\\data"', 11, "is not an escape sequence"),
        ('type = "${A:-b}"', 12, 'write "$${" in place of "${"'),
        ('type = "%{ if true }"', 9, 'never closed with "%{ endif }"'),
        ('type = "a",', 11, "not commas"),
        ('"type" = "a"', 1, "must not be quoted"),
        (r'type = yamldecode("\"\\ud800\"")', 8, "not valid YAML"),
        ("/* note", 1, "comment is never closed"),
        ('type = file("/etc/hostname")', 8, "run `placewise why FILE`"),
    ],
)
def test_an_error_gives_its_line_column_and_cause(line, column, cause):
    with pytest.raises(HclError) as raised:
        parse_job(f'variables {{ kind = "batch" }}\njob "j" {{\n{line}\n}}\n')
    assert (raised.value.line, raised.value.column) == (3, column)
    assert str(raised.value).startswith(f"line 3, column {column}: ")
    assert cause in str(raised.value)


def test_an_unclosed_block_is_reported_where_it_opens():
    with pytest.raises(HclError, match='line 2, column 1: the block "job" is never closed'):
        parse_job('\njob "j" {\n  group "g" {\n}\n')


def test_a_file_without_a_job_is_invalid():
    with pytest.raises(Invalid, match="the file has no job"):
        parse_job("# nothing yet\n")


def test_a_mistake_in_a_groups_vault_block_is_not_passed_over():
    with pytest.raises(HclError, match='Did you mean "role"'):
        parse_job('job "j" {\ngroup "g" {\nvault { rol = "a" }\n}\n}')
