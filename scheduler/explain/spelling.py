"""Spelling help, from the names that the fleet really has."""

from collections.abc import Callable, Iterable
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


def correct_among_nodes(word: str, fleet: Fleet, key: str, read: Callable[[Node], Iterable[str]]) -> Correction | None:
    """For a name that no node has. `key` must determine `read`."""
    names = fleet.once(("names", key), lambda: {name for node in fleet.nodes for name in read(node)})
    return None if word in names else correct_name(word, names)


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
    attributes: set[str] = set().union(*(node.attributes for node in fleet.nodes))
    meta: set[str] = set().union(*(node.meta for node in fleet.nodes))
    return {f"${{attr.{key}}}" for key in attributes} | {f"${{meta.{key}}}" for key in meta} | NODE_TARGETS.keys()
