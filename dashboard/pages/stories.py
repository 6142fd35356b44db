"""An evaluation in words: what set it off, what came of it, and how it is linked to others."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.db.models import Count

from cluster import models
from cluster.spec.base import JobKey
from cluster.spec.evaluation import Evaluation, GroupUpdates
from cluster.spec.metrics import Metrics
from cluster.spec.times import unix_ns
from dashboard.pages.analysis import Counts, counts_of

TRIGGERS = {
    "job-register": "Job submitted",
    "job-deregister": "Job stopped",
    "job-scaling": "Job scaled",
    "periodic-job": "Periodic launch",
    "queued-allocs": "Wait for a place",
    "node-update": "Node changed",
    "node-drain": "Node drained",
    "alloc-stop": "Allocation stopped",
    "alloc-failure": "Allocation failed",
    "alloc-reschedule": "Allocation rescheduled",
    "deployment-watcher": "Deployment moved on",
    "rolling-update": "Rolling update",
    "max-disconnect-timeout": "Disconnect timed out",
    "reconnect": "Node reconnected",
    "preemption": "Allocation evicted",
    "failed-follow-up": "Retry after an error",
    "max-plan-attempts": "Retry after rejected plans",
}


class Words(NamedTuple):
    placed: str
    updated: str
    stopped: str
    evicted: str
    unplaced: str


_DID = Words("placed {}", "updated {} in place", "stopped {}", "evicted {}", "could not place {}")
_WAITS = _DID._replace(unplaced="{} still to place")
WOULD = Words("{} to place", "{} to update in place", "{} to stop", "{} to evict", "{} without a node")


def deeds_of(
    updates: Collection[GroupUpdates],
    failures: Iterable[Metrics],
    words: Words,
    allocations: int = 0,
    *,
    unreplaced: int | None = None,
) -> str:
    """`unreplaced` is given for a job on every node, whose plan counts only what it placed, and each update."""
    in_place = sum(group.in_place_update for group in updates)
    planned = sum(group.place + group.canary + group.migrate + group.destructive_update for group in updates)
    if unreplaced is None:
        unplaced = sum(metrics.coalesced_failures + 1 for metrics in failures)
    else:
        unplaced = sum(max(metrics.coalesced_failures + 1, metrics.nodes_exhausted) for metrics in failures)
    # An update in place takes an allocation over, and a retry's plan leaves out what earlier tries placed.
    placed = max(planned - (unplaced if unreplaced is None else unreplaced), allocations - in_place, 0)
    stopped = sum(group.stop for group in updates) + (unreplaced or 0)
    counts = placed, in_place, stopped, sum(group.preemptions for group in updates), unplaced
    told = ", ".join(phrase.format(count) for phrase, count in zip(words, counts, strict=True) if count)
    return told or ("nothing to change" if updates else "")


class Link(NamedTuple):
    meaning: str
    target: str


@dataclass(frozen=True)
class Story:
    evaluation: Evaluation
    allocations: int = 0  # that name it as theirs

    @property
    def trigger(self) -> str:
        return TRIGGERS.get(self.evaluation.triggered_by, self.evaluation.triggered_by)

    @property
    def result(self) -> str:
        """Nomad calls an evaluation complete even where it placed nothing."""
        if self.evaluation.status != "complete":
            return self.evaluation.status
        return "fell short" if self.evaluation.failed_tg_allocs else "succeeded"

    @property
    def due(self) -> int:
        return unix_ns(self.evaluation.wait_until) if self.evaluation.status == "pending" else 0

    @cached_property
    def failures(self) -> list[tuple[str, Counts]]:
        return [(group, counts_of(metrics)) for group, metrics in self.evaluation.failed_tg_allocs.items()]

    @cached_property
    def deeds(self) -> str:
        one = self.evaluation
        if one.status == "canceled" and one.canceled_for:
            return "a later evaluation took its place"
        if one.status in ("canceled", "failed"):
            return one.status_description
        updates = list(one.plan_annotations.desired_tg_updates.values()) if one.plan_annotations else []
        return deeds_of(
            updates,
            one.failed_tg_allocs.values(),
            _WAITS if one.status == "blocked" else _DID,
            self.allocations,
            unreplaced=one.unreplaced if one.type in ("system", "sysbatch") else None,
        )

    @cached_property
    def links(self) -> list[Link]:
        one = self.evaluation
        origin = "left over from" if one.triggered_by == "queued-allocs" else "follows up on"
        targets = {
            "blocked by": one.blocked_eval,
            "canceled for": one.canceled_for,
            "followed up by": one.next_eval,
            origin: one.previous_eval,
        }
        return [Link(meaning, target) for meaning, target in targets.items() if target]


def metrics_of(evaluation_id: str) -> dict[str, Metrics]:
    """By group. A blocked evaluation of Nomad's has none until it is tried: they are on the one that made it."""
    found = models.Evaluation.find(uuid=evaluation_id)
    if found and not found.failed_tg_allocs and found.status in ("blocked", "canceled"):
        found = models.Evaluation.find(uuid=found.previous_eval)
    return found.failed_tg_allocs if found else {}


def stories_of(key: JobKey, evaluations: Collection[Evaluation]) -> list[Story]:
    """For evaluations of one job."""
    placed = dict(models.Allocation.objects.filter(models.of_job(key)).values_list("eval_id").annotate(n=Count("*")))
    return [Story(evaluation, placed.get(evaluation.id, 0)) for evaluation in evaluations]
