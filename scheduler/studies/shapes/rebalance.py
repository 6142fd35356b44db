"""Which allocations are to move, so that spreads and affinities hold again?"""

from typing import Self

from cluster.spec.admission import DefaultPool
from cluster.spec.base import Document, Json
from cluster.spec.change import Change
from cluster.spec.errors import Invalid
from cluster.spec.reading import read
from scheduler.studies.shapes.base import MAX_NAME, BaseQuestion, BaseResult


class RebalanceQuestion(BaseQuestion, frozen=True, kw_only=True, tag="rebalance"):
    job_id: str = ""  # with none, every job
    namespace: str = ""  # of that job; with no job and no namespace, all namespaces

    @classmethod
    def admit(cls, fields: Json, namespace: str, default_pool: DefaultPool | None) -> Self:
        asked = read(fields, cls)
        if max(len(asked.job_id), len(asked.namespace)) > MAX_NAME:
            raise Invalid(f"JobID and Namespace may have at most {MAX_NAME} characters")
        named = asked.namespace or (namespace if asked.job_id else "")
        named = "" if named == "*" else named
        return cls(job_id=asked.job_id, namespace=named or ("default" if asked.job_id else ""))


class Balance(Document, frozen=True, kw_only=True):
    """One spread or affinity of a group: how many allocations each value has."""

    rule: str
    before: dict[str, int]
    after: dict[str, int]


class Move(Document, frozen=True, kw_only=True):
    alloc_id: str
    name: str
    from_: str  # "From": a node's name
    to: str


class Rebalanced(Document, frozen=True, kw_only=True):
    """A group that is out of balance."""

    id: str  # the job's
    namespace: str
    group: str
    summary: str
    balances: list[Balance]
    moves: list[Move]  # none, where none would help
    restored: bool  # nothing is left out of balance
    interrupted: bool = False  # by the moves, for a moment


class Rebalance(BaseResult, frozen=True, kw_only=True, tag="rebalance"):
    change: Change  # with `StopAllocs`
    groups: list[Rebalanced]
