"""In how few rounds can these nodes be drained and patched?"""

from typing import Self

from cluster.spec.admission import DefaultPool
from cluster.spec.base import Document, Json
from cluster.spec.change import Change, admit_selector
from cluster.spec.job import Constraint
from cluster.spec.reading import read
from scheduler.explain.answers import NamedJob
from scheduler.studies.shapes.base import BaseQuestion, BaseResult


class WavesQuestion(BaseQuestion, frozen=True, kw_only=True, tag="waves"):
    select: list[Constraint] = []  # the nodes that meet all of these; with none, every node

    @classmethod
    def admit(cls, fields: Json, namespace: str, default_pool: DefaultPool | None) -> Self:
        return cls(select=admit_selector("Select", read(fields, cls).select))


class Wave(Document, frozen=True, kw_only=True):
    """Nodes to drain together, once those of the wave before take work again."""

    nodes: list[str]  # IDs
    names: list[str]  # in the same order
    summary: str
    moved: int
    interrupted: list[NamedJob]
    change: Change  # the drain
    commands: list[str]  # to drain them
    commands_after: list[str]  # once they are patched
    short_of_room: list[NamedJob] = []  # on a mirror: the first few for which Nomad's choice of nodes may matter


class Undrainable(Document, frozen=True, kw_only=True):
    id: str
    name: str
    reason: str
    jobs: list[NamedJob]  # that hold up its drain, or that it would strand
    change: Change  # its drain


class Waves(BaseResult, frozen=True, kw_only=True, tag="waves"):
    """Its commands are those of the first wave."""

    waves: list[Wave]
    undrainable: list[Undrainable] = []
    lower_bound: int = 0  # no plan for the same nodes has fewer waves
