"""Whatever the text, the reader gives a job or a clean error. HCL_FUZZ_ROUNDS makes the search longer."""

import json
import os
import random
import re
from pathlib import Path

from cluster.spec.errors import Invalid
from cluster.spec.files import locate_all, read_job_file, read_quota_file
from cluster.spec.hcl.functions import job_functions

ROUNDS = int(os.environ.get("HCL_FUZZ_ROUNDS", "300"))
SAMPLES = [file.read_text() for file in sorted(Path(__file__).parents[3].glob("conformance/jobs/*.hcl"))]
PIECES = [*'{}[]()"\\$%~=,.:?*-!#\n\r\0é\ud800', "${", "%{", "<<X\n", "...", "=>", "for ", "/*", "null", "dynamic "]
ATOMS = [
    *["0", "1", "2", "-1", "0.5", "64", "1e30", "1e308", "1e-300", "true", "null", "[]", "{}", "x", "local", "var"],
    *["string", "list(any)", '["a", "b"]', "[1, null]", "{ a = 1 }", "range(3)", "setunion([1])"],
    *map(json.dumps, ["", "a", "é\n", "1", "%s", "%5.2f%v", "%[2]x", "%g", "(a)|", "$1", "1h", "a,b\n1,2", "dns"]),
    *map(json.dumps, ["10.0.0.0/8", "::/0", "0001-01-01T00:00:00+05:00", "[1]", '"\\ud800"', "? [a]\n: &b [*b]"]),
]
FORMS = ["[@, @]", "{ (@) = @ }", "(@ ? @ : @)", "@[@]", "(@).a", "@[*]", "-@", "!@", '"${@}${@}"', "convert(@, @)"]
FORMS += ["[for x in @ : @ if @]", "{ for k, x in @ : @ => @... }", "try(@, @)", "max(@...)"]
FORMS += [f"(@ {operator} @)" for operator in ("+", "-", "*", "/", "%", "<", "==", "&&")]
CALLS = [
    f"{name}({', '.join('@' * (len(function.parameters) + extra))})"
    for name, function in job_functions(None).items()
    for extra in range(3 if function.rest else 1)
]


def expression(chance, depth):
    if depth == 0 or chance.random() < 0.3:
        return chance.choice(ATOMS)
    return re.sub("@", lambda _: expression(chance, depth - 1), chance.choice(chance.choice([FORMS, CALLS])))


def damaged(chance, text):
    for _ in range(chance.randint(1, 3)):
        at, other = chance.randrange(len(text) + 1), chance.randrange(len(text) + 1)
        if chance.random() < 0.5:
            patch = chance.choice(["", chance.choice(PIECES), text[other : other + 30]])
            text = text[:at] + patch + text[at + chance.choice([0, 1, 20]) :]
        else:
            text = text[:at] + re.sub("= .*", lambda _: f"= {expression(chance, 1)}", text[at:], count=1)
    return text


def is_read(read, text):
    try:
        json.dumps(read(text), allow_nan=False, ensure_ascii=False).encode()
    except Invalid as error:
        assert str(error).encode(), text
        return False
    return True


def test_damaged_files_are_read_or_cleanly_refused():
    chance, outcomes = random.Random(1), set()
    as_json = json.dumps(read_job_file(SAMPLES[0]), indent=1)
    for _ in range(ROUNDS):
        text = damaged(chance, chance.choice([*SAMPLES, as_json]))
        outcomes.add(is_read(read_quota_file if "limit {" in text else read_job_file, text))
        [line] = locate_all(text, ["Task group mail validation failed: Constraint 1 validation failed: Missing value"])
        assert line is None or 1 <= line <= text.count("\n") + 1
    assert outcomes == {True, False}


def test_random_expressions_are_read_or_cleanly_refused():
    chance = random.Random(2)
    texts = (
        f'job "j" {{\ntask "t" {{\nconfig {{\nx = {expression(chance, chance.randint(1, 3))}\n}}\n}}\n}}'
        for _ in range(ROUNDS * 10)
    )
    assert {is_read(read_job_file, text) for text in texts} == {True, False}
