"""Which jobs a change would help, move or strand."""

from collections import Counter

from msgspec.structs import replace

from cluster.spec.base import JobKey
from cluster.spec.change import Change
from cluster.spec.errors import Invalid
from cluster.spec.standing import counted
from scheduler.engine.reconcile.changes import UPDATED
from scheduler.explain.answers import JobImpact, WhatIf
from scheduler.explain.diagnosis import diagnose, summary_of
from scheduler.explain.outcome import accounts_of
from scheduler.explain.simulation import Budget, OverBudget, Simulation
from scheduler.explain.wording import listed
from scheduler.explain.world import World

_WORK = 20_000
_DESTINATIONS_NAMED = 5
_REASONS_GIVEN = 50


def what_if(world: World, change: Change) -> WhatIf:
    try:
        simulation = Simulation(world, change, Budget(_WORK))
        simulation.run()
    except OverBudget:
        raise Invalid("This change displaces too much work for one what-if: try it in parts") from None
    jobs = impacts(simulation, change.job.key if change.job else None)
    explained = [_with_reason(simulation, one) for one in jobs[:_REASONS_GIVEN]]
    return WhatIf(_summary(jobs), explained + jobs[_REASONS_GIVEN:])


def _with_reason(simulation: Simulation, job: JobImpact) -> JobImpact:
    accounts = accounts_of(simulation.plans[job.namespace, job.id][-1], unsubmitted=True) if job.missing_after else []
    return replace(job, reason=summary_of([diagnose(one) for one in accounts if one.missing]))


def impacts(simulation: Simulation, submitted: JobKey | None = None) -> list[JobImpact]:
    """Of each job that the change touches, the worst hit first."""
    evictions = Counter(victim.job_key for victim in simulation.victims)
    found = []
    for key, plans in simulation.plans.items():
        placements = [one for plan in plans for one in plan.placements]
        stops = sum(
            one.description != UPDATED for plan in plans for some in plan.changes.values() for one in some.stops
        )
        waiter = simulation.world.waiters.get(key)
        before, after = waiter.missing if waiter else 0, simulation.missing(key)
        everywhere = any(plan.state.job and plan.state.job.on_every_node for plan in plans)
        moved = 0 if everywhere else min(len(placements), stops + evictions[key])
        if placements or stops or evictions[key] or before != after or key == submitted:
            names = list(dict.fromkeys(one.node.name for one in placements))[:_DESTINATIONS_NAMED]
            stopped = max(stops - moved - max(after - before, 0), 0)
            found.append(
                JobImpact(key[1], key[0], before, after, moved, len(placements) - moved, evictions[key], stopped, names)
            )
    return sorted(found, key=lambda one: (min(one.missing_before - one.missing_after, 0), one.namespace, one.id))


def _summary(jobs: list[JobImpact]) -> str:
    def part(amounts: list[int], fate: str) -> str:
        names = [job.id for job, amount in zip(jobs, amounts, strict=True) if amount > 0]
        total = sum(amount for amount in amounts if amount > 0)
        return f"{counted(total, 'allocation')} of {listed(names)} would {fate}" if names else ""

    parts = [
        part([job.missing_after - job.missing_before for job in jobs], "be left without a node"),
        part([job.placed for job in jobs], "be placed"),
        part([job.moved for job in jobs], "move"),
        part([job.evicted for job in jobs], "be evicted"),
        part([job.stopped for job in jobs], "stop"),
    ]
    return ("; ".join(filter(None, parts)) or "No allocation would be placed, moved or stopped") + "."
