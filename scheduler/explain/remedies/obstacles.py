"""One failed check on one node, and the two kinds of fix for it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from cluster.spec.job import Job
from cluster.spec.node import Node
from scheduler.engine.findings import Need, Seen
from scheduler.engine.placer import Failure
from scheduler.explain.account import Evidence
from scheduler.explain.remedies.drafts import Step, Weight


@dataclass(frozen=True)
class Obstacle:
    failure: Failure
    evidence: Evidence
    at: int

    @property
    def need(self) -> Need:
        return self.evidence.need

    @property
    def seen(self) -> Seen:
        return self.evidence.seen_at(self.at)

    @property
    def node(self) -> Node:
        return self.failure.survey.snapshot.fleet.nodes[self.at]

    @property
    def group(self) -> str:
        return self.failure.survey.ask.group

    @property
    def meant(self) -> str:
        """The name that the job likely meant, if any."""
        return self.evidence.correction.right if self.evidence.correction else ""


class JobFix(NamedTuple):
    text: str
    weight: Weight
    apply: Callable[[Job], Job]
    topic: str = ""

    @property
    def step(self) -> Step:
        return Step(self.text, self.weight, self.topic)


class NodeFix(NamedTuple):
    text: Callable[[str], str]  # given the nodes' names
    weight: Weight
    apply: Callable[[Node], Node]
    result: str = ""  # what the node then has, to follow "with"
