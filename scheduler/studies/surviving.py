"""The losses that a proposal has to survive, in the order in which they are worth trying."""

from collections.abc import Sequence
from typing import NamedTuple

from scheduler.core.budget import work_of
from scheduler.core.world import World
from scheduler.engine.fleet import Row
from scheduler.studies.effort import SURVEYS_OF_A_FORK, Effort
from scheduler.studies.losses import WORK_OF_A_LOSS, Loss, domains_of, finished_loss
from scheduler.studies.shapes.base import EACH_NODE
from scheduler.studies.survival.wording import noun_for, several

_WORK_OF_A_SAMPLE = 400  # see Budget


class Domains(NamedTuple):
    sample: list[str]  # tried for every proposal: on a small cluster, all
    rest: list[str]  # tried only for the one that is to be reported


def domains_to_lose(world: World, by: str, suspects: Sequence[str]) -> Domains:
    """Those that have failed before, then the largest. Losing one that runs only system jobs strands nothing."""
    snapshot, system = world.snapshot, {job.key for job in world.system_jobs()}
    capacity = snapshot.fleet.capacity[[Row.CPU, Row.MEMORY]]
    share = (capacity / capacity.sum(axis=1, keepdims=True).clip(1)).sum(axis=0).tolist()
    size, work = {}, {}
    for value, nodes in domains_of(world, by).items():
        if jobs := {holding.job_key for holding in world.holdings_on(nodes)} - system:
            size[value] = sum(share[snapshot.fleet.position[node.id]] for node in nodes)
            work[value] = work_of(snapshot, SURVEYS_OF_A_FORK + 2 * len(jobs))
    sample = [value for value in suspects if value in size]
    rest = sorted(size.keys() - set(sample), key=lambda value: (-size[value], -work[value], value))
    left = _WORK_OF_A_SAMPLE - sum(work[value] for value in sample)
    while rest and (work[rest[0]] <= left or not sample):
        left -= work[rest[0]]
        sample.append(rest.pop(0))
    return Domains(sample, rest)


def lose(world: World, by: str, value: str, effort: Effort) -> Loss:
    with effort.dry_run(world, WORK_OF_A_LOSS) as budget:
        return finished_loss(world, by, value, budget)


def untried_note(by: str, untried: int) -> str:
    return (
        f"The largest were tried first, and the limit of work left {several(untried, by)} whose loss was not. "
        "A study of survival tries them all, once the change is made."
    )


def domain_name(world: World, by: str, value: str) -> str:
    node = world.snapshot.fleet.node(value) if by == EACH_NODE else None
    return node.name if node else value


def any_one(by: str) -> str:
    """Such as `any one rack`."""
    return f"any one {noun_for(by)}"
