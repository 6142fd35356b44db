"""The state that a study starts from."""

from contextlib import suppress
from typing import NamedTuple

from scheduler.core.budget import OverBudget
from scheduler.core.simulation import Simulation
from scheduler.core.world import World
from scheduler.explain.impacts import impacts
from scheduler.explain.wording import listed
from scheduler.studies.study import Progress

_WORK = 20_000  # see Budget


class Start(NamedTuple):
    world: World
    notes: list[str]


def at_rest(world: World, progress: Progress) -> Start:
    """Once the evaluations, rollouts and drains under way have ended, so that no trial is blamed for them."""
    simulation = Simulation(world, progress.budget(_WORK))
    with suppress(OverBudget):
        simulation.run()
    if not simulation.at_rest:
        return Start(world, ["Too much is under way to see where it ends, so some of what is told may happen anyway."])
    notes = []
    if busy := [job.id for job in impacts(simulation)]:
        notes.append(f"What is under way for {listed(busy)} is taken to have ended first.")
    if simulation.held:
        notes.append(f"The rollout of {listed(id for _, id in sorted(simulation.held))} is taken to stand still.")
    return Start(simulation.world, notes)
