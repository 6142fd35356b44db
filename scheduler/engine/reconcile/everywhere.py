"""Reconciles a group of a system or sysbatch job: one allocation on each node that it suits."""

import math
from collections.abc import Collection, Sequence

from cluster.spec.allocation import Allocation
from scheduler.engine.reconcile.changes import NOT_NEEDED, TAINTED, UPDATED, Changes, Slot, Stop
from scheduler.engine.reconcile.updating import Situation


def reconcile_everywhere(
    situation: Situation, allocations: Sequence[Allocation], away: Collection[str], changes: Changes
) -> None:
    """Those that are `away` stay as they are until their nodes return."""
    job, staying = situation.job, []
    for alloc in sorted(allocations, key=lambda alloc: alloc.create_index):
        if not alloc.live:
            if not alloc.next_allocation:
                _after_its_end(situation, alloc, changes)
        elif alloc.id in away and situation.group.count:
            changes.ignored += 1
        elif description := _why_stop(situation, alloc):
            changes.stops.append(Stop(alloc, description))
            changes.passed_over.add(alloc.node_id)
        else:
            staying.append(alloc)
    changes.in_place, destructive = situation.split(staying)

    canaries_wanted = _canaries_wanted(situation, len(staying), destructive)
    step = situation.step_size(allocations)
    if canaries_wanted:
        existing = sum(alloc.canary and not situation.outdated(alloc) for alloc in staying)
        step = min(step, max(canaries_wanted - existing, 0))
    for alloc in destructive[:step]:
        changes.stops.append(Stop(alloc, UPDATED))
        changes.by_node[alloc.node_id] = Slot(0, job, alloc, canary=canaries_wanted > 0)
    changes.ignored += len(staying) - len(changes.in_place) - len(destructive[:step])
    changes.rollout = situation.new_rollout(0, canaries_wanted)  # its total is known only after placing


def _after_its_end(situation: Situation, alloc: Allocation, changes: Changes) -> None:
    """A system job returns to the node. Sysbatch work that ran there is done, until its tasks change."""
    ran = situation.job.runs_to_completion and alloc.desired_status == "run" and alloc.client_status != "lost"
    if ran and not (situation.outdated(alloc) and situation.changed_since(alloc.job_version)):
        changes.passed_over.add(alloc.node_id)
        changes.done += 1
        return
    if ran:
        changes.stops.append(Stop(alloc, UPDATED))
    changes.by_node[alloc.node_id] = Slot(0, situation.job, alloc)


def _why_stop(situation: Situation, alloc: Allocation) -> str:
    if alloc.desired_transition.migrate:
        return TAINTED
    if not situation.group.count:
        return NOT_NEEDED
    if not situation.outdated(alloc):
        return ""
    survey, at = situation.survey, situation.snapshot.fleet.position[alloc.node_id]
    if not survey.in_scope[at]:
        return NOT_NEEDED
    return "" if situation.may_stay(alloc) else UPDATED


def _canaries_wanted(situation: Situation, nodes: int, destructive: Sequence[Allocation]) -> int:
    """Canary is a percentage here, and a canary takes the place of the allocation on its node."""
    if rollout := situation.rollout:
        return rollout.desired_canaries if rollout.awaits_promotion else 0
    update = situation.strategy
    if update and destructive and situation.new_rollout(0, 0):
        return min(math.ceil(update.canary * nodes / 100), len(destructive))
    return 0
