"""Nomad's account of one placement attempt."""

from typing import Literal

from cluster.spec.base import Document

# Why a node is passed over: it is not looked at, it is of the wrong kind, or it has no room.
Kind = Literal["unavailable", "filtered", "exhausted"]


class NodeScore(Document, frozen=True):
    node_id: str = ""
    norm_score: float = 0.0
    scores: dict[str, float] = {}


class Metrics(Document, frozen=True):
    """A node counts once, at its first failure. As in Nomad, an empty table is null."""

    nodes_evaluated: int = 0
    nodes_filtered: int = 0
    nodes_exhausted: int = 0
    nodes_in_pool: int = 0
    node_pool: str = ""
    nodes_available: dict[str, int] | None = None
    class_filtered: dict[str, int] | None = None
    constraint_filtered: dict[str, int] | None = None
    class_exhausted: dict[str, int] | None = None
    dimension_exhausted: dict[str, int] | None = None
    quota_exhausted: list[str] | None = None
    score_meta_data: list[NodeScore] | None = None
    coalesced_failures: int = 0
