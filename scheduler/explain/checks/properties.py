"""Nodes that lack the attributes, drivers or host volumes that the job names."""

import numpy as np
from msgspec.structs import replace

from cluster.spec.job import Constraint, Task
from cluster.spec.node import Driver, HostVolume, Node
from cluster.spec.operators import holds
from cluster.spec.targets import is_variable
from scheduler.engine.checks.properties import matching
from scheduler.engine.findings import Finding, Need, Seen
from scheduler.engine.fleet import Fleet, Mask, Numbers, Positions
from scheduler.engine.survey import Survey
from scheduler.explain.checks import edits
from scheduler.explain.checks.base import Check, Equipment, Requirement
from scheduler.explain.checks.fixes import JobFix, NodeFix, Weight
from scheduler.explain.spelling import (
    Correction,
    attribute_names,
    correct_absent,
    correct_among_nodes,
    correct_constraint,
    correct_name,
    names_among,
)
from scheduler.explain.wording import listed, pitfall, quoted

_VALUES_ASKED = 20  # for a pitfall


def _corrected(check: Check) -> Constraint | None:
    old, slip = check.need.constraint, check.correction
    if old is None or slip is None or check.implied_by:
        return None
    part = {"attribute": "l_target", "value": "r_target", "operator": "operand"}[slip.part]
    return replace(old, **{part: slip.right})


def meeting_correction(check: Check, fleet: Fleet) -> Mask:
    """The nodes that would meet the constraint with its spelling corrected."""
    new = _corrected(check)
    if new is None:
        return np.zeros(len(fleet), np.bool_)
    if new.operand == "distinct_property":
        return fleet.target(new.l_target).where(lambda value: value is not None)
    return matching(fleet, new).passed


def mend_constraint(check: Check, survey: Survey, at: int) -> JobFix | None:
    """Corrects its spelling, if the node would then meet it. Otherwise drops it."""
    old, slip, group = check.need.constraint, check.correction, survey.ask.group
    if old and slip and meeting_correction(check, survey.snapshot.fleet)[at]:
        where = "" if slip.part == "attribute" else f" in the constraint on {old.l_target}"
        text = f"correct {slip.wrong} to {slip.right}{where}"
        return JobFix(text, Weight.TYPO, lambda job: edits.swap_constraint(job, group, old, _corrected(check)))
    return check.drop_constraint(group)


class Attribute(Requirement):
    """A constraint on a node's attributes or meta."""

    link = "meets"

    @classmethod
    def misspelling(cls, fleet: Fleet, need: Need) -> Correction | None:
        return correct_constraint(fleet, need.constraint) if need.constraint else None

    @property
    def asked(self) -> str:
        return self.need.reason.strip()

    def shortfall(self, at: int) -> str:
        need, seen = self.need, self.seen_at(at)
        text = f"{need.subject} is {quoted(seen.value)}, needs {need.needed}"
        if need.constraint and is_variable(need.constraint.r_target):
            text += f" (which is {quoted(seen.detail)})"
        if catch := pitfall(need, seen):
            text += f": {catch}"
        return text + (self.implied_by and f"; implied by {self.implied_by}")

    def nobody_passes(self, seen: list[Seen], nearest_first: Positions) -> str:
        values = [quoted(found.value) for found in seen if found.value is not None]
        if not values:
            return f"no node has {self.need.subject}, which a constraint asks for"
        catch = next(filter(None, (pitfall(self.need, found) for found in seen[:_VALUES_ASKED])), "")
        return f"no node meets {self.asked} (nodes have {listed(values)}{catch and f'; {catch}'})"

    def ways(self, fleet: Fleet) -> Numbers:
        """Any wrong value has the same fix. No value has another, and so has one that a correction would accept."""
        unset = np.array([seen.value is None for seen in self.seen or ()], np.int64)[self.have]
        return 1 + unset + 2 * meeting_correction(self, fleet)

    def job_fix(self, survey: Survey, at: int) -> JobFix | None:
        return mend_constraint(self, survey, at)

    def node_fix(self, at: int, missing: int) -> NodeFix | None:
        """Meta is the operator's to set. An attribute is a fact, which changes only where software is missing."""
        rule, implied_by = self.need.constraint, self.implied_by
        if rule is None or is_variable(rule.r_target) or not (rule.l_target.startswith("${meta.") or implied_by):
            return None
        key = rule.l_target.removesuffix("}").partition(".")[2]
        guesses = (rule.r_target.lstrip("<>=~ ").partition(",")[0] if "ver" in rule.operand else rule.r_target, "true")
        value = next((guess for guess in guesses if guess and holds(rule.operand, guess, rule.r_target)), None)
        if value is None or rule.operand in ("!=", "not", "regexp", "<", ">"):
            return None
        if implied_by:
            return NodeFix(
                lambda nodes: f"install what {implied_by} needs on {nodes} ({key} {value})",
                Weight.INSTALL,
                lambda node: replace(node, attributes={**node.attributes, key: value}),
                f"{key} {value}",
            )
        was = self.seen_at(at).value
        return NodeFix(
            lambda nodes: f"set meta {key} = {value} on {nodes}",
            Weight.MOVE if was is None else Weight.INSTALL,
            lambda node: replace(node, meta={**node.meta, key: value}),
            f"meta {key} = {value}",
            "" if was is None else f"It overwrites meta {key}, by which other jobs may be kept on or off those nodes.",
        )


