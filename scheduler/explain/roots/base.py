from collections.abc import Sequence, Set
from typing import NamedTuple

from cluster.spec.base import JobKey
from cluster.spec.change import Change
from cluster.spec.job import Job
from cluster.spec.node import Node

DOWN, DRAINED, TAKEN = "Nodes went down", "Nodes were drained", "A job took the room"


class Blocked(NamedTuple):
    key: JobKey
    since: int
    cause: str


class Undoing(NamedTuple):
    text: str
    change: Change
    commands: Sequence[str] = ()  # beyond those for its nodes


class Root(NamedTuple):
    cause: str
    text: str  # what happened, as the start of a sentence
    since: int
    jobs: Set[JobKey]  # that it blocks
    undoings: Sequence[Undoing]  # the mildest first
    nodes: Sequence[Node] = ()
    taker: Job | None = None
