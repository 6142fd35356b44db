"""Adds the fewest copies of an existing node. Their number is found by dry runs, not by summing."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import islice
from operator import attrgetter

import numpy as np
from msgspec import structs

from cluster.spec.node import Node
from cluster.spec.standing import counted
from scheduler.core.budget import work_of
from scheduler.engine.ask import Ask
from scheduler.engine.placer import Failure
from scheduler.engine.survey import Survey
from scheduler.engine.usage import Usage, amounts
from scheduler.explain.account import account_of
from scheduler.explain.checks.availability import State
from scheduler.explain.checks.fixes import Weight
from scheduler.explain.remedies.clearing import FixSet, ways_past, with_fix
from scheduler.explain.remedies.copies import absent_host, copies_of, enlarged
from scheduler.explain.remedies.drafts import Draft, DryRuns, Step, Trial
from scheduler.explain.remedies.quotas import lifted, tightened
from scheduler.explain.wording import listed

MOST_ADDED = 1000
_MODELS_TRIED = 3
_COPIES_CHECKED = 10  # enough for a constraint on the last digit of a name to show


def add_nodes(runs: DryRuns, trial: Trial) -> Trial | None:
    failure = trial.failure
    if failure is None or failure.survey.ask.on_every_node:
        return None
    best = trial
    for fix_set in islice(_models(trial, failure), _MODELS_TRIED):
        grown = _grow(runs, trial, fix_set)
        best = grown if grown and grown.missing < best.missing else best
        if best is not trial and best.failure is None:
            break
    return None if best is trial else best


def _models(trial: Trial, failure: Failure) -> Iterator[FixSet]:
    """Judges every node as if it were empty and taking work: the fewest changes first, then the most room."""
    snapshot = failure.survey.snapshot
    unused = Usage(np.zeros_like(snapshot.fleet.capacity))
    empty = Survey.of(replace(snapshot, usage=unused, storage=snapshot.storage.unattached()), failure.survey.ask)
    if_empty = replace(failure, survey=empty)
    failing = [check for check in account_of(if_empty, trial.draft.job, 0).failed if not isinstance(check, State)]
    room = empty.room(np.arange(len(snapshot.fleet)))
    existing = np.arange(len(snapshot.fleet)) < len(trial.simulation.before.snapshot.fleet)  # copies come last
    merit = 2 * room + snapshot.fleet.column("node state", attrgetter("state")).where("ready".__eq__)
    pin = absent_host(empty)
    ways = ways_past(if_empty, [check for check in failing if not pin or check.need.constraint != pin], existing, merit)

    def rank(way: FixSet) -> tuple[int, int, int]:
        return sum(fix.weight for fix in way.fixes), len(way.short), -int(room[way.nodes[0]])

    return iter(sorted(ways, key=rank))


def _grow(runs: DryRuns, trial: Trial, fix_set: FixSet) -> Trial | None:
    survey = fix_set.failure.survey
    model = survey.snapshot.fleet.nodes[fix_set.nodes[0]]
    draft, name = fix_set.on_job(trial.draft), model.name
    for fix in fix_set.node_fixes:
        model = fix.apply(model)
    model, sizes = _large_enough(runs, draft, model, survey)
    pin = absent_host(survey)
    extras = listed(
        [*([f"the name {pin.r_target}"] if pin else []), *sizes, *(fix.result for fix in fix_set.node_fixes)], 6
    )

    but = " ".join(
        filter(None, [listed(fix.place for fix in fix_set.node_fixes if fix.place), extras and f"with {extras}"])
    )

    def copies(number: int) -> list[Node]:
        return list(islice(copies_of(model, survey), number))

    draft, each = _suited_to(runs, trial, draft, copies(min(trial.missing, _COPIES_CHECKED)))
    if not each:
        return None

    @cache
    def attempt(number: int) -> Trial:
        text = f"add {counted(number, 'node')} like {name}" + (but and f", but {but}")
        return runs.run(lifted(runs, draft).with_nodes(copies(number), Step(text, Weight.ADD_NODES)))

    unaided = runs.run(lifted(runs, draft)).missing
    if not unaided:
        return None
    # A rollout frees room as it goes, and other jobs ask other amounts.
    at_least = 1 if runs.to_rest or runs.others else min(math.ceil(unaided / each), MOST_ADDED)
    fewest = 1 if pin else _fewest(attempt, at_least)
    return tightened(runs, attempt(fewest))


def _large_enough(runs: DryRuns, draft: Draft, model: Node, survey: Survey) -> tuple[Node, list[str]]:
    """Enlarged only if one allocation would not fit beside the system jobs, which reach a new node first.

    One that is larger anyway also gets room for the jobs ahead in the queue, so that fewer such nodes are needed.
    """
    bare = enlarged(model, survey.ask)
    copy = next(copies_of(bare[0], survey), None)
    larger_anyway = bool(bare[1])
    others_wait = any(entry.key != draft.job.key for entry in runs.world.queue.blocked.values())
    if copy is None or not ((larger_anyway and others_wait) or runs.world.system_jobs()):
        return bare
    trial = replace(runs, to_rest=False).run(replace(lifted(runs, draft), nodes={copy.id: copy}))
    placed = [new for new in trial.placed if new.node_id == copy.id]
    taken = [amounts(new.allocated_resources.footprint()) for new in placed if larger_anyway or new.on_every_node]
    if not taken or any(new.job_key == draft.job.key for new in placed):
        return bare
    return enlarged(model, survey.ask, np.sum(taken, axis=0).tolist())


def _suited_to(runs: DryRuns, trial: Trial, draft: Draft, copies: list[Node]) -> tuple[Draft, int]:
    """Drops the constraints that new nodes would fail, as one that names a host. Says how many a new node takes."""
    group, failure = draft.job.group(runs.group), trial.failure
    if group is None or failure is None or not copies:
        return draft, 0
    snapshot = failure.survey.snapshot.with_nodes(copies)
    runs.budget.spend(work_of(snapshot, 4))
    at = np.arange(len(snapshot.fleet) - len(copies), len(snapshot.fleet))
    survey = Survey.of(snapshot, structs.replace(Ask.of(draft.job, group), index=failure.survey.ask.index))
    for check in account_of(replace(failure, survey=survey), draft.job, 0).checks:
        values = check.have[at]
        crowded = (
            check.left is not None
            and len(set(values.tolist())) == 1
            and check.left[values[0]] < failure.missing + trial.behind
        )
        if crowded or not check.passed[at].all():
            fix = check.drop_constraint(group.name)
            if fix is None:
                return draft, 0
            draft = with_fix(draft, fix)
    return draft, int(survey.room(at[:1])[0])


def _fewest(attempt: Callable[[int], Trial], low: int) -> int:
    """No number below `low` can do. Other waiting jobs may take the first nodes, so it strides on, and then halves."""
    high, stride = low, 1
    while high < MOST_ADDED and attempt(high).missing and _all_used(attempt(high)):
        high, stride = min(high + stride, MOST_ADDED), 2 * stride
    best = attempt(high).missing
    low = 1 if best else low
    return low + bisect_left(range(low, high), True, key=lambda number: attempt(number).missing <= best)


def _all_used(trial: Trial) -> bool:
    """Once a new node is left to the system jobs alone, more would be no help."""
    return {new.node_id for new in trial.placed if not new.on_every_node}.issuperset(trial.draft.nodes)
