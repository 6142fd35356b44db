"""The small pieces that pages are made of."""

import re
from collections.abc import Mapping
from typing import cast

from django import template
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.text import capfirst

from cluster import history
from cluster.spec import amounts
from cluster.spec.base import SECOND
from cluster.spec.sight import A_STRANGER, sees
from cluster.spec.standing import GroupPlacement, Placement
from cluster.spec.times import moment
from cluster.spec.units import attribute_text
from dashboard.access import EVERYWHERE, Role, may
from dashboard.pages.analysis import counts_of
from dashboard.pages.gauges import percent
from scheduler.explain.answers import NAMED, Holder, Reason

register = template.Library()
register.filter(percent)
register.filter(counts_of)
register.filter(attribute_text)

# Each tone has a shape of its own, so that a state never rests on colour.
_SHAPES = {
    "good": "M1.5 5.5l2.3 2.3 4.7-5.3",
    "warn": "M3 1.5v7M7 1.5v7",
    "bad": "M2 2l6 6M8 2l-6 6",
    "busy": "M5 1a4 4 0 1 1-4 4",
    "quiet": "M2 5h6",
}
_STATES = {
    "good": ("placed", "ready", "running", "successful", "succeeded"),
    "warn": ("blocked", "fell short", "draining", "ineligible", "paused", "stalled", "disconnected", "unknown"),
    "bad": ("failed", "down", "lost"),
    "busy": ("pending", "rolling out"),
}
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


@register.filter
def tone(state: str) -> str:
    return next((name for name, states in _STATES.items() if state in states), "quiet")


@register.filter
def badge(state: str) -> str:
    icon = format_html('<svg viewBox="0 0 10 10" aria-hidden="true"><path d="{}"/></svg>', _SHAPES[tone(state)])
    return format_html('<span class="badge {}">{}{}</span>', tone(state), icon, state.capitalize())


@register.filter
def age(unix_ns: int) -> str:
    """The distance from the moment viewed. On a live page, its script keeps that current."""
    seconds = abs(history.now() - unix_ns) // SECOND
    unit, size = next((pair for pair in _UNITS if seconds >= pair[1]), _UNITS[-1])
    return format_html(
        '<time datetime="{}" title="{}">{} {}</time>',
        moment(unix_ns).isoformat(timespec="seconds"),
        clock(unix_ns),
        seconds // size,
        unit,
    )


@register.filter
def is_past(unix_ns: int) -> bool:
    return unix_ns <= history.now()


@register.filter
def clock(unix_ns: int) -> str:
    return f"{moment(unix_ns):%Y-%m-%d %H:%M:%S} UTC"


@register.filter
def figure(number: int) -> str:
    """For a count. An amount of a resource has `amount`."""
    return f"{number:,}"


@register.filter
def amount(number: int, dimension: str) -> str:
    return amounts.amount(dimension, number)


@register.filter
def rounded(number: int, dimension: str) -> str:
    return amounts.rounded(dimension, number)


@register.filter
def pairs(mapping: Mapping[str, object] | None) -> list[tuple[str, object]]:
    """For keys that users choose: a template's `.items` would find a key of that name."""
    return list(mapping.items()) if mapping else []


@register.filter
def tally(placement: Placement | GroupPlacement) -> str:
    """`3 of 4`, or while an older version runs, `1 of 4 new, 3 old`."""
    groups = placement.groups.values() if isinstance(placement, Placement) else [placement]
    desired, old = sum(group.desired for group in groups), sum(group.outdated for group in groups)
    figure = f"{sum(map(up_to_date, groups)):,} of {desired:,}"
    return f"{figure} new, {old:,} old" if old else figure if desired else ""


@register.filter
def up_to_date(group: GroupPlacement) -> int:
    return group.updated if group.outdated else group.placed


@register.filter
def short_link(id: str, page: str) -> str:
    """To an evaluation or an allocation, under the start of its ID."""
    return format_html('<a class="mono nowrap" href="{}">{}</a>', reverse(f"pages:{page}", args=[id]), id[:8])


@register.simple_tag
def job_link(namespace: str, id: str) -> str:
    if not sees(namespace):
        return A_STRANGER
    return format_html('<a href="{}">{}</a>', reverse("pages:job", args=[namespace, id]), id)


@register.simple_tag(takes_context=True)
def node_link(context: template.Context, id: str, former_name: str = "", query: str = "") -> str:
    """Evaluations and allocations outlive their nodes."""
    node = context["fleet"].node(id)
    if node is None:
        return f"{former_name or id[:8]} (removed)"
    return format_html('<a href="{}{}">{}</a>', reverse("pages:node", args=[id]), query, node.name)


@register.filter
def with_holders_linked(reason: Reason) -> str:
    """A reason's text ends with the jobs that hold what is lacking, in their order."""
    lead, by, rest = reason.text.partition(" in use by " if " in use by " in reason.text else " by ")
    holders = [holder for holder in reason.holders if holder.job_id]
    named = NAMED - (len(holders) < len(reason.holders))  # those of other namespaces come first, as one
    parts, unnamed = [capfirst(lead), by], holders[named:]
    if folded := rest.endswith(more := f"{len(unnamed)} more"):
        rest = rest.removesuffix(more)
    for holder in holders[:named] if folded else holders:
        if found := re.search(rf"(?<![^ (]){re.escape(holder.job_id)}(?![^ ,)])", rest):
            parts += [rest[: found.start()], job_link(holder.namespace, holder.job_id)]
            rest = rest[found.end() :]
    parts += [rest, _folded(more, unnamed, reason)] if folded else [rest]
    return format_html_join("", "{}", ((part,) for part in parts))


def _folded(label: str, holders: list[Holder], reason: Reason) -> str:
    def share(holder: Holder) -> str:
        return "" if reason.capacity is None else f" ({amounts.amount(reason.reason, holder.amount)})"

    links = format_html_join(
        ", ", "{}{}", ((job_link(holder.namespace, holder.job_id), share(holder)) for holder in holders)
    )
    return format_html('<details class="more"><summary>{}</summary> <span>{}</span></details>', label, links)


@register.simple_tag(takes_context=True)
def may_write(context: template.Context, role: str, namespace: str = EVERYWHERE) -> bool:
    is_writable = not context["frame"].mirror and not history.viewed()
    return is_writable and may(context["request"], cast(Role, role), namespace)
