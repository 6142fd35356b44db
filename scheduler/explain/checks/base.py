"""What every entry of the registry gives, and the families that entries belong to."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cluster.spec import amounts
from cluster.spec.allocation import Holding
from cluster.spec.base import JobKey
from cluster.spec.metrics import Kind
from cluster.spec.node import Node
from scheduler.engine.ask import Ask
from scheduler.engine.findings import Finding, Need, Seen
from scheduler.engine.fleet import Fleet, Mask, Numbers, Positions, Row
from scheduler.engine.survey import Survey
from scheduler.explain import wording
from scheduler.explain.answers import Holder, Verdict
from scheduler.explain.checks import edits
from scheduler.explain.checks.fixes import JobFix, NodeFix, Weight
from scheduler.explain.spelling import Correction

NEAREST_ASKED = 20  # nodes whose holders are looked at


@dataclass(frozen=True, eq=False, kw_only=True)
class Check(Finding):  # not an ABC, whose isinstance is slow for a pass; a test finds a method that is left abstract
    """A finding that can word itself and propose fixes. Each check has a subclass; `at` is a node's position."""

    kind: ClassVar[Kind]
    row: ClassVar[Row | None] = None  # of an amount: where the fleet keeps its capacity
    implicit: ClassVar[bool] = False  # the job did not ask for it, so it is listed only where some node fails it
    per_task: ClassVar[bool] = False  # it is checked task by task, and the last of those says it all
    step_per_value: ClassVar[bool] = False  # the funnel names the value of each of its steps
    names_all_holders: ClassVar[bool] = False  # a record keeps them for every node, not only for the nearest
    fixable: ClassVar[bool] = True

    job_key: JobKey
    nodes: Sequence[Node]  # a recorded one has only its ID and name
    capacity: Numbers | None  # of an amount: what each node has when empty
    implied_by: str
    correction: Correction | None
    holders: Callable[[int], list[Holder]]
    released: Mapping[int, int]  # by position: what counts as free because the job's own old allocations give it up
    unhealthy: Mapping[int, list[str]]  # by position: the devices that would do, each with what is wrong with it

    @classmethod
    def held(cls, holding: Holding, need: Need, survey: Survey) -> int:
        """How much of what is needed an allocation holds."""
        return 0

    @classmethod
    def capacity_of(cls, finding: Finding, survey: Survey) -> Numbers | None:
        return None if cls.row is None else survey.snapshot.fleet.capacity[cls.row]

    @classmethod
    def holders_of(cls, finding: Finding, survey: Survey, at: int) -> list[Holder]:
        """For a check that other jobs make a node fail, although Nomad does not call that exhausted."""
        return []

    @classmethod
    def find_unhealthy(cls, finding: Finding, survey: Survey) -> dict[int, list[str]]:
        return {}

    @classmethod
    def meant_by(cls, finding: Finding, survey: Survey) -> Correction | None:
        return cls.correct(survey.snapshot.fleet, survey.ask, finding)

    @classmethod
    def correct(cls, fleet: Fleet, ask: Ask, finding: Finding) -> Correction | None:
        return None if finding.passed.any() else cls.misspelling(fleet, finding.need)

    @classmethod
    def misspelling(cls, fleet: Fleet, need: Need) -> Correction | None:
        """What the job likely meant, given that no node passes."""
        return None

    @property
    @abstractmethod
    def asked(self) -> str:
        """What the check wants, to follow "needs"."""

    @abstractmethod
    def shortfall(self, at: int) -> str:
        """Why the node fails the check."""

    def job_fix(self, survey: Survey, at: int) -> JobFix | None:
        return None

    def node_fix(self, at: int, missing: int) -> NodeFix | None:
        return None

    def fix_of_node(self, survey: Survey, at: int, missing: int) -> NodeFix | None:
        """For a fix that depends on more than the node."""
        return self.node_fix(at, missing)

    def ways(self, fleet: Fleet) -> Numbers | int:
        """A number above 0 for each node, which differs between nodes that may need different fixes."""
        return self.have + 1 if self.seen else 1

    def drop_constraint(self, group: str) -> JobFix | None:
        old = self.need.constraint
        if old is None or self.implied_by:  # one that is implied would be added again
            return None
        text = f"drop the constraint {self.constraint_name}"
        return JobFix(text, Weight.DROP, lambda job: edits.swap_constraint(job, group, old, None), risk=self.if_dropped)

    @property
    def if_dropped(self) -> str:
        """What the job is no longer kept from, without its constraint."""
        return "It may then run on nodes that the constraint kept it from."

    @property
    def constraint_name(self) -> str:
        return str(self.need.constraint).strip()

    @property
    def remoteness(self) -> Numbers | int:
        """How hard it is to mend on a node that fails it, from 1 to 3."""
        return 2 if self.kind == "unavailable" else 3

    @property
    def meant(self) -> str:
        """The name that the job likely meant, if any."""
        return self.correction.right if self.correction else ""

    @property
    def hint(self) -> str:
        if self.correction is None:
            return ""
        if self.correction.part == "operator":
            return "the semver operator would accept it"
        return f"did you mean {self.meant}?"

    @property
    def remarks(self) -> str:
        """To end a clause about the check."""
        return (self.implied_by and f", which is implied by {self.implied_by}") + (self.hint and f"; {self.hint}")

    def seen_at(self, at: int) -> Seen:
        return self.seen[self.have[at]] if self.seen else Seen(None)

    def seen_among(self, nodes: Mask) -> list[Seen]:
        """The commonest first."""
        counts = np.bincount(self.have[nodes])
        codes = np.flatnonzero(counts)
        order = codes[np.argsort(-counts[codes], kind="stable")]
        return [self.seen[code] for code in order.tolist()] if self.seen else []

    def where_seen(self, value: str) -> Mask:
        return np.array([seen.value == value for seen in self.seen or [Seen(None)]])[self.have]

    def had_at(self, at: int) -> int | str | None:
        return self.seen_at(at).value if self.seen else max(int(self.have[at]), 0)

    def needed_at(self, at: int) -> int | str:
        return self.need.needed if self.each is None else int(self.each[at])

    def capacity_at(self, at: int) -> int | None:
        return None if self.capacity is None else int(self.capacity[at])


