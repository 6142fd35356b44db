"""Would the work survive the loss of any one node, rack, zone or datacenter?"""

from typing import Literal, Self

from cluster.spec.admission import DefaultPool
from cluster.spec.base import Document, Json
from cluster.spec.change import Change
from cluster.spec.reading import read
from scheduler.explain.answers import Instructions, JobImpact, NamedJob
from scheduler.studies.shapes.base import EACH_NODE, BaseQuestion, BaseResult, admit_property

MAX_DOMAINS = 20_000

# Worst first. stranded: something finds no other node; unknown: the dry run was cut off;
# dark: a group that has several allocations loses them all, until they are replaced;
# restarts: only batch work and groups of one allocation do, as no spread can prevent; fine: every job goes on running.
Fate = Literal["stranded", "unknown", "dark", "restarts", "fine"]


class SurvivalQuestion(BaseQuestion, frozen=True, kw_only=True, tag="survival"):
    by: str = EACH_NODE

    @classmethod
    def admit(cls, fields: Json, namespace: str, default_pool: DefaultPool | None) -> Self:
        return cls(by=admit_property("By", read(fields, cls).by or EACH_NODE))


class Domain(Document, frozen=True, kw_only=True):
    """The nodes that share one value of the property, and what their loss would do."""

    value: str
    name: str  # to show: the value, or the name of the node whose ID that is
    fate: Fate
    summary: str
    nodes: int
    allocations: int  # that run there
    stranded: int  # running allocations that would find no other node, with those evicted to make room
    moved: int
    interrupted: list[NamedJob]  # all jobs with a group that would have nothing running, at least for a moment
    jobs: list[JobImpact]  # the first few that it strands, the worst hit first
    change: Change  # the loss
    short_of_room: list[NamedJob] = []  # on a mirror: the first few for which Nomad's choice of nodes may matter


class Prevention(Instructions, frozen=True, kw_only=True):
    """A change that a dry run has shown to prevent harm."""

    kind: Literal["nodes", "spread"]
    text: str
    change: Change
    domains: list[str]  # the values of those whose loss it makes less harmful


class Survival(BaseResult, frozen=True, kw_only=True, tag="survival"):
    by: str
    survives: bool  # every domain's fate is `fine` or `restarts`
    domains: list[Domain]  # worst first
    preventions: list[Prevention] = []
    nodes_without: int = 0  # that lack the property, and so are in no domain
