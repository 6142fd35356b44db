import msgspec
import pytest

from cluster.spec.errors import Invalid
from scheduler.studies.shapes import Question, admit_question
from tests.support.builders import constraint, group, job, node

OFFER = {"Node": node("small"), "Price": 1}


@pytest.mark.parametrize(
    "raw",
    [
        {"Kind": "survival", "By": "${meta.rack}"},
        {"Kind": "purchase", "Offers": [OFFER], "Change": {"Job": job("web", group())}, "Survive": "node"},
        {"Kind": "consolidation", "Prices": {"large": 3}},
        {"Kind": "waves", "Select": [constraint("${meta.rack}", "=", "r1")]},
        {"Kind": "rebalance", "JobID": "web"},
    ],
)
def test_a_question_is_the_same_after_it_was_stored(raw):
    question = admit_question(raw)
    assert question.kind == raw["Kind"]
    assert msgspec.json.decode(msgspec.json.encode(question), type=Question) == question


@pytest.mark.parametrize(
    ("written", "meant"),
    [(" meta.rack ", "${meta.rack}"), ("Datacenter", "${node.datacenter}"), (None, "${node.unique.id}")],
)
def test_a_property_may_be_written_short(written, meant):
    assert admit_question({"kind": "Survival", "by": written}).by == meant


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        ([], "must be a JSON object"),
        ({}, "Kind must be one of survival, purchase"),
        ({"Kind": 3}, "not 3"),
        ({"Kind": "survival", "Bye": "node"}, "no key 'Bye': it takes By"),
        ({"Kind": "survival", "By": "rack"}, "By must be a node property, not 'rack'"),
        ({"Kind": "survival", "By": 3}, "By must be a string"),
        ({"Kind": "waves", "Select": [constraint("", "distinct_hosts", "true")]}, "Select: Constraint 1"),
        ({"Kind": "rebalance", "JobID": "x" * 300}, "at most 256"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(raw, cause):
    with pytest.raises(Invalid, match=cause):
        admit_question(raw)
