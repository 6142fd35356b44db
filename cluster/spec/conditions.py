"""Constraints as people type them in one line."""

import re

from cluster.spec.errors import Invalid
from cluster.spec.job import Constraint
from cluster.spec.targets import is_variable

_CONDITION = re.compile(r"(?P<left>[^\s=!<>]+)\s*(?P<operand>[=!<>]+|(?<=\s)\w+)\s*(?P<right>.*)", re.DOTALL)


def conditions_in(line: str) -> list[Constraint]:
    """`meta.rack = r1 and node.class != db`, with or without the `${}` and quotes of a job file."""
    constraints = []
    for text in filter(None, map(str.strip, line.split(" and "))):
        parts = _CONDITION.fullmatch(text)
        if parts is None:
            raise Invalid(f'"{text:.200}" is no condition. Write one such as meta.rack = r1')
        left = parts["left"] if is_variable(parts["left"]) else f"${{{parts['left']}}}"
        constraints.append(Constraint(left, parts["right"].strip('"'), parts["operand"]))
    return constraints
