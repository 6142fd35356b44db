"""The registry and the engine know the same checks."""

import ast
import inspect
from pathlib import Path

import pytest

from scheduler.engine import checks
from scheduler.engine.checks import CHECKS
from scheduler.explain.checks import LOWERABLE, REGISTRY
from scheduler.explain.checks.base import Amount, Check
from tests.support.documents import plan
from tests.support.failures import FAILURES

SURVEYS = [failure.survey for case in FAILURES.values() for failure in plan(*case).failures.values()]


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_what_a_check_yields_has_an_entry_of_its_kind(check):
    needs = [finding.need for survey in SURVEYS for finding in check(survey.snapshot, survey.ask)]
    assert needs, "add a job that fails this check to tests/support/failures.py"
    assert [REGISTRY[need.check].kind for need in needs] == [need.kind for need in needs]


def test_every_name_in_the_engines_source_has_an_entry():
    """This also finds a name that a function yields only for a job which no test has."""
    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in Path(checks.__file__).parent.glob("*.py")]
    calls = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]
    names = [call.args[0] for call in calls if ast.unparse(call.func) == "Need"]
    written = {name.value for name in names if isinstance(name, ast.Constant)}
    assert written | {"down", "draining", "ineligible"} == set(REGISTRY)


def test_some_named_failure_fails_each_entry():
    failed = {finding.need.check for survey in SURVEYS for finding in survey.findings if not finding.passed.all()}
    assert failed == set(REGISTRY) - {"sticky_volume"}  # which takes an earlier allocation: see test_volumes.py


@pytest.mark.parametrize("name", REGISTRY)
def test_an_entry_is_complete(name):
    entry = REGISTRY[name]
    fixes = ("job_fix", "node_fix", "fix_of_node")
    has_fix = any(getattr(entry, fix) is not getattr(Check, fix) for fix in fixes) or name in LOWERABLE
    assert [name for name, member in inspect.getmembers(entry) if getattr(member, "__isabstractmethod__", False)] == []
    assert entry.fixable == has_fix
    assert (entry.row is not None) == issubclass(entry, Amount)
    assert (entry.held.__func__ is not Check.held.__func__) == (entry.kind == "exhausted")
