"""Remedies: the smallest changes that place what is missing. Each is run until nothing moves before it is shown."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby, islice

from cluster.spec.base import JobKey
from cluster.spec.job import Job
from cluster.spec.writes.namespaces import refusal_of
from scheduler.core.budget import Budget, OverBudget
from scheduler.core.plans import plan_now, proposed
from scheduler.core.status import is_blocked
from scheduler.core.world import World
from scheduler.explain.answers import ClusterRemedy, JobImpact, Remedy
from scheduler.explain.assessment import assess
from scheduler.explain.previews import WORK, Baseline
from scheduler.explain.remedies.drafts import Draft, DryRuns, Trial
from scheduler.explain.remedies.instructions import with_instructions
from scheduler.explain.remedies.offers import audience_of, can_be_submitted, cost_of, restarts, text_of
from scheduler.explain.remedies.search import helpful

_WORK = 600  # of the search for one group; see Budget
_FEWEST_TRIALS, _MOST_WORK = 40, 6000  # for a job so large that a few dry runs would use that up
_CONFIRMING_WORK = 3000  # for one remedy
_MOST_GROUPS = 4
_FIXES_CONFIRMED = 4
_NONE_FOUND = (
    "No remedy was found. Tried: edits to the job, changes to nodes and quotas, more nodes, moves and preemption."
)
_NONE_NEEDED = "It needs no remedy: it is placed once what is under way has ended."
_NO_NODES = "Add a node first: remedies start from the nodes that the cluster has."
_CUT_SHORT = "The search for remedies reached its limit of dry runs, so there may be others."
_NOT_SEARCHED = f"Remedies are sought for the first {_MOST_GROUPS} groups that wait."


@dataclass
class Advice:
    remedies: list[Remedy] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class _Search:
    found: list[Trial] = field(default_factory=list)
    note: str = _CUT_SHORT  # in case none is found, or whatever was


def advise(world: World, start: Draft, groups: Mapping[str, int]) -> dict[str, Advice]:
    """For each group with something missing, given how much."""
    if not len(world.snapshot.fleet):
        return {group: Advice(notes=[_NO_NODES]) for group in groups}
    baseline = Baseline(world)
    searches = {name: _search(DryRuns(world, name, Budget(_WORK)), start) for name in islice(groups, _MOST_GROUPS)}
    for_all = _for_all_groups(world, len(groups), next(iter(searches.values()))) if len(groups) > 1 else None
    advice = {group: Advice(notes=[_NOT_SEARCHED]) for group in groups}
    for group, search in searches.items():
        candidates = [*search.found, *([replace(for_all, group=group)] if for_all else [])]
        confirmed = [_confirmed(trial, baseline) for trial in _distinct(candidates)]
        helping = (trial for trial in confirmed if trial and trial.blocked < groups[group])
        offers = {trial: _remedy(trial, start, groups[group] - trial.blocked, baseline) for trial in helping}
        note, remedies = search.note if all(confirmed) else _CUT_SHORT, _safest_first(offers)
        advice[group] = Advice(remedies, [] if remedies and note == _NONE_FOUND else [note])
        if start.job.dispatched:
            advice[group] = _without_edits(advice[group], start.job)
    if refusal := refusal_of(world.namespace(start.job.namespace), start.job):
        for other in advice.values():
            other.notes.append(f"This job can't be submitted again as it is, which rules out most edits: {refusal}.")
    return advice


def _without_edits(advice: Advice, dispatched: Job) -> Advice:
    """Nomad takes no new version of a dispatched job."""
    notes = [
        f"A dispatched job can't be edited. To dispatch one that fits, edit {dispatched.parent_id} first: {edit.text}."
        for edit in [remedy for remedy in advice.remedies if remedy.change.job][:1]
    ]
    return Advice([remedy for remedy in advice.remedies if not remedy.change.job], notes + advice.notes)


def run_again(world: World, start: Draft) -> list[Remedy]:
    """For a job that has room now, but is not tried again."""
    baseline = Baseline(world)
    confirmed = (_confirmed(trial, baseline) for trial in _as_it_is(world, start) if not start.is_refused_in(world))
    return [
        _remedy(trial, start, places, baseline)
        for trial in filter(None, confirmed)
        if (places := sum(new.job_key == start.job.key for new in trial.placed))
    ]


def _as_it_is(world: World, start: Draft) -> list[Trial]:
    with suppress(OverBudget):
        return [DryRuns(world, start.job.task_groups[0].name, Budget(_WORK)).run(start)]
    return []


def _search(runs: DryRuns, draft: Draft, most_work: float = _MOST_WORK) -> _Search:
    """By glances, unless a rollout is what is held up: then only its end tells whether a draft helps."""
    search = _Search()
    with suppress(OverBudget):
        start, work = _first_trial(runs, draft)
        if start.failure is None or start.left_to_replace or start.failure.slot.relation == "update":
            runs = runs.until_rest()
            start, work = _first_trial(runs, draft)
        if not start.missing:
            return _Search(note=_NONE_NEEDED)
        if runs.to_rest:  # with a remedy, it goes on for longer than it did
            work *= 1 + start.left_to_replace / (1 + start.simulation.rounds)
        enough = max(runs.budget.left, min(work * _FEWEST_TRIALS, most_work))
        runs.budget.left = min(enough, runs.world.budget.left / 2)  # the rest is for confirming what is found
        for trial in helpful(runs, start):
            # A mirrored job may break a rule as it stands, where its Nomad has other limits.
            sound = not trial.draft.edits_job or can_be_submitted(trial.draft.job) or not can_be_submitted(draft.job)
            if sound and trial.lacking + trial.behind < start.lacking + start.behind:
                search.found.append(trial)
        search.note = _NONE_FOUND
    return search


def _first_trial(runs: DryRuns, draft: Draft) -> tuple[Trial, float]:
    """With the work that it took."""
    budget = Budget(WORK)
    return replace(runs, budget=budget).run(draft), WORK - budget.left


def _confirmed(trial: Trial, baseline: Baseline) -> Trial | None:
    """The same draft, run until nothing moves. None if that takes too long."""
    simulation = trial.simulation
    try:
        if not simulation.at_rest:
            budget = Budget(_CONFIRMING_WORK + baseline.work)
            if not simulation.can_run_on:
                return DryRuns(baseline.world, trial.group, budget, trial.others, to_rest=True).run(trial.draft)
            simulation.budget = budget
            simulation.run()
    except OverBudget:
        return None
    return replace(trial)  # without what it remembers of the glance


def _distinct(trials: Iterable[Trial]) -> list[Trial]:
    return list({frozenset(trial.draft.steps): trial for trial in trials}.values())


def _best_first(trials: Iterable[Trial], restarting: Collection[Trial] = ()) -> list[Trial]:
    """Those that weaken isolation come last, and before them those that restart work. None displaces a safer one."""

    def harm(trial: Trial) -> tuple[bool, bool]:
        return bool(trial.draft.risks), trial in restarting

    distinct = _distinct(trials)
    lean = (
        trial
        for trial in distinct
        if not any(harm(other) <= harm(trial) and _outdoes(other, trial) for other in distinct)
    )
    return sorted(lean, key=lambda trial: (harm(trial), _reach(trial), trial.draft.weight, trial.missing))


def _reach(trial: Trial) -> tuple[bool, bool]:
    """One that leaves another group waiting comes after one that doesn't, unless that is drastic."""
    return trial.draft.drastic, trial.lacking > trial.lacking_in(trial.group)


