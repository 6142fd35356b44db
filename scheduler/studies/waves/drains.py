"""The dry run of one wave: its nodes are drained with no deadline, and then take work again."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from cluster.spec.change import Change
from cluster.spec.job import Constraint
from cluster.spec.node import DrainSpec, Node
from cluster.spec.standing import counted
from cluster.spec.writes import nodes as writes
from scheduler.core.budget import Budget
from scheduler.core.simulation import Simulation
from scheduler.core.world import World
from scheduler.explain.answers import JobImpact, NamedJob
from scheduler.explain.impacts import impacts
from scheduler.explain.stalls import drain, stalls_of
from scheduler.explain.stalls.base import Scene, why_unplaced
from scheduler.explain.wording import listed
from scheduler.studies.shapes.base import EACH_NODE
from scheduler.studies.shapes.waves import Undrainable


@dataclass(frozen=True)
class Drained:
    nodes: Sequence[Node]  # as they were before
    simulation: Simulation
    jobs: list[JobImpact]  # less the jobs on every node that only leave these nodes

    @property
    def stranded(self) -> list[JobImpact]:
        return [job for job in self.jobs if job.stranded]

    @property
    def unfinished(self) -> set[str]:
        return {node.id for node in self.simulation.world.draining_nodes()} & {node.id for node in self.nodes}

    @property
    def works(self) -> bool:
        return not self.stranded and not self.unfinished

    def room_for(self) -> int:
        """How many of the nodes' allocations were no obstacle: they have moved, or go with their node."""
        before, after = self.simulation.before, self.simulation.world
        everywhere = {job.key for job in before.system_jobs()}
        staying = sum(holding.job_key not in everywhere for holding in after.holdings_on(self.nodes))
        return len(before.holdings_on(self.nodes)) - staying - sum(job.stranded for job in self.jobs)

    def at_fault(self) -> set[str]:
        """The nodes whose drains do not end, and those that the stranded allocations came from."""
        changed = self.simulation.world.changed_allocations()
        ran = self.simulation.before.snapshot.usage
        left = (old for job in self.stranded for old in changed[job.key] if ran.find(old.node_id, old.id))
        sources = {old.node_id for old in left if not old.live and not old.next_allocation}
        return (sources & {node.id for node in self.nodes}) or self.unfinished


def try_drain(world: World, nodes: Sequence[Node], budget: Budget) -> Drained:
    """On a world that is at rest. It raises `OverBudget` if it is cut off."""
    simulation, current = Simulation(world, budget), list(world.nodes([node.id for node in nodes]).values())
    draining = [(node, writes.draining(node, DrainSpec(), world.now)) for node in current]
    simulation.world.store(writes.changed(simulation.world, draining))
    simulation.run()
    jobs = impacts(simulation)
    everywhere = {job.key for job in world.jobs([job.key for job in jobs]) if job.on_every_node}
    return Drained(current, simulation, [job for job in jobs if job.evicted or job.key not in everywhere])


def reopened(drained: Drained, budget: Budget) -> World:
    """Once the nodes that took work before do so again."""
    simulation = Simulation(drained.simulation.world, budget)
    world = simulation.world
    closed = world.nodes([node.id for node in drained.nodes if node.scheduling_eligibility == "eligible"]).values()
    world.store(writes.changed(world, [(node, replace(node, scheduling_eligibility="eligible")) for node in closed]))
    simulation.run()
    return world


def drain_of(world: World, nodes: Sequence[Node]) -> Change:
    ids, fleet = [node.id for node in nodes], world.snapshot.fleet
    if fleet.once("IDs can be listed", lambda: all(re.fullmatch(r"[\w.-]+", id) for id in fleet.position)):
        return Change(drain=[Constraint(EACH_NODE, ",".join(ids), "set_contains_any")])
    return Change(drain=[Constraint(EACH_NODE, f"^({'|'.join(map(re.escape, ids))})$", "regexp")])


def running_batch_work(world: World, node: Node) -> Undrainable | None:
    """A drain waits for that, so it takes no dry run to tell."""
    keys = {holding.job_key for holding in world.holdings_on([node]) if not holding.stopping}
    jobs = sorted(state.key for state in world.states(keys).values() if state.job and state.job.runs_to_completion)
    if not jobs:
        return None
    reason = f"Its drain would wait until the batch work of {listed(id for _, id in jobs)} ends."
    return _undrainable(world, node, reason, [NamedJob(id, namespace) for namespace, id in jobs])


def why_not(drained: Drained) -> Undrainable:
    """Of a single node's drain that does not work."""
    world, [node] = drained.simulation.world, drained.nodes
    if stranded := drained.stranded:
        some = f"{counted(sum(job.stranded for job in stranded), 'allocation')} of {listed(job.id for job in stranded)}"
        reason = f"Its drain would strand {some}. {why_unplaced(world, stranded[0].key)}"
        return _undrainable(world, node, reason.strip(), [NamedJob(job.id, job.namespace) for job in stranded])
    states = world.states(sorted({holding.job_key for holding in world.holdings_on([node])})).values()
    found = (stall for state in states for stall in stalls_of(Scene(world, state, at_rest=True), [drain.KIND]))
    stalls = [stall for stall in found if stall.node_id == node.id]
    reason = f"Its drain would not end: {stalls[0].text}" if stalls else "Its drain would not end."
    return _undrainable(
        world, node, reason, list(dict.fromkeys(NamedJob(stall.job_id, stall.namespace) for stall in stalls))
    )


def _undrainable(world: World, node: Node, reason: str, jobs: list[NamedJob]) -> Undrainable:
    return Undrainable(id=node.id, name=node.name, reason=reason, jobs=jobs, change=drain_of(world, [node]))
