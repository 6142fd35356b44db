"""The `version` and `semver` operators. They share an order, and differ in syntax and in pre-releases."""

import operator
import re
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from cluster.spec.numerals import parse_integer

_WORDS = r"[0-9A-Za-z~-]++(?:\.[0-9A-Za-z~-]++)*+"
_NUMBERS = r"v?([0-9]++(?:\.[0-9]++)*+)"
_BUILD = rf"(?:\+{_WORDS})?"
_SYNTAX = {
    "version": re.compile(rf"{_NUMBERS}(?:-?({_WORDS}))?{_BUILD}"),
    "semver": re.compile(rf"{_NUMBERS}(?:-({_WORDS}))?{_BUILD}"),
}
_CLAUSE = re.compile(r"(~>|[<>!]=|[<>=]|)\s*(.*)", re.ASCII | re.DOTALL)
_RELATIONS = {
    "": operator.eq,
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Version(NamedTuple):
    numbers: tuple[int, ...]  # at least three
    written: int  # how many of them were spelled out
    prerelease: str


def is_version(text: str, operand: str) -> bool:
    """Whether `operand` can read a node's value as a version at all. `semver` is strict only about its right side."""
    return operand in _SYNTAX and _parse(text, "version") is not None


def is_prerelease(text: str) -> bool:
    version = _parse(text, "version")
    return version is not None and bool(version.prerelease)


def is_requirement(text: str, operand: str) -> bool:
    """Whether `text` is a valid right side, such as `>= 1.2, < 2`."""
    return _clauses(text, operand) is not None


def satisfies(text: str, requirement: str, operand: str) -> bool:
    version, clauses = _parse(text, "version"), _clauses(requirement, operand)
    if version is None or clauses is None:
        return False
    return all(_meets(version, relation, bound, operand) for relation, bound in clauses)


def _parse(text: str, operand: str) -> Version | None:
    match = _SYNTAX[operand].fullmatch(text)
    if not match:
        return None
    parts = match[1].split(".")
    numbers = [number for part in parts if (number := parse_integer(part)) is not None]
    if len(numbers) < len(parts):
        return None
    return Version((*numbers, *[0] * (3 - len(numbers))), len(numbers), match[2] or "")


@lru_cache(maxsize=1024)
def _clauses(requirement: str, operand: str) -> tuple[tuple[str, Version], ...] | None:
    clauses = []
    for clause in requirement.split(","):
        match = _CLAUSE.fullmatch(clause.strip(" \t\n\f\r"))
        bound = match and _parse(match[2], operand)
        if not match or not bound or (match[1] == "~>" and operand == "semver"):
            return None
        clauses.append((match[1], bound))
    return tuple(clauses)


def _meets(version: Version, relation: str, bound: Version, operand: str) -> bool:
    comparable = not version.prerelease or (bound.prerelease and version.numbers == bound.numbers)
    if operand == "version" and relation not in ("", "=", "!=") and not comparable:
        return False
    if relation != "~>":
        return bool(_RELATIONS[relation](_compare(version, bound), 0))
    if bool(bound.prerelease) != bool(version.prerelease) or len(bound.numbers) > len(version.numbers):
        return False
    fixed, last = bound.written - 1, len(bound.numbers) - 1
    same_series = version.numbers[:fixed] == bound.numbers[:fixed]
    return same_series and _compare(version, bound) >= 0 and version.numbers[last] >= bound.numbers[last]


def _compare(left: Version, right: Version) -> int:
    for ours, theirs in zip_longest(left.numbers, right.numbers, fillvalue=0):
        if ours != theirs:
            return -1 if ours < theirs else 1
    if len(left.numbers) != len(right.numbers) or left.prerelease == right.prerelease:
        return 0
    if not left.prerelease or not right.prerelease:
        return -1 if left.prerelease else 1
    for our_word, their_word in zip_longest(left.prerelease.split("."), right.prerelease.split("."), fillvalue=""):
        if our_word != their_word:
            return _compare_words(our_word, their_word)
    return 0


def _compare_words(left: str, right: str) -> int:
    """Numbers sort before words, and an absent part before a number but after a word."""
    left_number, right_number = parse_integer(left), parse_integer(right)
    if not left:
        return 1 if right_number is None else -1
    if not right:
        return -1 if left_number is None else 1
    if left_number is not None and right_number is not None:
        return 1 if left_number > right_number else -1
    if left_number is None and right_number is None:
        return 1 if left > right else -1
    return 1 if left_number is None else -1
