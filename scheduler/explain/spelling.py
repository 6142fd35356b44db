"""Spelling help, from the names that the fleet really has."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from cluster.spec.job import Constraint
from cluster.spec.node import Node
from cluster.spec.operators import holds
from cluster.spec.scopes import in_datacenters
from scheduler.engine.ask import Ask
from scheduler.engine.checks.properties import EQUALITIES
from scheduler.engine.findings import Finding
from scheduler.engine.fleet import NODE_TARGETS, Fleet, is_variable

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


_NAMES: dict[str, Callable[[Node], Iterable[str]]] = {
    "driver": lambda node: [*node.drivers, *(key[7:] for key in node.attributes if key.startswith("driver."))],
    "volume": lambda node: node.host_volumes,
    "device": lambda node: (
        name for one in node.node_resources.devices for name in (one.type, f"{one.vendor}/{one.type}", one.full_name)
    ),
    "host_network": lambda node: (one.alias for net in node.node_resources.node_networks for one in net.addresses),
}


def correction(fleet: Fleet, ask: Ask, finding: Finding) -> Correction | None:
    """For a check that names something which no node has."""
    need = finding.need
    if need.check == "datacenter":
        known = [name or "" for name in fleet.target("${node.datacenter}").counts()]
        unknown = (one for one in ask.datacenters if not any(in_datacenters([one], name) for name in known))
        return next(filter(None, (_name(one, known) for one in unknown)), None)
    if finding.passed.any():
        return None
    if need.check == "pool":
        return _name(ask.pool, fleet.target("${node.pool}").counts())
    if need.check in _NAMES:
        read = _NAMES[need.check]
        names = fleet.once(("names", need.check), lambda: {name for node in fleet.nodes for name in read(node)})
        word = str(need.needed) if need.check == "host_network" else need.subject
        return None if word in names else _name(word, names)
    return _constraint(fleet, need.constraint) if need.constraint and need.check != "distinct_hosts" else None


def _name(word: str, names: Iterable[str | None]) -> Correction | None:
    right = nearest(word, names)
    return Correction("name", word, right) if right else None


def _constraint(fleet: Fleet, constraint: Constraint) -> Correction | None:
    left, operand, right = constraint.l_target, constraint.operand, constraint.r_target
    values = fleet.target(left).counts()
    if set(values) == {None} or (not is_variable(left) and left.startswith(("attr.", "meta.", "node."))):
        targets, key = fleet.once("targets", lambda: _targets(fleet)), left.removesuffix("}").partition(".")[2]
        in_another_scope = (one for scope in ("attr", "meta", "node") if (one := f"${{{scope}.{key}}}") in targets)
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
