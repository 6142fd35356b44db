"""Nodes: all of them as a map and a list, one in full, and what draining it would do."""

import re
from collections import Counter
from operator import attrgetter

import numpy as np
from django.db.models import Q
from django.http import HttpRequest
from django.urls import reverse

from cluster import models
from cluster.spec.commands import shell_command
from cluster.spec.errors import Invalid, NotFound
from cluster.spec.node import Node
from cluster.spec.sight import sees
from dashboard.access.redaction import without_others_volumes
from dashboard.pages.addresses import addresses_of
from dashboard.pages.allocations import allocation_page
from dashboard.pages.gauges import NODE_ROWS, node_gauges
from dashboard.pages.listing import asked, filters, full_id, menu, paged
from dashboard.pages.live import Context, current_snapshot, live
from dashboard.pages.maps import NodeMap, Square, node_map
from dashboard.pages.stalls import cards_of, chosen, drain_picture, stall_menu
from dashboard.pages.tables import node_table
from dashboard.server.threads import question
from scheduler.queries import (
    Column,
    Positions,
    Row,
    Snapshot,
    accounts_now,
    all_stalls,
    explain_node,
    is_found_by,
    preview_drain,
    reasons_at,
)

_FILTERS = {
    "state": "All states",
    "datacenter": "All datacenters",
    "node_pool": "All pools",
    "node_class": "All classes",
}
_GLYPHS = {"down": "×", "disconnected": "?", "draining": "↓", "ineligible": "–"}
_WAITING_JOBS_LISTED = 200
_MOST_SQUARES = 300


def _column(snapshot: Snapshot, field: str) -> Column[str]:
    return snapshot.fleet.column((__name__, field), attrgetter(field))


def states_of(snapshot: Snapshot) -> Column[str]:
    return _column(snapshot, "state")


@live("nodes", stalls=True)
def node_list(request: HttpRequest) -> Context:
    snapshot = current_snapshot()
    fleet = snapshot.fleet
    order = fleet.once((__name__, "order"), lambda: _by_name(fleet.nodes))
    for field, value in filters(request, *_FILTERS).items():
        order = order[_column(snapshot, field).where(value.__eq__)[order]]
    if words := asked(request, "q"):
        named = np.array([is_found_by(node, words) for node in fleet.nodes], bool)
        order = order[named[order]]
    stalls = [stall for stall in all_stalls() if stall.node_id in fleet.position]
    if asked(request, "stall"):
        order = order[np.isin(order, [fleet.position[stall.node_id] for stall in chosen(request, stalls)])]
    fill = 100 * snapshot.usage.used // np.maximum(fleet.capacity, 1)
    if (row := NODE_ROWS.get(asked(request, "sort"))) is not None:
        order = order[np.argsort(-fill[row, order], kind="stable")]
    page = paged(request, order.tolist(), table=node_table(snapshot, order.tolist()))
    counted = _with_capacity(snapshot, order)
    return {
        "page": page,
        "rows": [
            (fleet.nodes[at], node_gauges(snapshot, [at], devices=False), snapshot.usage.used[Row.ALLOCATIONS, at])
            for at in page
        ],
        "map": _map_by_use(snapshot, order, fill[list(NODE_ROWS.values())].max(axis=0)),
        "capacity": node_gauges(snapshot, counted) if len(counted) else [],
        "left_out": dict(Counter(fleet.nodes[at].state for at in np.setdiff1d(order, counted).tolist())),
        "kept": filters(request, "sort"),
        "stalled": {stall.node_id for stall in stalls},
        "menus": [
            *(menu(request, name, label, _column(snapshot, name).counts()) for name, label in _FILTERS.items()),
            stall_menu(request, stalls),
        ],
    }


def _with_capacity(snapshot: Snapshot, among: Positions) -> Positions:
    """Those that take work, as on the front page. If none does, those that are up."""
    states = states_of(snapshot)
    ready = among[states.where("ready".__eq__)[among]]
    return ready if len(ready) else among[states.where(lambda state: state not in ("down", "disconnected"))[among]]


def _by_name(nodes: list[Node]) -> Positions:
    """With `n2` before `n10`."""
    names = [re.sub(r"\d+", lambda digits: digits[0].zfill(12), node.name) for node in nodes]
    return np.argsort(np.array(names, object))


def _map_by_use(snapshot: Snapshot, order: Positions, fill: Positions) -> NodeMap:
    def draw(at: int) -> Square:
        node, full = snapshot.fleet.nodes[at], int(fill[at])
        shade = "idle" if node.state in _GLYPHS else "filled warn" if full >= 90 else "filled busy"
        title = f"{node.name}: {node.state}, {full}% full"
        return Square(shade, _GLYPHS.get(node.state, ""), title, reverse("pages:node", args=[node.id]), min(full, 100))

    fullest_first = order[np.argsort(-fill[order], kind="stable")]
    return node_map(snapshot.fleet.nodes, fullest_first, states_of(snapshot).codes, draw, _MOST_SQUARES)


def _present(snapshot: Snapshot, id: str) -> Context:
    """The node, and the key of its form in the admin."""
    at = snapshot.fleet.position.get(id if id in snapshot.fleet.position else full_id(models.Node, id))
    if at is None:
        raise NotFound(f"There is no node {id} in the cluster.")
    return {"node": without_others_volumes(snapshot.fleet.nodes[at]), "pk": snapshot.fleet.ordinals[at]}


@question
@live("node", stalls=True)
def node(request: HttpRequest, id: str) -> Context:
    snapshot = current_snapshot()
    context = _present(snapshot, id)
    found = context["node"]
    at = snapshot.fleet.position[found.id]
    context |= {
        "capacity": node_gauges(snapshot, [at]),
        "page": allocation_page(request, Q(node_id=found.id)),
        "strangers": sum(not sees(holding.namespace) for holding in snapshot.holdings_at(at)),
        "addresses": addresses_of(found, snapshot.holdings_at(at)),
        "properties": [
            (f"{scope}.{key}", value)
            for scope, values in (("meta", found.meta), ("attr", found.attributes))
            for key, value in sorted(values.items())
        ],
    }
    explanation = explain_node(found.id, remedies=False)
    drain = {"drain": explanation.drain, "picture": drain_picture(explanation.drain)} if explanation.drain else {}
    return context | drain | cards_of(request, explanation.stalls) | _why_not(request, at)


def _why_not(request: HttpRequest, at: int) -> Context:
    """For the waiting job that the address names, or the one that has waited longest."""
    blocked = models.Job.seen().filter(models.Job.STUCK).order_by("waiting_since", "pk")
    waiting = list(blocked.values_list("namespace", "job_id")[:_WAITING_JOBS_LISTED])
    namespace, _, id = asked(request, "job").partition("/")
    key = (namespace, id) if id else next(iter(waiting), None)
    if key is None:
        return {}
    accounts = accounts_now(key) if models.Job.seen().filter(models.of_job(key)).exists() else []
    return {
        "waiting": sorted({*waiting, key}),
        "asked": key,
        "answers": [(account.group, reasons_at(account, at), account.quota) for account in accounts],
    }


@live("drain")
def drain(request: HttpRequest, id: str) -> Context:
    context = _present(current_snapshot(), id)
    return context | {"command": shell_command("nomad", "node", "drain", "-enable", names=[context["node"].id])}


@question
@live("parts/outcome")
def drain_outcome(request: HttpRequest, id: str) -> Context:
    """Apart from its page, so that a busy cluster does not run it again on every poll."""
    try:
        return {"outcome": preview_drain(id)}
    except Invalid as refusal:
        return {"problem": refusal}
