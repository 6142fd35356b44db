"""The failure domains, drawn as tiles that are coloured by what their loss would do."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from django.urls import reverse

from cluster.spec.node import Node
from cluster.spec.targets import resolver
from scheduler.studies.shapes.base import EACH_NODE
from scheduler.studies.shapes.survival import Domain, Survival

_MOST_TILES, _MOST_SQUARES, _MOST_PIPS = 24, 1500, 40


class Look(NamedTuple):
    tone: str
    glyph: str  # says what the tone says, without colour
    words: str


LOOKS = {
    "stranded": Look("bad", "×", "strands work"),
    "unknown": Look("quiet", "?", "not known"),
    "dark": Look("warn", "!", "a job goes dark"),
    "restarts": Look("busy", "↻", "single instances restart"),
    "fine": Look("good", "✓", "all keeps running"),
}
_UNTRIED = Look("quiet", "", "not tried yet")


class Tile(NamedTuple):
    name: str
    nodes: int
    look: Look
    verdict: str
    title: str = ""
    url: str = ""

    @property
    def pips(self) -> range:
        return range(min(self.nodes, _MOST_PIPS))


class Picture(NamedTuple):
    tiles: list[Tile]
    legend: list[tuple[Look, int]]
    left_out: int  # the least harmful

    @property
    def crowded(self) -> bool:
        return len(self.tiles) > _MOST_TILES


def picture_of(study_id: str, survival: Survival) -> Picture:
    def tile(at: int, domain: Domain) -> Tile:
        url = reverse("pages:study-change", args=[study_id, "loss", at]) if at < _MOST_SQUARES else ""
        return Tile(domain.name, domain.nodes, LOOKS[domain.fate], _verdict(domain), domain.summary, url)

    return _picture([tile(at, domain) for at, domain in enumerate(survival.domains)])


def untried_picture(nodes: Sequence[Node], by: str) -> Picture:
    name_of = resolver("${node.unique.name}" if by == EACH_NODE else by)
    sizes = Counter(name for node in nodes if node.status != "down" and (name := name_of(node)))
    return _picture([Tile(name, size, _UNTRIED, _UNTRIED.words) for name, size in sizes.items()])


def _picture(worst_first: list[Tile]) -> Picture:
    legend = list(Counter(tile.look for tile in worst_first).items())
    return Picture(sorted(worst_first[:_MOST_SQUARES], key=_by_name), legend, max(len(worst_first) - _MOST_SQUARES, 0))


def _by_name(tile: Tile) -> str:
    """So that r2 comes before r10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), tile.name)


def _verdict(domain: Domain) -> str:
    return f"{domain.stranded:,} stranded" if domain.fate == "stranded" else LOOKS[domain.fate].words