def _safest_first(offers: Mapping[Trial, Remedy]) -> list[Remedy]:
    return [offers[trial] for trial in _best_first(offers, {trial for trial in offers if offers[trial].restarts})]


def _outdoes(one: Trial, other: Trial) -> bool:
    """It places as much in fewer steps, and needs nobody else's help. Adding nodes is always worth knowing of."""
    if one.draft.adds_nodes or other.draft.adds_nodes or one.draft.drastic:
        return False
    simpler = len(one.draft.steps) < len(other.draft.steps)
    as_easy = audience_of(other.draft) in (audience_of(one.draft), "both")
    return simpler and as_easy and one.missing <= other.missing and one.lacking <= other.lacking


def _for_all_groups(world: World, groups: int, first: _Search) -> Trial | None:
    """Each group's lightest complete remedy, on top of those before it."""
    budget, search = Budget(_WORK), first
    for _ in range(groups):
        trial = next((found for found in _best_first(search.found) if not found.missing), None)
        if trial is None or not trial.lacking:
            return trial
        group = next(name for name in trial.failures if trial.lacking_in(name))
        search = _search(DryRuns(world, group, budget), trial.draft, most_work=0)
    return None


def _remedy(trial: Trial, start: Draft, places: int, baseline: Baseline) -> Remedy:
    draft, impacts = trial.draft, baseline.impacts(trial.simulation)
    remedy = Remedy(
        text_of(draft),
        trial.plan.live_in(trial.group) if trial.group in draft.nowhere else places,
        draft.change,
        audience_of(draft),
        cost_of(trial, impacts),
        draft.drastic,
        weakens_isolation=bool(draft.risks),
        restarts=restarts(trial, impacts, start.job),
        weight=draft.weight,
    )
    return with_instructions(remedy, baseline.world, start.job)


