"""Adds the fewest copies of an existing node. Their number is found by dry runs, not by summing."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import count, islice
from operator import attrgetter

import numpy as np
from msgspec import structs

from cluster.spec.base import JobKey
from cluster.spec.node import Node
from cluster.spec.quota import Quota
from cluster.spec.standing import counted
from scheduler.core.budget import work_of
from scheduler.core.demand import QuickTest
from scheduler.core.status import missing
from scheduler.engine.ask import Ask
from scheduler.engine.placer import Failure
from scheduler.engine.preempt import may_preempt
from scheduler.engine.snapshot import Snapshot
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


def add_nodes(runs: DryRuns, trial: Trial, *, for_others: bool = False) -> Trial | None:
    """`for_others`: the job has a better remedy, so nodes that only it could use are not worth counting."""
    failure = trial.failure
    if failure is None or failure.survey.ask.on_every_node or (for_others and not runs.others):
        return None
    best = trial
    for fix_set in islice(_models(trial, failure), 1 if for_others else _MODELS_TRIED):
        grown = _grow(runs, trial, fix_set, for_others)
        best = grown if grown and grown.missing < best.missing else best
        if best is not trial and best.failure is None:
            break
    return None if best is trial else best


def _models(trial: Trial, failure: Failure) -> Iterator[FixSet]:
    """Judges every node as if it were empty and taking work: the fewest changes first, then the most room."""
    snapshot = failure.survey.snapshot
    unused = Usage(np.zeros_like(snapshot.fleet.capacity))
    empty = Survey.of(replace(snapshot, usage=unused, storage=snapshot.storage.unattached()), failure.survey.ask)
    if_empty = replace(failure, survey=empty, quota=[])
    failing = [check for check in account_of(if_empty, trial.draft.job, 0).failed if not isinstance(check, State)]
    room = empty.room(np.arange(len(snapshot.fleet)))
    existing = np.arange(len(snapshot.fleet)) < len(trial.simulation.before.snapshot.fleet)  # copies come last
    merit = 2 * room + snapshot.fleet.column("node state", attrgetter("state")).where("ready".__eq__)
    pin = absent_host(empty)
    ways = ways_past(if_empty, [check for check in failing if not pin or check.need.constraint != pin], existing, merit)

    def rank(way: FixSet) -> tuple[int, int, int]:
        return sum(fix.weight for fix in way.fixes), len(way.short), -int(room[way.nodes[0]])

    return iter(sorted(ways, key=rank))


def _grow(runs: DryRuns, trial: Trial, fix_set: FixSet, for_others: bool) -> Trial | None:
    survey = fix_set.failure.survey
    model = survey.snapshot.fleet.nodes[fix_set.nodes[0]]
    draft, name = fix_set.on_job(trial.draft), model.name
    for fix in fix_set.node_fixes:
        model = fix.apply(model)
    model, sizes = _large_enough(runs, draft, model, survey)
    pin = absent_host(survey)
    but = _differences(fix_set, [*([f"the name {pin.r_target}"] if pin else []), *sizes])

    def copies(number: int) -> list[Node]:
        return list(islice(copies_of(model, survey), number))

    samples = copies(min(trial.missing, _COPIES_CHECKED))
    if trial.failure is None or not samples:
        return None
    grown = trial.failure.survey.snapshot.with_nodes(samples)
    draft, each = _suited_to(runs, trial, draft, grown, len(samples))
    unsuited = _unsuited(runs, grown, lifted(runs, draft).quota)
    if not each or (for_others and len(unsuited) == len(runs.others)):
        return None

    @cache
    def attempt(number: int) -> Trial:
        text = f"add {counted(number, 'node')} like {name}{but}"
        return runs.run(lifted(runs, draft).with_nodes(copies(number), Step(text, Weight.ADD_NODES)))

    unaided = runs.run(lifted(runs, draft))
    if not unaided.missing:
        return None
    at_least = min(max(math.ceil(_for_new_nodes(runs, unaided) / each), 1), MOST_ADDED)
    beyond_help = sum(missing(unaided.simulation.world, key) for key in unsuited)
    fewest = 1 if pin else _fewest(attempt, at_least, unaided.missing, beyond_help)
    return tightened(runs, attempt(fewest))


def _for_new_nodes(runs: DryRuns, unaided: Trial) -> int:
    """How many allocations are sure to need a new node. Other jobs ask other amounts, so with those it is unknown."""
    if runs.others or unaided.failure is None:
        return 0
    if not runs.to_rest:
        return unaided.missing
    snapshot, ask = unaided.failure.survey.snapshot, unaided.failure.survey.ask
    if may_preempt(snapshot, ask):
        return 0
    # A rollout frees room as it goes: at most all that the job holds.
    vacated = Survey.of(snapshot.with_holdings(removed=snapshot.usage.of_job[ask.job_key]), ask)
    return min(unaided.missing, ask.count) - int(vacated.room(np.flatnonzero(vacated.fits)).sum())


def _differences(fix_set: FixSet, own: list[str]) -> str:
    """Of the copies from their model, in words."""
    places = listed(fix.place for fix in fix_set.node_fixes if fix.place)
    extras = listed([*own, *(fix.result for fix in fix_set.node_fixes)], 6)
    words = " ".join(filter(None, [places, extras and f"with {extras}"]))
    return words and f", but {words}"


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
    taken = [amounts(new.allocated_resources.footprint) for new in placed if larger_anyway or new.on_every_node]
    if not taken or any(new.job_key == draft.job.key for new in placed):
        return bare
    return enlarged(model, survey.ask, np.sum(taken, axis=0).tolist())


def _suited_to(runs: DryRuns, trial: Trial, draft: Draft, snapshot: Snapshot, added: int) -> tuple[Draft, int]:
    """Drops the constraints that new nodes would fail, as one that names a host. Says how many a new node takes."""
    group, failure = draft.job.group(runs.group), trial.failure
    if group is None or failure is None:
        return draft, 0
    runs.budget.spend(work_of(snapshot, 4))
    at = np.arange(len(snapshot.fleet) - added, len(snapshot.fleet))
    survey = Survey.of(snapshot, structs.replace(Ask.of(draft.job, group), index=failure.survey.ask.index))
    for check in account_of(replace(failure, survey=survey, quota=[]), draft.job, 0).checks:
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


def _unsuited(runs: DryRuns, grown: Snapshot, lifting: Quota | None) -> list[JobKey]:
    """Those of the other jobs that could not use a new node, even if nothing else took it."""
    if lifting:
        grown = replace(grown, quotas={**grown.quotas, lifting.name: lifting})
    test, others = QuickTest(), (entry for entry in runs.world.queue.blocked.values() if entry.key in runs.others)
    return [entry.key for entry in others if not test.passes(grown, entry.demand)]


def _fewest(attempt: Callable[[int], Trial], low: int, unaided: int, beyond_help: int) -> int:
    """That do as much as any number can. None below `low` places all.

    A dry run may be a whole rollout or a whole queue, so it guesses before it halves.
    """
    tried = list(_strides(attempt, low, unaided, beyond_help))
    best = attempt(tried[-1]).missing

    def enough(number: int) -> bool:
        return attempt(number).missing <= best

    high = next(filter(enough, tried))
    low = max((number + 1 for number in tried if number < high), default=1 if best else low)
    if low <= (used := _nodes_used(attempt(high))) < high and enough(used):
        high = used
    if high == low or not enough(high - 1):
        return high
    return low + bisect_left(range(low, high - 1), True, key=enough)


def _strides(attempt: Callable[[int], Trial], number: int, unaided: int, beyond_help: int) -> Iterator[int]:
    """Each is what would do at the pace so far. There is no pace while other waiting jobs take all the nodes."""
    for least_stride in (2**power for power in count()):
        yield number
        trial = attempt(number)
        if trial.missing <= beyond_help or _nodes_used(trial) < len(trial.draft.nodes) or number == MOST_ADDED:
            return
        gain = unaided - trial.missing
        guess = math.ceil(number * (unaided - beyond_help) / gain) if gain > 0 else 4 * number
        number = min(max(guess, number + least_stride), MOST_ADDED)


def _nodes_used(trial: Trial) -> int:
    """Of the new ones. Once one is left to the system jobs alone, more would be no help."""
    return len({new.node_id for new in trial.placed if not new.on_every_node}.intersection(trial.draft.nodes))
