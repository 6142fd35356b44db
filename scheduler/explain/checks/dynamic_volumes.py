"""A dynamic host volume that is on the node, and that the job still can't have."""

from typing import ClassVar

from msgspec.structs import asdict

from cluster.spec.sight import UNKNOWN, job_name, sees
from cluster.spec.volume import READER_MODES
from scheduler.engine.findings import Seen
from scheduler.engine.fleet import Mask, Positions
from scheduler.engine.survey import Survey
from scheduler.explain.answers import Verdict
from scheduler.explain.checks import edits
from scheduler.explain.checks.base import Requirement
from scheduler.explain.checks.fixes import JobFix, Weight


class OnItsNode(Requirement):
    """Nodes that lack the volume pass this, and fail the check before it."""

    verdict: ClassVar[Verdict] = "volume"
    implicit = True

    @property
    def remoteness(self) -> int:
        return 1

    def none_of(self, nodes: Mask) -> str:
        at = int(nodes.argmax())
        return f"on {self.nodes[at].name}{' and the others that have it' * bool(nodes.sum() > 1)}, {self.shortfall(at)}"

    def nobody_passes(self, seen: list[Seen], nearest_first: Positions) -> str:
        return self.none_of(~self.passed)


class Usable(OnItsNode):
    @property
    def asked(self) -> str:
        return f"host volume {self.need.subject} as {self.need.needed}"

    @property
    def cause(self) -> str:
        return f"Host volume {self.need.subject} can't be used as asked"

    def shortfall(self, at: int) -> str:
        seen = self.seen_at(at)
        if seen.value == "namespace":
            owner = f"namespace {seen.detail}" if sees(seen.detail or UNKNOWN) else "another namespace"
            return f"host volume {self.need.subject} belongs to {owner}"
        faults = {
            "state": f"is {seen.detail}, not ready",
            "modes": f"allows {seen.detail}, and the job asks for {self.need.needed}",
        }
        return f"host volume {self.need.subject} {faults[seen.value or '']}"

    def job_fix(self, survey: Survey, at: int) -> JobFix | None:
        source, group = self.need.subject, survey.ask.group
        if self.seen_at(at).value != "modes":
            return None
        volume = survey.snapshot.storage.host_volumes[self.nodes[at].host_volumes[source].id]
        offered = min(volume.requested_capabilities, key=lambda capability: capability.access_mode in READER_MODES)
        fields = asdict(offered) | ({"read_only": True} if offered.access_mode in READER_MODES else {})
        text = f"ask for host volume {source} as {offered}"
        return JobFix(text, Weight.WIDEN, lambda job: edits.in_volumes(job, group, source, **fields))


class OneWriter(OnItsNode):
    fixable = False

    @property
    def asked(self) -> str:
        return f"host volume {self.need.subject} with no other writer"

    @property
    def cause(self) -> str:
        return f"Host volume {self.need.subject} has its one writer"

    def had_at(self, at: int) -> str:
        seen = self.seen_at(at)
        return job_name((seen.detail or UNKNOWN, seen.value or ""))

    def shortfall(self, at: int) -> str:
        return f"host volume {self.need.subject} allows one writer, and {self.had_at(at)} writes to it"


class Sticky(Requirement):
    @property
    def asked(self) -> str:
        return f"its sticky host volume {self.need.subject} on {self.need.needed}"

    @property
    def tie(self) -> str:
        return f"Its sticky host volume {self.need.subject} is on {self.need.needed}"

    def shortfall(self, at: int) -> str:
        return f"the allocation sticks to host volume {self.need.subject} on {self.need.needed}"

    def job_fix(self, survey: Survey, at: int) -> JobFix:
        source, group = self.need.subject, survey.ask.group
        return JobFix(
            f"make host volume {source} not sticky, which leaves its data behind on {self.need.needed}",
            Weight.DRASTIC,
            lambda job: edits.in_volumes(job, group, source, sticky=False),
        )
