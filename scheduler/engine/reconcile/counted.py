"""Reconciles a group of a service or batch job: Count allocations, each under a numbered name."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, count, islice

from cluster.spec.allocation import Allocation
from cluster.spec.blocks import Disconnect
from cluster.spec.evaluation import DISCONNECT_TIMEOUT
from cluster.spec.limits import MAX_TOTAL_COUNT
from scheduler.engine.reconcile.changes import MIGRATED, NOT_NEEDED, Changes, Slot, Stop, Timer
from scheduler.engine.reconcile.disconnects import Sorted, lost_at, replacement_due, stopped_on_node_at
from scheduler.engine.reconcile.rescheduling import SLACK, due_at, left_to_deployment, policy_for
from scheduler.engine.reconcile.updating import Situation


def reconcile_counted(situation: Situation, found: Sorted, changes: Changes) -> None:
    allocations, away = found.kept, found.away
    holders = [alloc for alloc in allocations if alloc.live or _keeps_its_name(situation, alloc)]
    surplus = _surplus(situation, holders, found.lost, away)
    changes.stops += [
        Stop(alloc, NOT_NEEDED) for alloc in holders if alloc.id in surplus and alloc.desired_status == "run"
    ]
    holders = [alloc for alloc in holders if alloc.id not in surplus]
    lost = [alloc for alloc in found.lost if alloc.id not in surplus]
    lingering = _lingering(situation, allocations, lost, changes)

    moving = [alloc for alloc in holders if alloc.desired_transition.migrate and alloc.live and alloc.id not in away]
    changes.stops += [Stop(alloc, MIGRATED) for alloc in moving]
    rescheduled = _due_now(situation, holders, changes) + _unknown_due_now(situation, holders, lost, away, changes)
    leaving = {alloc.id for alloc in (*moving, *rescheduled)}
    staying = [alloc for alloc in holders if alloc.id not in leaving]
    changes.in_place, destructive = situation.split(staying)
    if away:  # the new version may have another lost_after
        block = situation.group.disconnect or Disconnect()
        changes.timers += [
            Timer(lost_at(alloc, block), DISCONNECT_TIMEOUT) for alloc in changes.in_place if alloc.id in away
        ]

    canaries_wanted = _canaries_wanted(situation, destructive)
    gated = situation.halted or canaries_wanted > 0
    followers = [
        *(_following(situation, alloc, canaries_wanted) for alloc in lost if alloc.id not in lingering),
        *(_following(situation, alloc, canaries_wanted)._replace(relation="reschedule") for alloc in rescheduled),
    ]
    named = [*holders, *lost, *(alloc for alloc in lingering.values() if alloc.ended)]
    vacant = situation.group.count - sum(not alloc.canary for alloc in named)
    unused = _unused(named)
    fresh = [] if gated else [Slot(number, situation.job) for number in islice(unused, max(vacant, 0))]
    step = 0 if gated else max(situation.step_size(allocations) - len(followers) - len(fresh), 0)
    updates = [Slot(alloc.index, situation.job, alloc, "update") for alloc in destructive[:step]]
    migrations = [
        _following(situation, alloc, canaries_wanted)
        for alloc in moving
        if not alloc.desired_transition.migrate_disable_placement
    ]
    canaries = [] if situation.halted else _new_canaries(situation, named, destructive, canaries_wanted)
    changes.slots = _renamed(situation, [*updates, *canaries, *followers, *migrations, *fresh], named, unused)
    changes.held_back = max(vacant, 0) - len(fresh)
    changes.ignored = len(staying) - len(changes.in_place) - len(updates)

    work = len(changes.in_place) + len(destructive) + len(followers) + len(migrations) + max(vacant, 0)
    changes.rollout = situation.new_rollout(work, canaries_wanted) if work else None


def _keeps_its_name(situation: Situation, alloc: Allocation) -> bool:
    """Of one that is not live: a failure that is not yet replaced does, and so does batch work that is done."""
    if alloc.next_allocation:
        return False
    batch = situation.job.runs_to_completion
    if alloc.desired_status != "run" or (batch and situation.outdated(alloc)):
        return False
    # As in Nomad, a canary that has exited is not replaced, so its deployment runs into the deadline.
    return alloc.client_status == "failed" or ((batch or alloc.canary) and alloc.client_status == "complete")


def _surplus(
    situation: Situation, holders: Sequence[Allocation], lost: Sequence[Allocation], away: Collection[str]
) -> set[str]:
    """Canaries of a rollout that is over, and whatever exceeds Count: first the namesakes of promoted ones.

    No allocation that runs is stopped for the sake of one that is `away`. Nor, as in Nomad, for a failure that is
    replaced right now, so the group may exceed Count until its next evaluation.
    """
    deployment, most, named = situation.deployment, situation.group.count, [*holders, *lost]
    rolling = deployment.id if deployment and deployment.status != "failed" else None
    canaries = [alloc for alloc in named if alloc.canary]
    surplus = {alloc.id for alloc in canaries if alloc.deployment_id != rolling}
    if not away and len(named) - len(canaries) <= most:
        return surplus
    namesakes, gone = _namesakes(situation, named), {alloc.id for alloc in lost}
    counted = [alloc for alloc in named if not alloc.canary]
    if away and most:
        surplus |= namesakes.intersection(away)
        counted = [alloc for alloc in counted if alloc.id not in away]
    if len(counted) <= most:
        return surplus

    def dispensability(alloc: Allocation) -> tuple[bool, bool, bool, bool, int]:
        """As in Nomad, a failure that waits to be rescheduled keeps its place."""
        leaving = bool(alloc.desired_transition.migrate)
        return alloc.id in namesakes, alloc.client_status != "failed", alloc.id in gone, leaving, alloc.index

    counted.sort(key=dispensability)
    due = [alloc for alloc in counted if _is_due(situation, alloc)]
    others = [alloc for alloc in counted if not _is_due(situation, alloc)]
    return surplus | {alloc.id for alloc in (*due[most:], *others[most:])}


def _namesakes(situation: Situation, allocations: Sequence[Allocation]) -> set[str]:
    """The outdated ones whose name a promoted canary has too."""
    outdated = [alloc for alloc in allocations if situation.outdated(alloc) and not alloc.canary]
    current = (alloc for alloc in allocations if alloc.live and not alloc.canary and not situation.outdated(alloc))
    promoted = {alloc.index for alloc in current} if outdated else set()
    return {alloc.id for alloc in outdated if alloc.index in promoted}


def _renamed(situation: Situation, slots: list[Slot], named: Sequence[Allocation], unused: Iterator[int]) -> list[Slot]:
    """A namesake that stayed, since the group was short, is replaced under a name of its own."""
    names = {slot.previous.name for slot in slots if slot.previous}
    namesakes = _namesakes(situation, [alloc for alloc in named if alloc.name in names])
    return [
        slot._replace(number=next(unused)) if slot.previous and slot.previous.id in namesakes else slot
        for slot in slots
    ]


def _due(situation: Situation, alloc: Allocation) -> int | None:
    """When it is to be rescheduled, if it has failed."""
    if alloc.client_status != "failed" or left_to_deployment(situation.state, alloc):
        return None
    return due_at(alloc, policy_for(situation.state, alloc), situation.now)


def _is_due(situation: Situation, alloc: Allocation) -> bool:
    return (due := _due(situation, alloc)) is not None and due <= situation.now + SLACK


def _due_now(situation: Situation, holders: Iterable[Allocation], changes: Changes) -> list[Allocation]:
    """The failed ones to replace now. Those to replace later are noted in `changes`."""
    due_now = []
    for alloc in (alloc for alloc in holders if alloc.client_status == "failed"):
        if _is_due(situation, alloc):
            due_now.append(alloc)
        elif not alloc.followup_eval_id and (due := _due(situation, alloc)) is not None:
            changes.delayed.append((alloc, due))
    return due_now


def _unknown_due_now(
    situation: Situation,
    holders: Sequence[Allocation],
    lost: Sequence[Allocation],
    away: Collection[str],
    changes: Changes,
) -> list[Allocation]:
    """As `_due_now`, for as many of those that are `away` as Count has room for."""
    if not away:
        return []
    room = situation.group.count - sum(not alloc.canary and alloc.id not in away for alloc in (*holders, *lost))
    due_now = []
    for alloc in sorted((alloc for alloc in holders if alloc.id in away), key=lambda alloc: alloc.index):
        due = replacement_due(situation.state, alloc, situation.now)
        if not isinstance(due, int) or (room <= 0 and not alloc.canary):
            continue
        room -= not alloc.canary
        if due <= situation.now + SLACK:
            due_now.append(alloc)
        else:
            changes.postponed += 1
            changes.delayed += [] if alloc.followup_eval_id else [(alloc, due)]
    return due_now


def _lingering(
    situation: Situation, allocations: Sequence[Allocation], lost: Sequence[Allocation], changes: Changes
) -> dict[str, Allocation]:
    """The lost ones that keep their names, since their nodes may not have stopped them yet."""
    if not (situation.group.disconnect and situation.group.disconnect.stop_on_client_after):
        return {}
    earlier = (alloc for alloc in allocations if alloc.client_status == "lost" and not alloc.next_allocation)
    lingering = {}
    for alloc in (*lost, *(alloc for alloc in earlier if alloc.followup_eval_id)):
        if (due := stopped_on_node_at(situation.state, alloc, situation.now)) > situation.now + SLACK:
            lingering[alloc.id] = alloc
            changes.timers += [] if alloc.ended else [Timer(due, "alloc-failure", alloc.id)]
    changes.postponed += len(lingering)
    return lingering


def _canaries_wanted(situation: Situation, destructive: Sequence[Allocation]) -> int:
    """0 once they are promoted, and where nothing is to be replaced."""
    if rollout := situation.rollout:
        return rollout.desired_canaries if rollout.awaits_promotion else 0
    update = situation.strategy
    return update.canary if update and destructive and situation.new_rollout(0, 0) else 0


def _following(situation: Situation, previous: Allocation, canaries_wanted: int) -> Slot:
    """Until a promotion, only canaries run the new version."""
    job = situation.job
    earlier = situation.state.versions.get(previous.job_version)
    if canaries_wanted and not previous.canary and earlier and earlier.group(situation.group.name):
        job = earlier
    return Slot(previous.index, job, previous, canary=previous.canary)


def _new_canaries(
    situation: Situation, holders: Sequence[Allocation], destructive: Sequence[Allocation], wanted: int
) -> list[Slot]:
    """They take the lowest names of those that they are to replace."""
    if not wanted:
        return []
    existing = Counter(alloc.index for alloc in holders if alloc.canary)
    wanted = min(wanted, MAX_TOTAL_COUNT)  # a job that was stored earlier, or mirrored, may ask for any number
    names = chain((alloc.index for alloc in destructive), _unused(holders))
    free = (number for number in names if number not in existing)
    return [Slot(number, situation.job, canary=True) for number in islice(free, max(wanted - existing.total(), 0))]


def _unused(allocations: Iterable[Allocation]) -> Iterator[int]:
    taken = {alloc.index for alloc in allocations}
    yield from (number for number in count() if number not in taken)
