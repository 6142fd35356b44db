"""One group's failure laid out for the eye: the funnel, Nomad's metrics as bars, the map and the node table."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.core.paginator import Page
from django.http import HttpRequest

from cluster.spec.metrics import Metrics
from dashboard.pages.export import Cells, Table
from dashboard.pages.gauges import percent
from dashboard.pages.listing import asked, filters, paged
from dashboard.pages.maps import NodeMap, Square, node_map
from scheduler.explain.answers import FunnelStep, GroupExplanation
from scheduler.queries import Account, NodeQuery, explain_group, funnel

_NODES_A_PAGE = 12
_MOST_SQUARES = 120
_SHADES = 3  # of each kind of reason


class NumberedFunnelStep(NamedTuple):
    number: int
    shade: str
    facts: FunnelStep


class Bar(NamedTuple):
    reason: str
    nodes: int
    percent: float
    listed: bool = False  # the funnel counts the same nodes, so a click can list them


class Counts(NamedTuple):
    """The three things that Nomad reports of a failure."""

    filtered: list[Bar]
    exhausted: list[Bar]
    quota: list[str]


@dataclass(frozen=True)
class Analysis:
    name: str
    groups: list[Account]  # all that wait
    group: GroupExplanation
    steps: list[NumberedFunnelStep]
    left: int  # the nodes that only a quota keeps it from
    counts: Counts
    counts_reported: bool  # by an evaluation, and not derived from the funnel
    map: NodeMap
    page: "Page[Any]"
    kept: dict[str, str]  # of the address, through a search
    why_not: str  # the query that asks a node's page about this job


def counts_of(metrics: Metrics, steps: Sequence[FunnelStep] = ()) -> Counts:
    removed = {step.reason: step.removed for step in steps}

    def bars(counts: dict[str, int] | None) -> list[Bar]:
        whole = max(metrics.nodes_evaluated, metrics.nodes_filtered + metrics.nodes_exhausted)
        return [
            Bar(reason, nodes, percent(nodes, whole), removed.get(reason) == nodes)
            for reason, nodes in Counter(counts).most_common()
        ]

    return Counts(bars(metrics.constraint_filtered), bars(metrics.dimension_exhausted), metrics.quota_exhausted or [])


def analyse(request: HttpRequest, accounts: Sequence[Account], reported: Mapping[str, Metrics] = {}) -> Analysis | None:
    """Of the group that the address names, or the first. `reported` are an evaluation's own metrics, by group."""
    if not accounts:
        return None
    groups = sorted(accounts, key=lambda each: not each.missing)
    account = next((each for each in groups if each.group == asked(request, "group")), groups[0])
    query = NodeQuery(
        asked(request, "node").strip(),
        asked(request, "reason"),
        step=asked(request, "step"),
        search=asked(request, "q"),
    )
    matching = explain_group(account, replace(query, limit=0)).nodes_matching
    page = paged(request, range(matching), _NODES_A_PAGE, _lack_table(account, replace(query, limit=matching)))
    group = explain_group(account, replace(query, offset=(page.number - 1) * _NODES_A_PAGE, limit=_NODES_A_PAGE))
    steps = _numbered(group.funnel)
    return Analysis(
        name=account.group,
        groups=groups,
        group=group,
        steps=steps,
        left=group.funnel[-1].left if steps else group.node_count,
        counts=counts_of(reported.get(account.group) or _as_metrics(group), group.funnel),
        counts_reported=account.group in reported,
        map=_map_by_reason(request, account, steps),
        page=page,
        kept=filters(request, "group", "view", "step", "reason"),
        why_not=f"?{urlencode({'job': '/'.join(account.job_key)})}",
    )


def _lack_table(account: Account, query: NodeQuery) -> Table:
    """A row for each reason of each node, and one for a node that has none."""

    def rows() -> Iterator[Cells]:
        for node in explain_group(account, query).nodes:
            reasons: list[Cells] = [
                (why.kind, why.reason, why.needed, "" if why.have is None else why.have, why.text)
                for why in node.reasons
            ]
            yield from ((account.group, node.name, node.id, *cells) for cells in reasons or [("fits", "", "", "", "")])

    return Table("node-reasons", "Group, Node, ID, Kind, Reason, Needed, Has, In words", rows)


def _numbered(steps: list[FunnelStep]) -> list[NumberedFunnelStep]:
    seen: Counter[str] = Counter()
    numbered = []
    for number, step in enumerate(steps, 1):
        numbered.append(NumberedFunnelStep(number, f"{step.kind} shade{seen[step.kind] % _SHADES}", step))
        seen[step.kind] += 1
    return numbered


def _as_metrics(group: GroupExplanation) -> Metrics:
    def removed(kind: str) -> dict[str, int]:
        return {step.reason: step.removed for step in group.funnel if step.kind == kind}

    return Metrics(
        nodes_evaluated=group.node_count - sum(removed("unavailable").values()),
        constraint_filtered=removed("filtered"),
        dimension_exhausted=removed("exhausted"),
        quota_exhausted=[
            f"{shortfall.dimension} exhausted ({shortfall.needed} needed > {shortfall.limit} limit)"
            for shortfall in group.quota
        ],
    )


def _map_by_reason(request: HttpRequest, account: Account, steps: list[NumberedFunnelStep]) -> NodeMap:
    step_of, kept = funnel(account)[1], filters(request, "group", "view")

    def draw(at: int) -> Square:
        node = account.nodes[at]
        url = f"?{urlencode(kept | {'node': node.id})}#nodes"
        if step_of[at] < 0:
            return Square("fits", "✓", f"{node.name} has room", url)
        step = steps[step_of[at]]
        return Square(step.shade, str(step.number), f"{node.name}: the job needs {step.facts.text}", url)

    return node_map(account.nodes, account.nearest_first, step_of, draw, _MOST_SQUARES)
