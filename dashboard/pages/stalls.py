"""Stalls, rollouts and drains as pages show them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple
from zlib import crc32

from django.http import HttpRequest

from cluster import history, models
from cluster.spec.base import JobKey
from dashboard.access import may
from dashboard.pages.acting import BUTTONS
from dashboard.pages.listing import Menu, asked, worded_menu
from scheduler.explain.answers import Action, DrainProgress, Rollout, Stall
from scheduler.queries import STALL_TITLES

ANY = "any"  # in place of a kind
_STALLS_SHOWN, _GROUPS_DRAWN, _MOST_SQUARES = 20, 20, 60


class Card(NamedTuple):
    stall: Stall
    title: str
    buttons: list[Action]  # those that this visitor may press
    mark: int  # which tells it from other cards while a page is kept current


class KindOfStall(NamedTuple):
    title: str
    first: Stall
    jobs: list[JobKey]


class Part(NamedTuple):
    """Some alike allocations, in a picture."""

    words: str
    shade: str
    glyph: str
    number: int
    squares: range = range(0)


class Picture(NamedTuple):
    name: str
    parts: list[Part]
    scale: int  # allocations to a square


def cards_of(request: HttpRequest, stalls: Sequence[Stall]) -> dict[str, object]:
    """The context of the stalls' template."""
    writable = bool(stalls) and not history.viewed() and not models.Ledger.read().mirror_of

    def card(stall: Stall) -> Card:
        pressable = (action for action in stall.actions if writable and action.verb in BUTTONS)
        buttons = [action for action in pressable if may(request, *BUTTONS[action.verb].needs(stall.namespace))]
        mark = crc32(repr((stall.kind, stall.key, stall.node_id, stall.job_version, stall.commands)).encode())
        return Card(stall, STALL_TITLES[stall.kind], buttons, mark)

    # The stalls of other namespaces read alike.
    cards = {(made.mark, made.stall.text): made for made in map(card, stalls[:_STALLS_SHOWN])}
    return {"cards": list(cards.values()), "more_stalls": len(stalls[_STALLS_SHOWN:])}


def by_kind(stalls: Iterable[Stall]) -> list[KindOfStall]:
    """`stalls` are in their order."""
    kinds = ((kind, list(alike)) for kind, alike in groupby(stalls, attrgetter("kind")))
    return [
        KindOfStall(STALL_TITLES[kind], some[0], [*dict.fromkeys(stall.key for stall in some)]) for kind, some in kinds
    ]


def gravest(stalls: Sequence[Stall]) -> Mapping[JobKey, Stall]:
    """Of each job."""
    return {stall.key: stall for stall in reversed(stalls)}


def chosen(request: HttpRequest, stalls: Iterable[Stall]) -> list[Stall]:
    """Those of the kind that the address names, if it names one."""
    kind = asked(request, "stall")
    return [stall for stall in stalls if kind in ("", ANY, stall.kind)]


def stall_menu(request: HttpRequest, stalls: Iterable[Stall]) -> Menu:
    kinds = {stall.kind: STALL_TITLES[stall.kind] for stall in stalls}
    return worded_menu(request, "stall", "Stalled or not", {ANY: "Any stall", **kinds} if kinds else {})


def rollout_pictures(rollout: Rollout) -> list[Picture]:
    pictures = []
    for name, group in list(rollout.groups.items())[:_GROUPS_DRAWN]:
        present = group.healthy + group.starting + group.unhealthy + group.old
        parts = [
            Part("new and healthy", "good", "✓", group.healthy),
            Part("new, health not yet reported", "busy", "…", group.starting),
            Part("new and unhealthy", "bad", "×", group.unhealthy),
            Part("old", "quiet", "", group.old),
            Part("not placed", "idle", "", max(group.desired - present, 0)),
        ]
        pictures.append(_picture(name, parts))
    return pictures


def drain_picture(drain: DrainProgress) -> Picture:
    parts = [
        Part("gone", "good", "✓", drain.gone),
        Part("leaving", "busy", "…", drain.leaving),
        Part("still to move", "quiet", "", drain.staying),
    ]
    return _picture("Allocations", parts)


def _picture(name: str, parts: list[Part]) -> Picture:
    """Rounded up, so that the one unhealthy allocation among a thousand has a square."""
    scale = max(-(-sum(part.number for part in parts) // _MOST_SQUARES), 1)
    drawn = [part._replace(squares=range(-(-part.number // scale))) for part in parts if part.number]
    return Picture(name, drawn, scale)
