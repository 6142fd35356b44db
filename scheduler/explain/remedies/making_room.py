"""Room that other jobs give up: allocations that move, or that are evicted."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from msgspec import structs

from cluster.spec.allocation import Holding
from cluster.spec.scopes import PREEMPTION_FIELDS
from cluster.spec.standing import counted
from scheduler.core.status import is_blocked
from scheduler.engine.placer import Failure
from scheduler.engine.preempt import would_evict
from scheduler.engine.survey import Survey
from scheduler.explain.account import account_of
from scheduler.explain.checks.base import Exhaustible
from scheduler.explain.checks.fixes import Weight
from scheduler.explain.remedies.copies import enlarged
from scheduler.explain.remedies.drafts import DryRuns, Step, Trial
from scheduler.explain.wording import jobs_listed, listed

_NODES_TRIED = 5
_MOVES_TRIED = 6
_MOST_MOVED = 3  # from one node
_MOST_NODES_CLEARED = 3
_MOST_ENLARGED = 20


def enable_preemption(runs: DryRuns, trial: Trial) -> Trial | None:
    job, snapshot = trial.draft.job, runs.world.snapshot
    if trial.failure is None or not would_evict(trial.failure.survey):
        return None
    enabled = structs.replace(snapshot.config.preemption_config, **{PREEMPTION_FIELDS[job.type]: True})
    step = Step(f"enable preemption for {job.type} jobs, which is off", Weight.EVICT)
    return runs.run(replace(trial.draft, config=structs.replace(snapshot.config, preemption_config=enabled)).then(step))


def enlarge_nodes(runs: DryRuns, trial: Trial) -> Trial | None:
    """For a job on every node, which new nodes would not help."""
    survey = trial.failure.survey if trial.failure else None
    if survey is None or not survey.ask.on_every_node:
        return None
    snapshot, full = survey.snapshot, np.flatnonzero(survey.feasible & ~survey.fits)[:_MOST_ENLARGED].tolist()
    grown = [enlarged(snapshot.fleet.nodes[at], survey.ask, snapshot.usage.used[:, at].tolist()) for at in full]
    if not (changed := [(node, sizes) for node, sizes in grown if sizes]):
        return None
    step = Step(f"enlarge {listed(f'{node.name} to {listed(sizes)}' for node, sizes in changed)}", Weight.ADD_NODES)
    return runs.run(trial.draft.with_nodes([node for node, _ in changed], step))


def move_allocations(runs: DryRuns, trial: Trial) -> Trial | None:
    """Only where every allocation that is stopped finds another node."""
    best, moved = trial, list[Holding]()
    for _ in range(_MOST_NODES_CLEARED):
        failure = best.failure
        for more in islice(_ways_to_clear(runs, best, failure), _MOVES_TRIED) if failure else ():
            result = _stopping(runs, trial, [*moved, *more])
            stranded = any(is_blocked(result.simulation.world, holding.job_key) for holding in (*moved, *more))
            if result.missing < best.missing and not stranded:
                best, moved = result, [*moved, *more]
                break
        else:
            break
    return best if moved else None


def _stopping(runs: DryRuns, trial: Trial, holdings: list[Holding]) -> Trial:
    fleet = runs.world.snapshot.fleet
    nodes = listed(fleet.nodes[fleet.position[holding.node_id]].name for holding in holdings)
    jobs = jobs_listed(holding.job_key for holding in holdings)
    text = f"move {counted(len(holdings), 'allocation')} of {jobs} off {nodes}"
    stops = (*trial.draft.stops, *(holding.id for holding in holdings))
    return runs.run(replace(trial.draft, stops=stops).then(Step(text, Weight.MOVE)))


def _ways_to_clear(runs: DryRuns, trial: Trial, failure: Failure) -> Iterator[list[Holding]]:
    account, snapshot = account_of(failure, trial.draft.job, 0), failure.survey.snapshot
    lacking = account.exhausted
    hopeful = np.logical_and.reduce(
        [failure.survey.feasible, ~failure.survey.fits, *(check.passed_if_empty for check in lacking)]
    )
    order = account.nearest_first
    for at in order[hopeful[order]][:_NODES_TRIED].tolist():
        real = runs.world.snapshot.usage.on_node[snapshot.fleet.nodes[at].id]
        movable = [
            holding
            for holding in snapshot.holdings_at(at)
            if holding in real and not holding.stopping and holding.job_key != trial.draft.job.key
        ]
        services = {
            job.key for job in runs.world.jobs({holding.job_key for holding in movable}) if job.type == "service"
        }
        yield from _covers(
            [holding for holding in movable if holding.job_key in services],
            [check for check in lacking if not check.passed[at]],
            at,
            failure.survey,
        )


def _covers(holdings: list[Holding], lacking: list[Exhaustible], at: int, survey: Survey) -> Iterator[list[Holding]]:
    """The two smallest that each free enough; else the fewest that do together."""

    def shares(some: list[Holding]) -> list[float]:
        return [
            sum(check.held(holding, check.need, survey) for holding in some) / max(check.short_by(at), 1)
            for check in lacking
        ]

    holdings = sorted(holdings, key=lambda holding: (sum(shares([holding])), holding.id))
    if singles := [[holding] for holding in holdings if min(shares([holding])) >= 1]:
        yield from singles[:2]
        return
    for number in range(2, _MOST_MOVED + 1):
        if min(shares(holdings[-number:])) >= 1:
            yield holdings[-number:]
            return