class Requirement(Check):
    """The node must be of a certain kind, whatever runs on it."""

    kind: ClassVar[Kind] = "filtered"
    link: ClassVar[str] = "with"  # between "No node" and what is asked
    scope: ClassVar[str] = ""  # the noun, where it limits the job to a part of the cluster
    verdict: ClassVar[Verdict] = "never"  # where no node passes

    @property
    def cause(self) -> str:
        return f"No node {self.link} {self.asked}"

    @property
    def tie(self) -> str:
        """A clause, where it keeps the job to some nodes in a way that the job's own file does not show."""
        return ""

    def none_of(self, nodes: Mask) -> str:
        """A clause for nodes that pass the earlier checks and fail this one, if it has its own."""
        return ""

    def nobody_passes(self, seen: list[Seen], nearest_first: Positions) -> str:
        """A node that has the thing, but not as needed, tells more than one that lacks it."""
        text = f"no node has {self.asked}"
        if not len(near := nearest_first[~self.where_seen("absent")[nearest_first]]):
            return text
        at = int(near[0])
        state = " in working order" if self.seen_at(at).value == "unhealthy" else ""
        return f"{text}{state} (nearest is {self.nodes[at].name}: {self.shortfall(at)})"


class Equipment(Requirement):
    """A thing that a node may lack, or have but not as needed, which is a nearer miss."""

    @property
    def remoteness(self) -> Numbers:
        return np.where(self.where_seen("absent"), 3, 1)


class Exhaustible(Check):
    """Something that allocations use up."""

    kind: ClassVar[Kind] = "exhausted"

    @property
    @abstractmethod
    def cause(self) -> str:
        """A few words, the same for all jobs that lack it."""

    @property
    @abstractmethod
    def passed_if_empty(self) -> Mask:
        """Where it would pass, were there no allocation on the node."""

    @abstractmethod
    def nobody_has(self, nodes: Mask, matching: str) -> str:
        """For nodes that all fail it, which `matching` names. Empty if it shares one clause with other amounts."""

    def short_by(self, at: int) -> int:
        """How much allocations would have to give up, in the measure of `held`."""
        return int(self.needed_at(at)) - int(self.have[at])

    def richest(self, nodes: Mask) -> int:
        positions = np.flatnonzero(nodes)
        return int(positions[self.have[positions].argmax()])

    def held_on(self, positions: Sequence[int]) -> str:
        """The jobs that hold it on the first few of these nodes."""
        holders = [holder for at in positions[:NEAREST_ASKED] for holder in self.holders(at)]
        return wording.held_by(self.job_key, holders, complete=len(positions) <= NEAREST_ASKED)

    def amount(self, number: int | str) -> str:
        """`2048 MB`"""
        return amounts.amount(self.need.check, number)

    def counting_old(self, at: int) -> str:
        """To follow "free", where the node's own page shows less."""
        return wording.counting_old(self.need.check, self.released.get(at, 0))


class Amount(Exhaustible):
    """Something of which each node has a known capacity."""

    @property
    def needs(self) -> Numbers | int:
        """What each node would have to give."""
        return int(self.need.needed) if self.each is None else self.each

    def amount_of(self, number: int | str) -> str:
        """`2048 MB of memory`"""
        return amounts.amount_of(self.need.check, number)

    def free_at(self, at: int) -> int:
        return max(int(self.have[at]), 0)

    def shares_at(self, at: int) -> str:
        """The jobs that hold it on the node, each with its amount."""
        return wording.held_by(self.job_key, self.holders(at), self.need.check)

    @property
    def asked(self) -> str:
        return self.amount_of(self.need.needed)

    @property
    def cause(self) -> str:
        return f"Not enough {self.need.check.replace('_', ' ')}"

    @property
    def passed_if_empty(self) -> Mask:
        return self.passed if self.capacity is None else self.capacity >= self.needs

    def nobody_has(self, nodes: Mask, matching: str) -> str:
        return ""

    def shortfall(self, at: int) -> str:
        needed, free, capacity = int(self.needed_at(at)), self.free_at(at), self.capacity_at(at) or 0
        has = f"{self.amount(free)} free{self.counting_old(at)}"
        text = f"needs {self.amount_of(needed)}, {has}: {self.amount(needed - free)} short"
        if capacity < needed:
            return f"{text}; only {self.amount(capacity)} even when empty"
        holders = self.shares_at(at)
        return f"{text}; held by {holders}" if holders else text
