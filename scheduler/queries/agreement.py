"""How often a mirror's explanations agree with the metrics of the Nomad that it follows."""

from cluster.spec.base import Document
from cluster.transactions import reading
from scheduler.store import comparisons

_MOST_SHOWN = 50


class Disagreement(Document, frozen=True):
    eval_id: str
    namespace: str
    job_id: str
    time: int
    text: str


class Agreement(Document, frozen=True):
    """Of the failures whose evaluations are still kept."""

    agrees: int
    partly: int  # which nodes are of the right kind agrees, and their room had changed
    differs: int
    skipped: int  # the cluster had changed
    disagreements: list[Disagreement]  # the newest

    @property
    def compared(self) -> int:
        return self.agrees + self.partly + self.differs


@reading()
def agreement_with_nomad() -> Agreement:
    rows = comparisons.differing(_MOST_SHOWN)
    newest = [Disagreement(row.uuid, row.namespace, row.job_id, row.modify_time, row.differences) for row in rows]
    return Agreement(**comparisons.counts(), disagreements=newest)
