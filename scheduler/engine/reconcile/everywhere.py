"""Reconciles a group of a system or sysbatch job: one allocation on each node that it suits."""

import math
from collections.abc import Sequence

from cluster.spec.allocation import Allocation
from scheduler.engine.reconcile.changes import NOT_NEEDED, TAINTED, UPDATED, Changes, Slot, Stop
from scheduler.engine.reconcile.updating import Situation


def reconcile_everywhere(situation: Situation, allocations: Sequence[Allocation], changes: Changes) -> None:
    job, staying = situation.job, []
    for one in sorted(allocations, key=lambda one: one.create_index):
        if not one.live:
            if not one.next_allocation:
                _after_its_end(situation, one, changes)
        elif description := _why_stop(situation, one):
            changes.stops.append(Stop(one, description))
            changes.passed_over.add(one.node_id)
        else:
            staying.append(one)
    changes.in_place, destructive = situation.split(staying)

    canaries_wanted = _canaries_wanted(situation, len(staying), destructive)
    step = situation.step_size(allocations)
    if canaries_wanted:
        existing = sum(one.canary and not situation.outdated(one) for one in staying)
        step = min(step, max(canaries_wanted - existing, 0))
    for one in destructive[:step]:
        changes.stops.append(Stop(one, UPDATED))
        changes.by_node[one.node_id] = Slot(0, job, one, canary=canaries_wanted > 0)
    changes.ignored = len(staying) - len(changes.in_place) - len(destructive[:step])
    changes.rollout = situation.new_rollout(0, canaries_wanted)  # its total is known only after placing


def _after_its_end(situation: Situation, one: Allocation, changes: Changes) -> None:
    """A system job returns to the node. Sysbatch work that ran there is done, until its tasks change."""
    ran = situation.job.runs_to_completion and one.desired_status == "run" and one.client_status != "lost"
    if ran and not (situation.outdated(one) and situation.changed_since(one.job_version)):
        changes.passed_over.add(one.node_id)
        changes.done += 1
        return
    if ran:
        changes.stops.append(Stop(one, UPDATED))
    changes.by_node[one.node_id] = Slot(0, situation.job, one)


def _why_stop(situation: Situation, one: Allocation) -> str:
    if one.desired_transition.migrate:
        return TAINTED
    if not situation.group.count:
        return NOT_NEEDED
    if not situation.outdated(one):
        return ""
    survey, at = situation.survey, situation.snapshot.fleet.position[one.node_id]
    if not survey.in_scope[at]:
        return NOT_NEEDED
    return "" if survey.keeps[at] else UPDATED


def _canaries_wanted(situation: Situation, nodes: int, destructive: Sequence[Allocation]) -> int:
    """Canary is a percentage here, and a canary takes the place of the allocation on its node."""
    if rollout := situation.rollout:
        return rollout.desired_canaries if rollout.awaits_promotion else 0
    update = situation.strategy
    if update and destructive and situation.new_rollout(0, 0):
        return min(math.ceil(update.canary * nodes / 100), len(destructive))
    return 0
