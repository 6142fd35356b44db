"""Lowers a group's resources by the least that places so many more."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from cluster.spec.allocation import peak
from cluster.spec.job import Job, TaskGroup
from scheduler.engine.survey import Survey
from scheduler.explain.checks import edits
from scheduler.explain.headroom import Room
from scheduler.explain.remedies.drafts import Bench, Draft, Step, Trial, Weight
from scheduler.explain.wording import amount, listed

_OF_TASKS = {"cpu": ("cpu", 1), "memory": ("memory_mb", 10), "cores": ("cores", 1)}  # its field, and Nomad's minimum
LOWERABLE = (*_OF_TASKS, "disk")
_LEAST_DISK_MB = 10
_SHARES = 10_000


def _greatest(enough: Callable[[int], bool], low: int, high: int) -> int:
    """The greatest number from `low` to `high` that is small enough; `low - 1` if none is."""
    return low - 1 + bisect_left(range(low, high + 1), True, key=lambda number: not enough(number))


def _total(group: TaskGroup, dimension: str, cap: int = 2**62) -> int:
    """What the group asks, were no task to ask more than `cap`."""
    if dimension == "disk":
        return min(group.ephemeral_disk.size_mb, cap)
    amounts = [(task.lifecycle, min(getattr(task.resources, _OF_TASKS[dimension][0]), cap)) for task in group.tasks]
    return sum(cores for _, cores in amounts) if dimension == "cores" else peak(amounts)


def _least_cap(group: TaskGroup, dimension: str) -> int:
    if dimension != "disk":
        return _OF_TASKS[dimension][1]
    logs = (task.log_config.max_files * task.log_config.max_file_size_mb for task in group.tasks)
    return max(_LEAST_DISK_MB, max(logs) + 1)  # the disk must be larger than any task's logs


def _capped(job: Job, name: str, dimension: str, cap: int) -> Job:
    if dimension == "disk":
        return edits.in_group(
            job, name, lambda one: replace(one, ephemeral_disk=replace(one.ephemeral_disk, size_mb=cap))
        )
    field = _OF_TASKS[dimension][0]
    return edits.in_tasks(
        job,
        name,
        lambda task: replace(
            task, resources=replace(task.resources, **{field: min(getattr(task.resources, field), cap)})
        ),
    )


def _lowered(draft: Draft, group: TaskGroup, dimension: str, most: int) -> Draft:
    """The largest tasks give way first."""
    old = _total(group, dimension)
    if most >= old:
        return draft
    cap = _greatest(lambda cap: _total(group, dimension, cap) <= most, _least_cap(group, dimension), old)
    new = _total(group, dimension, cap)
    text = f"lower {dimension} from {old} to {amount(dimension, new)}"
    if dimension in _OF_TASKS and len(group.tasks) > 1:
        names = [task.name for task in group.tasks if getattr(task.resources, _OF_TASKS[dimension][0]) > cap]
        text += f" ({listed(names)} at {amount(dimension, cap)})"
    if len(draft.job.task_groups) > 1:
        text += f" in group {group.name}"
    drastic = Step(f"{text}, a drastic cut of {100 * (old - new) // old}%", Weight.DRASTIC)
    step = drastic if 2 * new < old else Step(text, Weight.WIDEN)
    return draft.with_job(_capped(draft.job, group.name, dimension, cap), step)


def lower(bench: Bench, trial: Trial, dimensions: tuple[str, ...], gain: int) -> Trial | None:
    """Works the amounts out from the nodes' free room, and then lets dry runs confirm or correct them."""
    group, failure = trial.draft.job.group(bench.group), trial.failure
    if group is None or failure is None:
        return None
    asked = {
        one: _total(group, one)
        for one in dimensions
        if _total(group, one) and (one != "cpu" or not failure.survey.ask.cores)
    }
    least = {one: _total(group, one, _least_cap(group, one)) for one in asked}
    if not asked:
        return None
    own = [one.holding for one in trial.plan.placements if one.holding.group == group.name]
    before = failure.survey.snapshot.with_holdings(removed=own)
    bench.budget.spend(before, 1 + len(asked), len(own))
    amounts = _guess(Room(Survey.of(before, failure.survey.ask), tuple(asked)), asked, least, len(own) + gain)
    if amounts is None or amounts == asked:
        return None

    def attempt(**changed: int) -> Trial | None:
        draft = trial.draft
        for dimension, most in (amounts | changed).items():
            draft = _lowered(draft, group, dimension, most)
        result = bench.run(draft)
        return result if result.missing <= trial.missing - gain else None

    if confirmed := attempt():
        return confirmed
    last = min(amounts, key=lambda one: amounts[one] / asked[one])
    if not attempt(**{last: least[last]}):
        return None
    return attempt(**{last: _greatest(lambda number: bool(attempt(**{last: number})), least[last], amounts[last])})


def _guess(room: Room, asked: dict[str, int], least: dict[str, int], wanted: int) -> dict[str, int] | None:
    """All are cut by the same share, and then each is given back as much as it can have."""

    def cut(share: int) -> dict[str, int]:
        return {one: max(asked[one] * share // _SHARES, least[one]) for one in asked}

    share = _greatest(lambda share: room.in_all(cut(share)) >= wanted, 0, _SHARES)
    if share < 0:
        return None
    amounts = cut(share)

    def enough(dimension: str, number: int) -> bool:
        return room.in_all({**amounts, dimension: number}) >= wanted

    for one in asked:
        amounts[one] = _greatest(partial(enough, one), amounts[one], asked[one])
    return amounts
