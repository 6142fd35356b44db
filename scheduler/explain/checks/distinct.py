"""Nodes that the job's own allocations rule out."""

from abc import abstractmethod
from typing import ClassVar

from msgspec.structs import replace

from cluster.spec.metrics import Kind
from cluster.spec.standing import counted
from scheduler.engine.findings import Need
from scheduler.engine.fleet import Fleet, Mask, Numbers
from scheduler.engine.survey import Survey
from scheduler.explain.checks import edits
from scheduler.explain.checks.base import Check
from scheduler.explain.checks.fixes import JobFix, Weight
from scheduler.explain.checks.properties import meeting_correction, mend_constraint
from scheduler.explain.spelling import Correction, correct_constraint
from scheduler.explain.wording import listed, quoted


class Served(Check):
    """A job on every node has its allocation there already."""

    kind: ClassVar[Kind] = "unavailable"
    implicit = True
    fixable = False
    asked = "a node that does not have it yet"

    def shortfall(self, at: int) -> str:
        return "already has this job's allocation"


class Distinct(Check):
    kind: ClassVar[Kind] = "filtered"

    @abstractmethod
    def crowded(self, nodes: Mask, matching: str) -> tuple[str, str]:
        """The cause and the clause, for nodes that all fail it, which `matching` names."""


class Hosts(Distinct):
    asked = "a node of its own (distinct_hosts)"
    constraint_name = "distinct_hosts"
    if_dropped = "Its allocations may then share a node, and fail together."

    def shortfall(self, at: int) -> str:
        return f"already has {counted(int(self.have[at]), 'allocation')} of this job, and distinct_hosts allows no more"

    def crowded(self, nodes: Mask, matching: str) -> tuple[str, str]:
        each = f"{matching} {'has' if nodes.sum() == 1 else 'each have'} one already"
        return "Too few nodes for distinct_hosts", f"distinct_hosts allows one to a node, and {each}"

    def job_fix(self, survey: Survey, at: int) -> JobFix | None:
        fix = self.drop_constraint(survey.ask.group)
        written = [volume.source for volume in survey.ask.volumes if volume.type == "host" and not volume.read_only]
        if fix is None or not written:
            return fix
        return fix._replace(risk=f"{fix.risk} Those on one node would all write to host volume {listed(written)}.")


class Property(Distinct):
    step_per_value = True

    @classmethod
    def misspelling(cls, fleet: Fleet, need: Need) -> Correction | None:
        return correct_constraint(fleet, need.constraint) if need.constraint else None

    @property
    def asked(self) -> str:
        return f"at most {self.need.needed} per {self.need.subject} (distinct_property)"

    def shortfall(self, at: int) -> str:
        target, limit, seen = self.need.subject, self.need.needed, self.seen_at(at)
        if seen.value is None:
            return f"has no {target}, which distinct_property needs"
        return f"{target} {quoted(seen.value)} already has {seen.detail}, and distinct_property allows {limit}"

    def crowded(self, nodes: Mask, matching: str) -> tuple[str, str]:
        target, limit = self.need.subject, self.need.needed
        values = [seen.value for seen in self.seen_among(nodes) if seen.value is not None]
        if not values:
            clause = f"distinct_property needs {target}, which no matching node has{self.remarks}"
            return f"No node has {target}", clause
        taken = f"{listed(values)} {'has' if len(values) == 1 else 'each have'} that many already"
        return f"Every {target} is taken", f"distinct_property allows {limit} for each {target}, and {taken}"

    def ways(self, fleet: Fleet) -> Numbers:
        return 2 * self.have + 1 + meeting_correction(self, fleet)

    @property
    def if_dropped(self) -> str:
        return f"More of its allocations may then share one {self.need.subject}, and fail together."

    def job_fix(self, survey: Survey, at: int) -> JobFix | None:
        old, seen, group = self.need.constraint, self.seen_at(at), survey.ask.group
        if old is None or seen.value is None:
            return mend_constraint(self, survey, at)
        new = replace(old, r_target=str(int(seen.detail or 0) + 1))
        text = f"let distinct_property allow {new.r_target} for each {old.l_target}"
        return JobFix(
            text, Weight.SETTING, lambda job: edits.swap_constraint(job, group, old, new), old.l_target, self.if_dropped
        )
