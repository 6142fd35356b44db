"""Nodes that are not looked at: they take no work, or lie outside the job's datacenters and pool."""

from typing import ClassVar

from msgspec.structs import replace

from cluster.spec.metrics import Kind
from cluster.spec.node import Node
from cluster.spec.scopes import ALL_POOLS, in_datacenters
from scheduler.engine.ask import Ask
from scheduler.engine.findings import Finding, Need, Seen
from scheduler.engine.fleet import Fleet, Positions
from scheduler.engine.survey import Survey
from scheduler.explain.checks.base import Check, Requirement
from scheduler.explain.checks.fixes import JobFix, NodeFix, Weight
from scheduler.explain.spelling import Correction, correct_name
from scheduler.explain.wording import listed


def eligible(node: Node) -> Node:
    return replace(node, drain=False, drain_strategy=None, scheduling_eligibility="eligible")


class State(Check):
    """The node takes no work at all for now."""

    kind: ClassVar[Kind] = "unavailable"
    implicit = True
    remoteness = 1

    def shortfall(self, at: int) -> str:
        return f"is {self.seen_at(at).value}"


class Down(State):
    asked = "a node that is up"

    def node_fix(self, at: int, missing: int) -> NodeFix:
        return NodeFix(lambda nodes: f"bring {nodes} back up", Weight.WIDEN, lambda node: replace(node, status="ready"))


class Draining(State):
    asked = "a node that is not draining"

    def node_fix(self, at: int, missing: int) -> NodeFix:
        return NodeFix(lambda nodes: f"cancel the drain of {nodes}", Weight.WIDEN, eligible)


class Ineligible(State):
    asked = "an eligible node"

    def node_fix(self, at: int, missing: int) -> NodeFix:
        return NodeFix(lambda nodes: f"make {nodes} eligible", Weight.RESTORE, eligible)


class Scope(Requirement):
    kind: ClassVar[Kind] = "unavailable"
    link = "in"

    def nobody_passes(self, seen: list[Seen], nearest_first: Positions) -> str:
        names = (place.value for place in seen if place.value is not None)
        return f"no node is in {self.asked} (nodes are in {listed(names, 5)})"


class Datacenter(Scope):
    scope = "datacenter"

    @classmethod
    def correct(cls, fleet: Fleet, ask: Ask, finding: Finding) -> Correction | None:
        """One of the job's datacenters may be misspelt although nodes pass by another."""
        known = [name or "" for name in fleet.target("${node.datacenter}").counts()]
        unknown = (wanted for wanted in ask.datacenters if not any(in_datacenters([wanted], name) for name in known))
        return next(filter(None, (correct_name(wanted, known) for wanted in unknown)), None)

    @property
    def _wanted(self) -> str:
        return listed(str(self.need.needed).split(", "), 5, "or")

    @property
    def asked(self) -> str:
        return f"datacenter {self._wanted}"

    def shortfall(self, at: int) -> str:
        return f"is in datacenter {self.seen_at(at).value}, not {self._wanted}"

    def job_fix(self, survey: Survey, at: int) -> JobFix:
        name, slip = self.nodes[at].datacenter, self.correction
        if slip and slip.right == name:
            corrected = [name if wanted == slip.wrong else wanted for wanted in survey.ask.datacenters]
            text = f"correct datacenter {slip.wrong} to {name}"
            return JobFix(text, Weight.TYPO, lambda job: replace(job, datacenters=corrected))
        text = f"add datacenter {name} to the job"
        return JobFix(text, Weight.WIDEN, lambda job: replace(job, datacenters=[*job.datacenters, name]))


class Pool(Scope):
    scope = "pool"

    @classmethod
    def misspelling(cls, fleet: Fleet, need: Need) -> Correction | None:
        return correct_name(str(need.needed), fleet.target("${node.pool}").counts())

    @property
    def asked(self) -> str:
        return f"node pool {self.need.needed}"

    def shortfall(self, at: int) -> str:
        return f"is in node pool {self.seen_at(at).value}, not {self.need.needed}"

    def job_fix(self, survey: Survey, at: int) -> JobFix:
        pool = self.nodes[at].node_pool
        if pool == self.meant:
            text, weight, risk = f"correct node pool {survey.ask.pool} to {pool}", Weight.TYPO, ""
        else:
            pool = ALL_POOLS if survey.snapshot.usage.of_job[self.job_key] else pool  # what has a node keeps it
            text, weight = f"switch the job to node pool {pool}", Weight.SETTING
            risk = f"It would run beside the jobs that pools keep apart from those of {survey.ask.pool}."
        return JobFix(text, weight, lambda job: replace(job, node_pool=pool), "pool", risk)
