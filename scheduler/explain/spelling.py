"""Spelling help, from the names that the fleet really has."""

from collections.abc import Callable, Collection, Iterable
from typing import Literal, NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from cluster.spec.job import Constraint
from cluster.spec.node import Node
from cluster.spec.operators import holds
from cluster.spec.targets import NODE_TARGETS, is_variable
from scheduler.engine.checks.properties import EQUALITIES
from scheduler.engine.fleet import Fleet

_MOST_SLIPS = 3


class Correction(NamedTuple):
    part: Literal["name", "attribute", "value", "operator"]
    wrong: str
    right: str


def nearest(word: str, names: Iterable[str | None], significant: str = "") -> str | None:
    """The name that `word` is likely a slip for. The longer its significant part, the more letters may differ."""
    others = sorted(name for name in names if name and name != word)
    slips = min(len(significant or word) * 2 // 5, _MOST_SLIPS)
    found = process.extractOne(word, others, scorer=OSA.distance, processor=str.casefold, score_cutoff=slips)
    return found[0] if found else None


def correct_name(word: str, names: Iterable[str | None]) -> Correction | None:
    right = nearest(word, names)
    return Correction("name", word, right) if right else None


def names_among(fleet: Fleet, key: str, read: Callable[[Node], Iterable[str]]) -> set[str]:
    """`key` must determine `read`. As a column, so that a change to one node has only that one read again."""
    column = fleet.column(("names", key), lambda node: tuple(read(node)))
    return fleet.once(("names", key), lambda: set().union(*column.counts()))


def attribute_names(fleet: Fleet) -> set[str]:
    return names_among(fleet, "attributes", lambda node: node.attributes)


def correct_absent(word: str, names: Collection[str]) -> Correction | None:
    return None if word in names else correct_name(word, names)


def correct_among_nodes(word: str, fleet: Fleet, key: str, read: Callable[[Node], Iterable[str]]) -> Correction | None:
    """For a name that no node has."""
    return correct_absent(word, names_among(fleet, key, read))


def correct_constraint(fleet: Fleet, constraint: Constraint) -> Correction | None:
    left, operand, right = constraint.l_target, constraint.operand, constraint.r_target
    values = fleet.target(left).counts()
    if set(values) == {None} or (not is_variable(left) and left.startswith(("attr.", "meta.", "node."))):
        targets, key = fleet.once("targets", lambda: _targets(fleet)), left.removesuffix("}").partition(".")[2]
        in_another_scope = (name for scope in ("attr", "meta", "node") if (name := f"${{{scope}.{key}}}") in targets)
        meant = next(in_another_scope, None) or nearest(left, targets, key)
        return Correction("attribute", left, meant) if meant else None
    if operand in EQUALITIES and not is_variable(right):
        meant = nearest(right, values)
        return Correction("value", right, meant) if meant else None
    if operand == "version" and any(holds("semver", value, right) for value in values):
        return Correction("operator", operand, "semver")
    return None


def _targets(fleet: Fleet) -> set[str]:
    attributes, meta = attribute_names(fleet), names_among(fleet, "meta", lambda node: node.meta)
    return {f"${{attr.{key}}}" for key in attributes} | {f"${{meta.{key}}}" for key in meta} | NODE_TARGETS.keys()
