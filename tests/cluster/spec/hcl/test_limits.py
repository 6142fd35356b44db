"""A file that asks for too much is refused, and a large honest one is read."""

import pytest

from cluster.spec.hcl import HclError, lexer, parse_job


def with_value(expression, before=""):
    return f'{before}\njob "j" {{\ntask "t" {{\nconfig {{\nx = {expression}\n}}\n}}\n}}'


def chained(first, step, length=80):
    lines = [f"v{number + 1} = {step.replace('@', f'local.v{number}')}" for number in range(length)]
    return with_value(f"local.v{length}", "\n".join(["locals {", *reversed(lines), f"v0 = {first}", "}"]))


KILOBYTE = 'format("%1000s", "")'
MEGABYTE = 'indent(1000000, "\\n")'
ALIASES = "\\n".join(f"k{n}: &k{n} [{f'*k{n - 1}, ' * 9 if n else ''}]" for n in range(12))
DYNAMIC = 'dynamic "{}" {{\nfor_each = range(1000)\nlabels = ["a"]\ncontent {{\n'
TOO_MUCH = {
    "characters": "#" * 5_000_000,
    "tokens": "\n" * 600_000,
    "brackets": with_value("[" * 10_000),
    "strings in strings": with_value('"${' * 10_000),
    "signs": with_value("-" * 10_000),
    "conditionals": with_value("true ? 1 : " * 10_000),
    "splats": with_value("a" + "[*]" * 10_000),
    "directives": with_value('"' + "%{ if true }" * 10_000 + '"'),
    "blocks": "a {\n" * 10_000,
    "labels": with_value("1\na " + "b " * 10_000 + "{}"),
    "doubling text": chained('"ab"', '"${@}${@}"'),
    "doubling lists": chained("[1]", "[@, @]"),
    "deepening lists": chained("[1]", "[@]"),
    "squaring": chained("10", "@ * @"),
    "exponent": with_value("1e999999999"),
    "digits": with_value("9" * 100_000),
    "power": with_value("pow(10, 400)"),
    "range": with_value("range(1e12)"),
    "loops": with_value("[for a in range(1000) : [for b in range(1000) : [for c in range(1000) : 1]]]"),
    "loops within try": with_value("try([for a in range(1000) : range(1000)], 1)"),
    "dynamic blocks": 'job "j" {\n' + DYNAMIC.format("group") + DYNAMIC.format("task") + "}\n" * 5,
    "inherited blocks": f'job "j" {{\nvault {{ role = {MEGABYTE} }}\n' + DYNAMIC.format("task") + "}\n" * 3,
    "width": with_value('format("%999999999s", "")'),
    "indent": with_value('indent(1e12, "\\n")'),
    "replace": with_value(f'replace({MEGABYTE}, " ", {MEGABYTE})'),
    "regex_replace": with_value(f'regex_replace(format("%9000s", ""), "", {MEGABYTE})'),
    "costly patterns": with_value(f'[for n in range(1000) : regex_replace({KILOBYTE}, "(.?){{500}}x${{n}}", "")]'),
    "join": with_value(f"join({MEGABYTE}, range(1000))"),
    "formatlist": with_value('formatlist("%9000s", range(1000))'),
    "setproduct": with_value("setproduct(range(1000), range(1000), range(1000))"),
    "deep JSON": with_value(f'jsondecode("{"[" * 50_000}")'),
    "deep YAML, before its end is missed": with_value(f'yamldecode("{"[" * 100}")'),
    "deep YAML": with_value(f'yamldecode("{"[" * 9000}")'),
    "deep YAML blocks": with_value(f'yamldecode("{"- " * 20_000}")'),
    "YAML aliases": with_value(f'yamldecode("{ALIASES}")'),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_too_much_is_refused_with_its_limit(name):
    with pytest.raises(HclError, match="the limit"):
        parse_job(TOO_MUCH[name])


PIECES = {  # each with its number of tokens
    "code": ('[1.5e3, a-b <= 2, { c = true }], /* " */ ', 14),
    "strings": ('"a # \\" $${ ${ {b = "}"} ~} c", ', 14),
    "heredocs": ('<<-X\n " {\n ${"X"}X\n  X\n,', 12),
}


@pytest.mark.parametrize("name", PIECES)
def test_tokens_are_counted_before_anything_is_parsed(monkeypatch, name):
    piece, tokens = PIECES[name]
    monkeypatch.setattr(lexer, "MAX_TOKENS", 100 * tokens + 1)
    with pytest.raises(HclError, match="expected an argument or a block"):
        parse_job("=" + piece * 100)
    with pytest.raises(HclError, match="tokens"):
        parse_job("=" + piece * 100 + "1")


def config_value(text):
    return parse_job(text)["TaskGroups"][0]["Tasks"][0]["Config"]["x"]


def test_long_chains_are_not_deep():
    assert config_value(with_value(" + ".join(["1"] * 5000))) == 5000
    assert config_value(chained("0", "@ + 1", length=5000)) == 5000


def test_a_heredoc_of_megabytes_is_read():
    lines = '    {"panel": "$cpu at 100%", "größe": 12345},\n' * 50_000
    assert config_value(with_value(f"<<X\n{lines}X")) == lines


def test_a_job_with_the_most_groups_and_tasks_is_read():
    task = 'task "t" {\ndriver = "docker"\nconfig { image = "app:1" }\nresources {\ncpu = 100\nmemory = 64\n}\n}\n'
    job = parse_job('job "j" {\n' + f'group "g" {{\n{task * 5}}}\n' * 1000 + "}")
    assert sum(len(group["Tasks"]) for group in job["TaskGroups"]) == 5000
