"""When failures are a pattern: of one task that keeps restarting, or of allocations that replace one another."""

from cluster.spec.allocation import Allocation, RescheduleEvent
from cluster.spec.base import HOUR, MINUTE
from cluster.spec.tasks import TaskState
from cluster.spec.times import unix_ns

STEADY_AFTER = 10 * MINUTE  # what has run this long has recovered
BATCH_REMEMBERED = 24 * HOUR  # batch work that failed longer ago is history
IN_A_ROW = 2  # failures that make a pattern
_LONG_DELAY = MINUTE  # before a restart: one failure is then enough
FOREVER = 2**63 - 1


def failed_for_now(allocation: Allocation) -> bool:
    """It has failed, and is neither replaced nor unwanted."""
    return allocation.client_status == "failed" and allocation.desired_status == "run" and not allocation.superseded


def failed_at(allocation: Allocation) -> int:
    return allocation.finish_time or allocation.modify_time


def predecessors(allocation: Allocation, since: int = 0) -> list[RescheduleEvent]:
    """The replacements that led up to it, latest first, back to one that had run for a while before it failed."""
    events = allocation.reschedule_tracker.events if allocation.reschedule_tracker else []
    found, ended = list[RescheduleEvent](), failed_at(allocation) if allocation.ended else 0
    for event in reversed(events):
        if event.reschedule_time < since or ended - event.reschedule_time >= STEADY_AFTER:
            break
        found.append(event)
        ended = event.reschedule_time - event.delay
    return found


def restarts_until(task: TaskState) -> int:
    """Until when it counts as restarting again and again, unless it fails once more. 0 if it doesn't."""
    if task.state == "pending" and task.last_failure and task.events[-1].start_delay > _LONG_DELAY:
        return FOREVER
    if task.state == "dead" or task.restarts < IN_A_ROW:
        return 0
    failures = [event.time for event in task.events if event.cause and event.cause != "deadline"]
    if task.events and not failures:
        return 0  # it was told to restart
    latest = max(failures, default=unix_ns(task.last_restart))
    in_a_row = sum(time > latest - STEADY_AFTER for time in failures)
    if all(event.time > latest - STEADY_AFTER for event in task.events):  # the events may not reach back far enough
        in_a_row += task.restarts - sum(event.type == "Restarting" for event in task.events)
    if not latest or in_a_row < IN_A_ROW:
        return 0
    return FOREVER if task.state == "pending" else _after(max(latest, unix_ns(task.started_at)), STEADY_AFTER)


def failing_until(allocation: Allocation) -> int:
    """After this time nothing is to be said of its failures, unless it changes. 0 for most allocations."""
    if failed_for_now(allocation):
        batch = allocation.job_type in ("batch", "sysbatch")
        return _after(failed_at(allocation), BATCH_REMEMBERED) if batch else FOREVER
    if not (allocation.task_states or allocation.reschedule_tracker) or not allocation.live:
        return 0
    earlier = predecessors(allocation)
    replaced = _after(earlier[0].reschedule_time, STEADY_AFTER) if len(earlier) >= IN_A_ROW else 0
    return max([replaced, *map(restarts_until, (allocation.task_states or {}).values())])


def _after(time: int, duration: int) -> int:
    return min(time + duration, FOREVER)
