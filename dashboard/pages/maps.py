"""Nodes drawn as a field of squares."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from cluster.spec.node import Node
from scheduler.queries import Positions

_MOST_LARGE_SQUARES = 60


class Square(NamedTuple):
    shade: str
    glyph: str  # says what the shade says, without colour
    title: str
    url: str
    fill: int = 0  # percent


class NodeMap(NamedTuple):
    areas: list[tuple[str, list[Square]]]  # by datacenter
    nodes_a_square: int

    @property
    def crowded(self) -> bool:
        return sum(len(squares) for _, squares in self.areas) > _MOST_LARGE_SQUARES


def node_map(
    nodes: Sequence[Node], order: Positions, kinds: Positions, draw: Callable[[int], Square], most: int
) -> NodeMap:
    """Of the nodes at the positions in `order`. Too many to draw are sampled kind by kind, so a rare kind shows."""
    if len(order) > most:
        stride = ceil(len(order) / most)
        sample = (at for kind in np.unique(kinds[order]) for at in order[kinds[order] == kind][::stride].tolist())
        return NodeMap([("", [draw(at) for at in sample])], stride)
    areas: dict[str, list[Square]] = {}
    for at in sorted(order.tolist(), key=lambda at: (nodes[at].datacenter, nodes[at].name)):
        areas.setdefault(nodes[at].datacenter, []).append(draw(at))
    return NodeMap(list(areas.items()), 1)
