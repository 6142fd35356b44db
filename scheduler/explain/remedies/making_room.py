"""Room that other jobs give up: allocations that move, or that are evicted."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from msgspec import structs

from cluster.spec.allocation import Holding
from cluster.spec.scopes import PREEMPTION_FIELDS
from cluster.spec.standing import counted
from scheduler.engine.placer import Failure
from scheduler.engine.preempt import would_evict
from scheduler.explain.account import Evidence, account_of, held_of
from scheduler.explain.remedies.copies import enlarged
from scheduler.explain.remedies.drafts import Bench, Step, Trial, Weight
from scheduler.explain.wording import listed

_NODES_TRIED = 5
_MOVES_TRIED = 6
_MOST_MOVED = 3  # from one node
_MOST_NODES_CLEARED = 3
_MOST_ENLARGED = 20


def enable_preemption(bench: Bench, trial: Trial) -> Trial | None:
    job, snapshot = trial.draft.job, bench.world.snapshot
    if trial.failure is None or not would_evict(trial.failure.survey):
        return None
    enabled = structs.replace(snapshot.config.preemption_config, **{PREEMPTION_FIELDS[job.type]: True})
    step = Step(f"enable preemption for {job.type} jobs, which is off", Weight.EVICT)
    return bench.run(
        replace(trial.draft, config=structs.replace(snapshot.config, preemption_config=enabled)).then(step)
    )


def enlarge_nodes(bench: Bench, trial: Trial) -> Trial | None:
    """For a job on every node, which new nodes would not help."""
    survey = trial.failure.survey if trial.failure else None
    if survey is None or not survey.ask.on_every_node:
        return None
    snapshot, full = survey.snapshot, np.flatnonzero(survey.feasible & ~survey.fits)[:_MOST_ENLARGED].tolist()
    grown = [enlarged(snapshot.fleet.nodes[at], survey.ask, snapshot.usage.used[:, at].tolist()) for at in full]
    if not (changed := [(node, sizes) for node, sizes in grown if sizes]):
        return None
    step = Step(f"enlarge {listed(f'{node.name} to {listed(sizes)}' for node, sizes in changed)}", Weight.ADD_NODES)
    return bench.run(trial.draft.with_nodes([node for node, _ in changed], step))


def move_allocations(bench: Bench, trial: Trial) -> Trial | None:
    """Only where every allocation that is stopped finds another node."""
    best, moved = trial, list[Holding]()
    for _ in range(_MOST_NODES_CLEARED):
        failure = best.failure
        for more in islice(_ways_to_clear(bench, best, failure), _MOVES_TRIED) if failure else ():
            result = _stopping(bench, trial, [*moved, *more])
            stranded = any(result.simulation.plans[one.job_key][-1].missing for one in (*moved, *more))
            if result.missing < best.missing and not stranded:
                best, moved = result, [*moved, *more]
                break
        else:
            break
    return best if moved else None


def _stopping(bench: Bench, trial: Trial, holdings: list[Holding]) -> Trial:
    fleet = bench.world.snapshot.fleet
    nodes = listed(fleet.nodes[fleet.position[one.node_id]].name for one in holdings)
    text = f"move {counted(len(holdings), 'allocation')} of {listed(one.job_id for one in holdings)} off {nodes}"
    stops = (*trial.draft.stops, *(one.id for one in holdings))
    return bench.run(replace(trial.draft, stops=stops).then(Step(text, Weight.MOVE)))


def _ways_to_clear(bench: Bench, trial: Trial, failure: Failure) -> Iterator[list[Holding]]:
    account, snapshot = account_of(failure, trial.draft.job, 0), failure.survey.snapshot
    lacking = [one for one in account.evidence if one.need.kind == "exhausted" and not one.passed.all()]
    hopeful = np.logical_and.reduce(
        [failure.survey.feasible, ~failure.survey.fits, *(one.passed_if_empty for one in lacking)]
    )
    order = account.nearest_first
    for at in order[hopeful[order]][:_NODES_TRIED].tolist():
        real = bench.world.snapshot.usage.on_node[snapshot.fleet.nodes[at].id]
        movable = [
            one
            for one in snapshot.holdings_at(at)
            if one in real and not one.stopping and one.job_key != trial.draft.job.key
        ]
        services = bench.world.services({one.job_key for one in movable})
        yield from _covers(
            [one for one in movable if one.job_key in services], [one for one in lacking if not one.passed[at]], at
        )


def _covers(holdings: list[Holding], lacking: list[Evidence], at: int) -> Iterator[list[Holding]]:
    """The two smallest that each free enough; else the fewest that do together."""
    short = [1 if one.need.check == "port" else int(one.needed_at(at)) - int(one.finding.have[at]) for one in lacking]

    def shares(some: list[Holding]) -> list[float]:
        return [
            sum(held_of(held, one.need) for held in some) / max(lack, 1)
            for one, lack in zip(lacking, short, strict=True)
        ]

    holdings = sorted(holdings, key=lambda one: (sum(shares([one])), one.id))
    if singles := [[one] for one in holdings if min(shares([one])) >= 1]:
        yield from singles[:2]
        return
    for number in range(2, _MOST_MOVED + 1):
        if min(shares(holdings[-number:])) >= 1:
            yield holdings[-number:]
            return
