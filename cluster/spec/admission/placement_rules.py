"""Validation of constraints, affinities and spreads."""

from collections.abc import Iterator

from cluster.spec.admission.wording import repeats, within
from cluster.spec.job import Affinity, Constraint, Spread
from cluster.spec.numerals import parse_integer
from cluster.spec.operators import (
    AFFINITY_OPERATORS,
    CONSTRAINT_OPERATORS,
    DISTINCT,
    SET_OPERATORS,
    regexp_error,
)
from cluster.spec.versions import is_requirement

_NODE_FIELDS = ("${node.unique.id}", "${node.unique.name}", "${node.datacenter}", "${node.class}", "${node.pool}")
_OPEN_PREFIXES = ("${attr.", "${meta.", "${device.")


def constraint_problems(constraints: list[Constraint], *, level: str = "") -> Iterator[str]:
    """`level` names a place below the group, where the `distinct_` operators mean nothing."""
    for position, constraint in enumerate(constraints, 1):
        if level and constraint.operand in DISTINCT:
            yield f"Constraint {position} has disallowed Operand at {level} level: {constraint.operand}"
        yield from within(f"Constraint {position}", _constraint_problems(constraint))


def affinity_problems(affinities: list[Affinity], job_type: str = "") -> Iterator[str]:
    if affinities and job_type == "system":
        yield "System jobs may not have an affinity block"
    for position, affinity in enumerate(affinities, 1):
        yield from within(f"Affinity {position}", _affinity_problems(affinity))


def spread_problems(spreads: list[Spread], job_type: str) -> Iterator[str]:
    if spreads and job_type == "system":
        yield "System jobs may not have a spread block"
    for position, spread in enumerate(spreads, 1):
        yield from within(f"Spread {position}", _spread_problems(spread))


def _constraint_problems(constraint: Constraint) -> Iterator[str]:
    operand, right = constraint.operand, constraint.r_target
    if operand == "distinct_hosts":
        return
    if operand not in CONSTRAINT_OPERATORS:
        yield f'Unknown constraint type "{operand}". The operators are: {", ".join(CONSTRAINT_OPERATORS)}'
    elif operand == "distinct_property":
        if right and (not right.isdigit() or (parse_integer(right) or 0) < 1):
            yield f'Distinct Property must have an allowed count of 1 or greater: "{right}"'
    elif operand in ("is_set", "is_not_set"):
        if right:
            yield f'Operator "{operand}" does not support an RTarget'
    else:
        yield from _right_side_problems(operand, right)
    yield from _attribute_problems(constraint.l_target)


def _attribute_problems(target: str) -> Iterator[str]:
    if not target:
        yield "no attribute provided but is required by operator"
    elif target.startswith("${") and not target.endswith("}"):
        yield f'attribute "{target}" is missing a closing brace'
    elif target.startswith("${") and target not in _NODE_FIELDS and not target.startswith(_OPEN_PREFIXES):
        yield f'unsupported attribute "{target}". Use ${{attr.NAME}}, ${{meta.NAME}}, {", ".join(_NODE_FIELDS)}'


def _right_side_problems(operand: str, right: str) -> Iterator[str]:
    if operand == "regexp":
        if error := regexp_error(right):
            yield f"Regular expression failed to compile: {error}"
    elif operand in ("version", "semver"):
        if not is_requirement(right, operand):
            yield f'{operand.capitalize()} constraint is invalid: malformed constraint: "{right}"'
    elif not right:
        subject = "Set contains constraint" if operand in SET_OPERATORS else f'Operator "{operand}"'
        yield f"{subject} requires an RTarget"


def _affinity_problems(affinity: Affinity) -> Iterator[str]:
    if affinity.operand in AFFINITY_OPERATORS:
        yield from _right_side_problems(affinity.operand, affinity.r_target)
    else:
        yield f'Unknown affinity operator "{affinity.operand}". The operators are: {", ".join(AFFINITY_OPERATORS)}'
    if not affinity.l_target:
        yield "No LTarget provided but is required"
    if affinity.weight == 0:
        yield "Affinity weight cannot be zero"
    if abs(affinity.weight) > 100:
        yield "Affinity weight must be within the range [-100,100]"


def _spread_problems(spread: Spread) -> Iterator[str]:
    if not spread.attribute:
        yield "Missing spread attribute"
    if not 0 < spread.weight <= 100:
        yield "Spread block must have a positive weight from 0 to 100"
    for _, value, _ in repeats(target.value for target in spread.spread_target):
        yield f'Spread target value "{value}" already defined'
    for target in spread.spread_target:
        if not 0 <= target.percent <= 100:
            yield f'Spread target percentage for value "{target.value}" must be between 0 and 100'
    if (total := sum(target.percent for target in spread.spread_target)) > 100:
        yield f"Sum of spread target percentages must not be greater than 100%; got {total}%"
