"""Where a change comes to rest: which jobs it helps, moves or strands, what is left waiting, and what was assumed."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from cluster.spec.base import JobKey
from cluster.spec.sight import sees
from cluster.spec.standing import counted
from scheduler.core.budget import Budget, OverBudget
from scheduler.core.simulation import Simulation
from scheduler.core.world import World
from scheduler.explain.answers import JobImpact, Stall, WhatIf
from scheduler.explain.impacts import impacts
from scheduler.explain.stalls import stalls_at_rest
from scheduler.explain.stalls.base import why_unplaced
from scheduler.explain.wording import jobs_listed, listed

WORK = 20_000  # for one preview; see Budget
BASELINE_WORK = 5_000
_REASONS_GIVEN = 50
CUT_SHORT = "The dry run reached its limit of work before things came to rest, so the end is not known."
_ALWAYS_ASSUMED = (
    "New allocations start and turn healthy, and stopped ones end.",
    "Batch work goes on running, and nothing else changes meanwhile.",
)
_ON_A_MIRROR = "Nomad chooses nodes as Placewise does. It samples them at random, so where room is tight it may differ."


class Baseline:
    """What would happen with no change at all, for which no change is to blame."""

    def __init__(self, world: World, most_work: float = BASELINE_WORK) -> None:
        self.world, self._most_work = world, most_work

    @cached_property
    def _simulation(self) -> Simulation:
        simulation = Simulation(self.world, Budget(self._most_work))
        with suppress(OverBudget):
            simulation.run()
        return simulation

    @cached_property
    def _impacts(self) -> dict[JobKey, JobImpact]:
        return {job.key: replace(job, destinations=[]) for job in impacts(self._simulation)}

    @property
    def work(self) -> float:
        """Which every simulation that runs to rest has to do too."""
        return self._most_work - self._simulation.budget.left

    def impacts(self, simulation: Simulation) -> list[JobImpact]:
        """Those that would happen anyway come last."""
        marked = (
            replace(
                job,
                anyway=job.key not in simulation.focus and replace(job, destinations=[]) == self._impacts.get(job.key),
            )
            for job in impacts(simulation)
        )
        return sorted(marked, key=lambda job: job.anyway)

    def stalls(self, simulation: Simulation, jobs: list[JobImpact]) -> list[Stall]:
        """Those that the change makes, and those of the jobs that it touches."""

        def all_in(simulation: Simulation) -> list[Stall]:
            return stalls_at_rest(simulation.world, simulation.followed) if simulation.at_rest else []

        found, touched = all_in(simulation), {job.key for job in jobs if not job.anyway}
        known = {(stall.kind, stall.key, stall.node_id) for stall in all_in(self._simulation)} if found else set()
        return [stall for stall in found if stall.key in touched or (stall.kind, stall.key, stall.node_id) not in known]


def preview_of(simulation: Simulation, baseline: Baseline) -> WhatIf:
    """Runs a simulation that has been given its change."""
    with suppress(OverBudget):
        simulation.run()
    jobs = baseline.impacts(simulation)
    stalls = baseline.stalls(simulation, jobs)
    unknown = {stall.key: stall.text for stall in stalls if stall.kind == "disconnected"}
    jobs[:_REASONS_GIVEN] = [
        replace(job, reason=why_unplaced(simulation.world, job.key) or unknown.get(job.key, ""))
        if job.missing_after and sees(job.namespace)
        else job
        for job in jobs[:_REASONS_GIVEN]
    ]
    sentences = [_summary([job for job in jobs if not job.anyway], stalls)]
    if not simulation.at_rest:
        sentences[:0] = [CUT_SHORT, "Up to there:"]
    return WhatIf(" ".join(sentences), jobs, stalls, list(_assumptions(simulation, stalls)), not simulation.at_rest)


def _summary(jobs: list[JobImpact], stalls: list[Stall]) -> str:
    def part(amounts: list[int], fate: str) -> str:
        names = jobs_listed(job.key for job, amount in zip(jobs, amounts, strict=True) if amount)
        return f"{counted(sum(amounts), 'allocation')} of {names} would {fate}" if names else ""

    parts = [
        part([job.stranded for job in jobs], "be left without a node"),
        part([job.waiting for job in jobs], "wait for a node"),
        part([job.placed for job in jobs], "be placed"),
        part([job.replaced for job in jobs], "be replaced"),
        part([job.moved for job in jobs], "move"),
        part([job.evicted for job in jobs], "be evicted"),
        part([job.stopped for job in jobs], "stop"),
    ]
    sentences = [("; ".join(filter(None, parts)) or "No allocation would be placed, moved or stopped") + "."]
    if freed := [
        job.key for job in jobs if job.missing_before and not (job.missing_after or job.placed or job.replaced)
    ]:
        sentences.append(f"{jobs_listed(freed, leading=True)} would no longer wait.")
    if dark := [job.key for job in jobs if job.interrupted]:
        sentences.append(interruption_of(dark))
    if drains := {stall.node_id for stall in stalls if stall.kind == "drain"}:
        waited_for = jobs_listed(stall.key for stall in stalls if stall.kind == "drain")
        sentences.append(f"{counted(len(drains), 'drain')} would not end, held up by {waited_for}.")
    if unknown := [stall.key for stall in stalls if stall.kind == "disconnected"]:
        sentences.append(
            f"Allocations of {jobs_listed(unknown)} would stay unknown until their node returns, or they are lost."
        )
    if halted := [stall.key for stall in stalls if stall.kind not in ("drain", "disconnected")]:
        sentences.append(f"The deployment of {jobs_listed(halted)} would not go on.")
    return " ".join(sentences)


def interruption_of(jobs: list[JobKey]) -> str:
    return f"{jobs_listed(jobs, leading=True)} would be interrupted (nothing running, at least for a moment)."


def _assumptions(simulation: Simulation, stalls: list[Stall]) -> Iterator[str]:
    world = simulation.world
    yield from _ALWAYS_ASSUMED
    if simulation.promoted:
        yield f"Someone promotes the canaries of {jobs_listed(simulation.promoted)}."
    if forced := world.nodes(simulation.forced).values():
        yield f"The drain of {listed(node.name for node in forced)} waits until its deadline, then stops what is left."
    if simulation.postponed:
        names = jobs_listed(sorted(simulation.postponed))
        yield f"Replacements for {names} wait out their delay first, and the silent node does not return meanwhile."
    if silent := world.nodes([stall.node_id for stall in stalls if stall.kind == "disconnected"]).values():
        names = listed(node.name for node in silent)
        yield f"Nothing more is heard of {names}, and the preview ends before lost_after passes."
    if simulation.held:
        yield f"The rollout of {jobs_listed(sorted(simulation.held))}, too long to run here, stands still."
    if simulation.launched:
        yield f"One launch stands for {jobs_listed(simulation.launched)}."
    if world.config.pause_eval_broker:
        yield "Scheduling, which is paused, is resumed."
    if world.source.is_mirror:
        yield _ON_A_MIRROR
