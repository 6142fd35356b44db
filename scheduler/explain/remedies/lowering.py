"""Lowers a group's resources by the least that places so many more."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial

from cluster.spec.amounts import amount
from cluster.spec.job import TaskGroup
from scheduler.core.budget import work_of
from scheduler.engine.survey import Survey
from scheduler.explain.checks import LOWERABLE
from scheduler.explain.checks.fixes import Weight
from scheduler.explain.headroom import Room
from scheduler.explain.remedies.drafts import Draft, DryRuns, Step, Trial
from scheduler.explain.wording import listed

_SHARES = 10_000


def _greatest(enough: Callable[[int], bool], low: int, high: int) -> int:
    """The greatest number from `low` to `high` that is small enough; `low - 1` if none is."""
    return low - 1 + bisect_left(range(low, high + 1), True, key=lambda number: not enough(number))


def _lowered(draft: Draft, group: TaskGroup, dimension: str, most: int) -> Draft:
    """The largest tasks give way first."""
    resource = LOWERABLE[dimension]
    old = resource.total(group)
    if most >= old:
        return draft
    cap = _greatest(lambda cap: resource.total(group, cap) <= most, resource.least_cap(group), old)
    new = resource.total(group, cap)
    text = f"lower {dimension} from {old} to {amount(dimension, new)}"
    if len(group.tasks) > 1 and (names := resource.tasks_over(group, cap)):
        text += f" ({listed(names)} at {amount(dimension, cap)})"
    if len(draft.job.task_groups) > 1:
        text += f" in group {group.name}"
    drastic = Step(f"{text}, a drastic cut of {100 * (old - new) // old}%", Weight.DRASTIC)
    step = drastic if 2 * new < old else Step(text, Weight.WIDEN)
    return draft.with_job(resource.capped(draft.job, group.name, cap), step)


def lower(runs: DryRuns, trial: Trial, dimensions: tuple[str, ...], gain: int) -> Trial | None:
    """Works the amounts out from the nodes' free room, and then lets dry runs confirm or correct them."""
    group, failure = trial.draft.job.group(runs.group), trial.failure
    if group is None or failure is None:
        return None
    by_cores = "cpu" in dimensions and LOWERABLE["cores"].can_lower(group)  # the MHz that it lacks are its cores'
    dimensions += ("cores",) * by_cores
    asked = {name: LOWERABLE[name].total(group) for name in dimensions if LOWERABLE[name].can_lower(group)}
    least = {name: LOWERABLE[name].total(group, LOWERABLE[name].least_cap(group)) for name in asked}
    if not asked:
        return None
    own = [new.holding for new in trial.plan.placements if new.holding.group == group.name]
    wanted = len(own) + gain
    if runs.to_rest:  # a rollout that stops at a later step is no better off
        own = [held for held in failure.survey.snapshot.usage.of_job[trial.draft.job.key] if held.group == group.name]
        gain = max(gain, trial.blocked + trial.behind)
        wanted = len(own) + failure.missing if failure.survey.ask.on_every_node else group.count
    before = failure.survey.snapshot.with_holdings(removed=own)
    runs.budget.spend(work_of(before, 1 + len(asked), len(own)))
    amounts = _guess(Room(Survey.of(before, failure.survey.ask), tuple(asked)), asked, least, wanted)
    amounts = amounts or (asked if by_cores else None)
    if amounts is None or (amounts == asked and not (runs.to_rest or by_cores)):
        return None

    def attempt(**changed: int) -> Trial | None:
        draft = trial.draft
        for dimension, most in (amounts | changed).items():
            draft = _lowered(draft, group, dimension, most)
        result = runs.run(draft)
        return result if result.missing <= trial.missing - gain else None

    if amounts != asked and (confirmed := attempt()):
        return confirmed
    last = "cores" if by_cores else min(amounts, key=lambda name: amounts[name] / asked[name])
    if not attempt(**{last: least[last]}):
        return None
    return attempt(**{last: _greatest(lambda number: bool(attempt(**{last: number})), least[last], amounts[last])})


def _guess(room: Room, asked: dict[str, int], least: dict[str, int], wanted: int) -> dict[str, int] | None:
    """All are cut by the same share, and then each is given back as much as it can have."""

    def cut(share: int) -> dict[str, int]:
        return {name: max(asked[name] * share // _SHARES, least[name]) for name in asked}

    share = _greatest(lambda share: room.in_all(cut(share)) >= wanted, 0, _SHARES)
    if share < 0:
        return None
    amounts = cut(share)

    def enough(dimension: str, number: int) -> bool:
        return room.in_all({**amounts, dimension: number}) >= wanted

    for name in asked:
        amounts[name] = _greatest(partial(enough, name), amounts[name], asked[name])
    return amounts
