"""What each constraint operator means, once both of its sides are resolved."""

import operator
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import re2

from cluster.spec.limits import MAX_PATTERN_BYTES
from cluster.spec.numerals import parse_float, parse_integer
from cluster.spec.versions import satisfies

ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
EQUAL = ("=", "==", "is")
UNEQUAL = ("!=", "not")
SET_OPERATORS = ("set_contains", "set_contains_all", "set_contains_any")
DISTINCT = ("distinct_hosts", "distinct_property")
AFFINITY_OPERATORS = (*EQUAL, *UNEQUAL, *ORDERINGS, "regexp", "version", "semver", *SET_OPERATORS)
CONSTRAINT_OPERATORS = (*AFFINITY_OPERATORS, "is_set", "is_not_set", *DISTINCT)

_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))

_RE2_OPTIONS = re2.Options()
_RE2_OPTIONS.log_errors = False
_RE2_OPTIONS.max_mem = MAX_PATTERN_BYTES


def holds(operand: str, left: str | None, right: str | None) -> bool:
    """None is a missing value. The `distinct_` operators hold here: they depend on allocations, not on a node."""
    if operand in DISTINCT:
        return True
    if operand in ("is_set", "is_not_set"):
        return (left is not None) == (operand == "is_set")
    if operand in UNEQUAL:
        return (left or "") != (right or "")
    test = _TESTS.get(operand)
    return test is not None and left is not None and right is not None and test(left, right)


def compares_as_text(left: str, right: str) -> bool:
    """Whether `<` and its kin order these by their characters, as `8GB` > `10GB`."""
    return parse_float(left) is None or parse_float(right) is None


def regexp_error(pattern: str) -> str | None:
    compiled = _compile(pattern)
    return compiled if isinstance(compiled, str) else None


@lru_cache(maxsize=256)
def _compile(pattern: str) -> Any:
    """The compiled pattern, or why there is none."""
    try:
        return re2.compile(pattern, _RE2_OPTIONS)
    except re2.error as error:
        return bytes(error.args[0]).decode(errors="replace")


def _matches(text: str, pattern: str) -> bool:
    compiled = _compile(pattern)
    return not isinstance(compiled, str) and compiled.search(text) is not None


def _in_order(relation: Callable[[Any, Any], bool], left: str, right: str) -> bool:
    for parse in (parse_integer, parse_float):
        if (left_number := parse(left)) is not None and (right_number := parse(right)) is not None:
            return relation(left_number, right_number)
    return relation(left, right)  # code points sort as their UTF-8 bytes do


@lru_cache(maxsize=8)  # one long list may be held against every node
def _members(text: str) -> frozenset[str]:
    return frozenset(member.strip(_SPACE) for member in text.split(","))


_TESTS: dict[str, Callable[[str, str], bool]] = {
    **dict.fromkeys(EQUAL, operator.eq),
    **{operand: partial(_in_order, relation) for operand, relation in ORDERINGS.items()},
    "regexp": _matches,
    "version": partial(satisfies, operand="version"),
    "semver": partial(satisfies, operand="semver"),
    "set_contains": lambda left, right: _members(left) >= _members(right),
    "set_contains_all": lambda left, right: _members(left) >= _members(right),
    "set_contains_any": lambda left, right: not _members(left).isdisjoint(_members(right)),
}
