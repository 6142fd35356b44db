import pytest
from msgspec.structs import replace

from cluster.spec.base import Document
from cluster.spec.errors import Invalid
from cluster.spec.job import Job, UpdateStrategy
from cluster.spec.limits import MAX_NESTING
from cluster.spec.node import Node
from cluster.spec.reading import InvalidJson, load_json, read, read_over


class Tree(Document, frozen=True):
    weight: float
    branches: "list[Tree]" = []


def test_a_byte_order_mark_and_crlf_change_nothing():
    assert load_json(b'\xef\xbb\xbf{\r\n"a": "\xc3\xa9"\r\n}') == {"a": "é"}


@pytest.mark.parametrize(
    ("data", "line", "column"),
    [(b"", 1, 1), (b'{\n  "a": 1,\n  b\n}', 3, 3), (b"{} {}", 1, 4), (b'\xef\xbb\xbf{\n"\xc3\xa9\xff": 1}', 2, 3)],
)
def test_a_syntax_error_says_where(data, line, column):
    with pytest.raises(InvalidJson, match=f"line {line}, column {column}") as caught:
        load_json(data)
    assert (caught.value.line, caught.value.column) == (line, column)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        pytest.param(rb'["a\u0000"]', "null character", id="null in a value"),
        pytest.param(rb'{"\u0000": 1}', "null character", id="null in a key"),
        pytest.param(rb'["\ud83d", "\ude00"]', "surrogate", id="halves of a pair"),
        pytest.param(b"[18446744073709551616]", "64 bits", id="2^64"),
        pytest.param(b"9" * 5000, "64 bits", id="5000 digits"),
        pytest.param(b"[NaN]", "not a number", id="NaN"),
        pytest.param(b"1e999", "infinite", id="overflow"),
        pytest.param(b"[" * (MAX_NESTING + 1) + b"1" + b"]" * (MAX_NESTING + 1), "nested", id="one level too deep"),
        pytest.param(b"[" * 100_000, "nested", id="far too deep"),
    ],
)
def test_what_cannot_be_stored_is_refused(data, reason):
    with pytest.raises(Invalid, match=reason):
        load_json(data)


def test_values_at_the_limits_are_read():
    assert load_json(rb'["\ud83d\ude00", "\\u0000", 18446744073709551615]') == ["😀", r"\u0000", 2**64 - 1]
    assert load_json(b"[" * MAX_NESTING + b"1" + b"]" * MAX_NESTING)


def test_field_names_ignore_case_but_users_keys_keep_theirs():
    task = {"NAME": "t", "env": {"Path": "a", "PATH": "b"}, "config": {"Image": None}}
    job = read({"id": "web", "META": {"Id": "x"}, "taskgroups": [{"tasks": [task]}], "Unknown": 1}, Job)
    task = job.task_groups[0].tasks[0]
    assert (job.id, job.meta, task.name) == ("web", {"Id": "x"}, "t")
    assert (task.env, task.config) == ({"Path": "a", "PATH": "b"}, {"Image": None})


def test_null_means_the_default():
    job = read({"Priority": None, "Constraints": [None], "Meta": {"a": None}, "Update": None}, Job)
    assert job == Job(meta={"a": ""})


def test_lists_tuples_and_nested_kinds_are_read():
    (node,) = read([{"noderesources": {"cpu": {"ReservableCpuCores": [0, 1]}}}], list[Node])
    assert node.node_resources.cpu.reservable_cpu_cores == (0, 1)
    assert read({"Weight": 1, "Branches": [{"weight": 0.5}]}, Tree) == Tree(1.0, [Tree(0.5)])


@pytest.mark.parametrize(
    ("raw", "kind", "message"),
    [
        ([], Job, "The document must be an object, not a list"),
        ({"taskGroups": [None, {"count": "2"}]}, Job, "TaskGroups[1].Count must be an integer, not a string"),
        ({"Priority": 5.0}, Job, "Priority must be an integer, not 5.0"),
        ({"Priority": True}, Job, "Priority must be an integer, not true"),
        ({"Priority": 2**63}, Job, "Priority does not fit in 64 bits"),
        ({"Meta": {"a": 1}}, Job, 'Meta["a"] must be a string, not an integer'),
        ({"Datacenters": "dc1"}, Job, "Datacenters must be a list, not a string"),
        ({"Weight": 1, "Branches": [{}]}, Tree, "Branches[0].Weight is required"),
    ],
)
def test_a_wrong_type_names_its_field(raw, kind, message):
    with pytest.raises(Invalid) as caught:
        read(raw, kind)
    assert str(caught.value) == message


def test_reading_over_a_document_tells_zero_from_unset():
    base = UpdateStrategy(max_parallel=3, canary=2)
    assert read_over(base, {"canary": 0, "MaxParallel": None}) == replace(base, canary=0)