def fixes_for(
    baseline: Baseline, job: Job, others: Collection[JobKey], *, cause: str = "", spared: Collection[str] = ()
) -> Iterator[ClusterRemedy]:
    """Changes for one blocked job and others that are stuck alike, the one that frees the most first.

    None alters a node that is to be `spared`.
    """
    world = baseline.world
    _, accounts, rerun = assess(world, plan_now(world, proposed(world, job)))
    if not accounts and not rerun:
        return
    start = Draft(job, rerun=rerun, nowhere=frozenset(account.group for account in accounts if not account.missing))

    def search(others: Collection[JobKey]) -> list[Trial]:
        if not accounts:
            return _as_it_is(world, start)
        runs = DryRuns(world, accounts[0].group, Budget(_WORK / 2), others, best_only=True)
        found = _search(runs, start, _MOST_WORK / 2).found
        possible = (trial for trial in found if not (job.dispatched and trial.draft.submitted))
        return [trial for trial in possible if not any(id in spared for id in trial.draft.nodes)]

    def rank(trial: Trial) -> tuple[bool, bool, int, int]:
        """Whether to give up isolation is for the job's owner to say, so any other way comes first."""
        waiting = sum(is_blocked(trial.simulation.world, key) for key in (job.key, *others))
        return bool(trial.draft.risks), trial.draft.drastic, waiting, trial.missing

    ranked = sorted(_best_first(search(others) or (search(()) if others else [])), key=rank)
    for _, equals in groupby(ranked[:_FIXES_CONFIRMED], rank):
        yield from _confirmed_fixes(equals, baseline, job, cause)


def _confirmed_fixes(trials: Iterable[Trial], baseline: Baseline, job: Job, cause: str) -> Iterator[ClusterRemedy]:
    """Those that restart running work come last."""
    last = []
    for trial in filter(None, (_confirmed(found, baseline) for found in trials)):
        impacts = baseline.impacts(trial.simulation)
        gains = [(impact, gain) for impact in impacts if (gain := _gain(trial, impact)) > 0 and not impact.anyway]
        if places := sum(gain for _, gain in gains):
            frees = [impact for impact, _ in gains if not impact.missing_after]
            text = text_of(trial.draft, name_job=True)
            fix = ClusterRemedy(text, cause, trial.draft.change, frees, places, cost_of(trial, impacts))
            fix = with_instructions(fix, baseline.world, job)
            if restarts(trial, impacts, job):
                last.append(fix)
            else:
                yield fix
    yield from last


def _gain(trial: Trial, impact: JobImpact) -> int:
    """Of a job that nothing is queued for, all that is placed counts."""
    draft = trial.draft
    if impact.key == draft.job.key and (draft.rerun or draft.nowhere):
        return impact.placed + impact.replaced
    return impact.missing_before - impact.missing_after
