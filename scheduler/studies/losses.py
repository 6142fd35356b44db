"""Failure domains, and the dry run of losing one."""

import re
from contextlib import suppress
from dataclasses import dataclass

from cluster.spec.base import JobKey
from cluster.spec.change import Change
from cluster.spec.errors import Invalid
from cluster.spec.job import Constraint
from cluster.spec.node import Node
from cluster.spec.targets import is_variable, resolver
from scheduler.core.budget import Budget, OverBudget
from scheduler.core.simulation import Simulation
from scheduler.core.world import World
from scheduler.explain.answers import JobImpact
from scheduler.explain.impacts import impacts
from scheduler.explain.wording import listed
from scheduler.studies.start import after

WORK_OF_A_LOSS = 60_000  # see Budget


def domains_of(world: World, by: str) -> dict[str, list[Node]]:
    """By value, in order. Nodes that are down, or lack the property, are in none."""
    value_of, domains = resolver(by), dict[str, list[Node]]()
    for node in world.all_nodes():
        if node.status != "down" and (value := value_of(node)):
            domains.setdefault(value, []).append(node)
    return dict(sorted(domains.items()))


def require_domains(world: World, by: str) -> dict[str, list[Node]]:
    """None at all is refused: for a mistyped property, "nothing would happen" is a dangerous answer."""
    if domains := domains_of(world, by):
        return domains
    if not (up := [node for node in world.all_nodes() if node.status != "down"]):
        raise Invalid("The cluster has no node that is up")
    keys = [f"${{meta.{key}}}" for key in sorted({key for node in up for key in node.meta})]
    raise Invalid(f"No node has {by}: nodes have {listed(['${node.datacenter}', *keys], 8):.500}")


def loss_of(by: str, value: str) -> Change:
    if is_variable(value):  # it would be read as a property's name
        return Change(lose=[Constraint(by, f"^{re.escape(value)}$", "regexp")])
    return Change(lose=[Constraint(by, value, "=")])


@dataclass(frozen=True)
class Loss:
    simulation: Simulation
    jobs: list[JobImpact]  # the worst hit first

    @property
    def stranded(self) -> int:
        """Running allocations that find no other node, with those evicted to make room."""
        return sum(job.stranded for job in self.jobs)

    @property
    def dark(self) -> set[JobKey]:
        """The interrupted jobs that need not be: the group that has nothing running is a service's, and has several."""
        groups = self.simulation.uptime.interrupted_groups
        jobs = self.simulation.before.jobs({key for key, _ in groups})
        return {
            job.key
            for job in jobs
            if job.type == "service"
            and any(group.count > 1 and (job.key, group.name) in groups for group in job.task_groups)
        }

    @property
    def survived(self) -> bool:
        """Nothing is stranded, and the dry run was not cut off. Jobs may be interrupted."""
        return self.simulation.at_rest and not self.stranded


def try_loss(world: World, by: str, value: str, budget: Budget) -> Loss:
    """On a world that is at rest: whatever else moved would be blamed on the loss."""
    simulation = Simulation(world, budget)
    with suppress(OverBudget):
        simulation.change(loss_of(by, value))
        simulation.run()
    return Loss(simulation, impacts(simulation))


def finished_loss(world: World, by: str, value: str, budget: Budget) -> Loss:
    """As `try_loss`, but it raises `OverBudget` where that is cut off."""
    simulation = after(world, loss_of(by, value), budget)
    return Loss(simulation, impacts(simulation))


def work_to_prove(allocations: int) -> float:
    """For the dry runs of one prevention: many losses of a small domain, or a few of one with this many allocations."""
    return max(2500, 4 * allocations)
