"""What `why` says of stalls, and when `--healthy` has its answer."""

from collections.abc import Iterable, Iterator

from cluster.spec.base import HOUR, MINUTE, SECOND
from cluster.spec.standing import counted
from scheduler.explain.answers import Explanation, Stall

STALLS_SHOWN = 10
_NEVER_HEALTHY = ("reverted", "failing")  # whether or not they come to an end
_TIME_TO_RETRY = 5 * SECOND


def span(nanoseconds: int) -> str:
    for unit, size in (("day", 24 * HOUR), ("hour", HOUR), ("minute", MINUTE)):
        if nanoseconds >= 2 * size:
            return counted(nanoseconds // size, unit)
    return counted(max(nanoseconds // SECOND, 0), "second")


def timing(stall: Stall, now: int) -> str:
    so_far = f"It began {span(now - stall.since)} ago. " if stall.since else ""
    if not stall.until:
        return f"{so_far}It has no deadline."
    return f"{so_far}In {span(stall.until - now)}, {stall.then or 'it ends by itself'}."


def health_of(explanation: Explanation) -> bool | None:
    """None while that is still open."""
    rollout = explanation.rollout
    if explanation.state in ("failed", "stopped") or (rollout and rollout.status == "failed"):
        return False
    if any(not stall.until or stall.kind in _NEVER_HEALTHY for stall in explanation.stalls):
        return False
    return True if explanation.state == "placed" and rollout is None else None


def looks_at(explanations: Iterable[Explanation]) -> Iterator[tuple[bool, str]]:
    """For each: whether the wait is over, and how things stand. Nomad has a moment to use room that was just made."""
    untried_since = 0
    for explanation in explanations:
        untried = any(stall.kind == "not-retried" for stall in explanation.stalls)
        untried_since = (untried_since or explanation.time) if untried else 0
        too_soon = untried and explanation.time < untried_since + _TIME_TO_RETRY
        yield health_of(explanation) is not None and not too_soon, _progress_of(explanation)


def _progress_of(explanation: Explanation) -> str:
    rollout = explanation.rollout
    if rollout is None or explanation.groups or explanation.stalls:
        return explanation.summary
    groups = rollout.groups.values()
    healthy, desired = sum(group.healthy for group in groups), sum(group.desired for group in groups)
    return f"Version {rollout.version} of {explanation.job_id} is rolling out: {healthy} of {desired} healthy."
