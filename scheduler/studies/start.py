"""The state that a study starts from, and the states that it tries."""

from contextlib import suppress
from typing import NamedTuple

from cluster.spec.change import Change
from scheduler.core.budget import Budget, OverBudget
from scheduler.core.simulation import Simulation
from scheduler.core.world import World
from scheduler.engine.reconcile.changes import JobState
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


def after(world: World, change: Change, budget: Budget) -> Simulation:
    """At rest, or else it raises `OverBudget`."""
    simulation = Simulation(world, budget)
    simulation.change(change)
    simulation.run()
    return simulation


def why_unsettled(world: World, state: JobState) -> str:
    """Why no allocation of the job should be stopped for the sake of a better place; empty if one may."""
    live = [allocation for allocation in state.allocations if allocation.live]
    if state.deployment and state.deployment.active:
        return "its deployment has not ended"
    if state.job and any(allocation.job_version != state.job.version for allocation in live):
        return "it still runs an earlier version, which a move would replace"
    hosts = world.nodes({allocation.node_id for allocation in live}).values()
    if any(allocation.desired_transition.migrate for allocation in live) or any(
        node.drain or node.silent for node in hosts
    ):
        return "some of it is moving already, or is on a node that is draining or silent"
    return ""