class TaskDriver(Equipment):
    @classmethod
    def misspelling(cls, fleet: Fleet, need: Need) -> Correction | None:
        as_attributes = {key.removeprefix("driver.") for key in attribute_names(fleet) if key.startswith("driver.")}
        return correct_absent(need.subject, as_attributes | names_among(fleet, need.check, lambda node: node.drivers))

    @property
    def asked(self) -> str:
        return f"the {self.need.subject} driver"

    def shortfall(self, at: int) -> str:
        seen = self.seen_at(at)
        return f"{self.asked} is {seen.value}" + (f": {seen.detail}" if seen.detail else "")

    def job_fix(self, survey: Survey, at: int) -> JobFix | None:
        wrong, right, group = self.need.subject, self.meant, survey.ask.group

        def corrected(task: Task) -> Task:
            return replace(task, driver=right) if task.driver == wrong else task

        text = f"correct driver {wrong} to {right}"
        return JobFix(text, Weight.TYPO, lambda job: edits.in_tasks(job, group, corrected)) if right else None

    def node_fix(self, at: int, missing: int) -> NodeFix:
        name, unhealthy = self.need.subject, self.seen_at(at).value == "unhealthy"
        verb, weight = ("repair", Weight.RESTORE) if unhealthy else ("install", Weight.INSTALL)
        return NodeFix(
            lambda nodes: f"{verb} the {name} driver on {nodes}",
            weight,
            lambda node: replace(node, drivers={**node.drivers, name: Driver(detected=True, healthy=True)}),
            f"a healthy {name} driver",
        )


class Volume(Equipment):
    @classmethod
    def misspelling(cls, fleet: Fleet, need: Need) -> Correction | None:
        return correct_among_nodes(need.subject, fleet, need.check, lambda node: node.host_volumes)

    @classmethod
    def meant_by(cls, finding: Finding, survey: Survey) -> Correction | None:
        """Never another namespace's dynamic volume, which the job could not have."""
        found, snapshot = super().meant_by(finding, survey), survey.snapshot
        if not (found and snapshot.storage.host_volumes):
            return found
        usable = (snapshot.storage.host_volumes_for(survey.ask.namespace, node) for node in snapshot.fleet.nodes)
        return correct_name(found.wrong, {name for volumes in usable for name in volumes})

    @property
    def asked(self) -> str:
        return f"{self.need.needed} host volume {self.need.subject}".removeprefix("read-only ")

    def shortfall(self, at: int) -> str:
        if self.seen_at(at).value == "absent":
            return f"has no host volume {self.need.subject}"
        return f"host volume {self.need.subject} is read-only, and the job asks to write"

    def ways(self, fleet: Fleet) -> Numbers:
        meant = fleet.column("volume names", lambda node: tuple(node.host_volumes)).where(lambda has: self.meant in has)
        return 2 * self.have + 1 + meant

    def job_fix(self, survey: Survey, at: int) -> JobFix | None:
        source, group = self.need.subject, survey.ask.group

        def fix(text: str, weight: Weight, **fields: object) -> JobFix:
            return JobFix(text, weight, lambda job: edits.in_volumes(job, group, source, **fields))

        if self.seen_at(at).value == "read-only":
            return fix(f"ask for host volume {source} read-only", Weight.WIDEN, read_only=True)
        if self.meant in self.nodes[at].host_volumes:
            return fix(f"correct host volume {source} to {self.meant}", Weight.TYPO, source=self.meant)
        return None

    def node_fix(self, at: int, missing: int) -> NodeFix:
        name = self.need.subject

        def writable(node: Node) -> Node:
            volume = replace(node.host_volumes.get(name) or HostVolume(name), read_only=False)
            return replace(node, host_volumes={**node.host_volumes, name: volume})

        result = f"a writable host volume {name}"
        if self.seen_at(at).value == "absent":
            return NodeFix(lambda nodes: f"add host volume {name} on {nodes}", Weight.INSTALL, writable, result)
        risk = f"Any job may then write to host volume {name}, which is kept read-only."
        return NodeFix(
            lambda nodes: f"make host volume {name} writable on {nodes}", Weight.SETTING, writable, result, risk
        )
