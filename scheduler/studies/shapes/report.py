"""A study as it is stored: who asked, how far it is, and in the end its result."""

from typing import Literal

from cluster.spec.base import Document
from cluster.spec.errors import Refusal
from scheduler.studies.shapes import Question, Result
from scheduler.studies.shapes.base import EACH_NODE
from scheduler.studies.shapes.consolidation import Consolidation, ConsolidationQuestion
from scheduler.studies.shapes.purchase import Purchase, PurchaseQuestion
from scheduler.studies.shapes.rebalance import RebalanceQuestion
from scheduler.studies.shapes.survival import Survival, SurvivalQuestion

Status = Literal["pending", "running", "complete", "failed"]
UNFINISHED = ("pending", "running")
STALE = "When this was asked: "  # begins the warning of a mirror that was stale, or not whole


class Busy(Refusal):
    """As many studies are under way as may be."""


class StudyStub(Document, frozen=True, kw_only=True):
    id: str
    kind: str
    title: str
    user: str  # who asked
    status: Status
    progress: float  # from 0 to 1
    canceled: bool  # then it has failed
    summary: str  # the result in a sentence, or why there is none
    index: int  # of the moment that it describes
    time: int  # likewise
    create_time: int
    end_time: int
    warnings: list[str]  # why it may not describe the cluster as it was

    @property
    def has_ended(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def is_stale(self) -> bool:
        return any(warning.startswith(STALE) for warning in self.warnings)


class StudyReport(StudyStub, frozen=True, kw_only=True):
    question: Question | None = None
    result: Result | None = None

    @property
    def does_not_survive(self) -> bool:
        """Even with the change that it proposes, if any."""
        return isinstance(self.result, Survival | Purchase | Consolidation) and self.result.survives is False


def domain_noun(by: str) -> str:
    """`rack` for `${meta.rack}`."""
    return "node" if by in (EACH_NODE, "${node.unique.name}") else by[2:-1].rpartition(".")[2]


def title_of(question: Question) -> str:
    match question:
        case SurvivalQuestion():
            return f"Losing any one {domain_noun(question.by)}"
        case PurchaseQuestion():
            return f"What to buy{' for coming work' if question.change else ''}{_surviving(question.survive)}"
        case ConsolidationQuestion():
            return f"Which nodes can go{_surviving(question.survive)}"
        case RebalanceQuestion():
            jobs = f"the jobs of {question.namespace}" if question.namespace else "all jobs"
            return f"Rebalancing {question.job_id or jobs}"
    chosen = " and ".join(str(constraint).strip() for constraint in question.select)
    return f"Patching the nodes where {chosen:.200}" if chosen else "Patching every node"


def _surviving(by: str) -> str:
    return f", with one {domain_noun(by)} to spare" if by else ""
