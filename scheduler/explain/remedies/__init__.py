"""Remedies: the smallest changes that place what is missing, each run through the engine before it is shown."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from cluster.spec.base import JobKey
from cluster.spec.job import Job
from scheduler.explain.answers import ClusterRemedy, Remedy
from scheduler.explain.checks.fixes import Weight
from scheduler.explain.remedies.drafts import Bench, Draft, Trial
from scheduler.explain.remedies.offers import audience_of, can_be_submitted, cost_of, text_of
from scheduler.explain.remedies.search import helpful
from scheduler.explain.simulation import Budget, OverBudget, Simulation
from scheduler.explain.what_if import impacts
from scheduler.explain.world import World

_WORK = 600  # for one group; see Budget
_MOST_GROUPS = 4
_NONE_FOUND = (
    "No remedy was found. Tried: edits to the job, changes to nodes and quotas, more nodes, moves and preemption."
)
_NO_NODES = "Add a node first: remedies start from the nodes that the cluster has."
_CUT_SHORT = "The search for remedies reached its limit of dry runs, so there may be others."
_NOT_SEARCHED = f"Remedies are sought for the first {_MOST_GROUPS} groups that wait."


@dataclass
class Advice:
    remedies: list[Remedy] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class _Search:
    start: Trial | None = None
    found: list[Trial] = field(default_factory=list)
    finished: bool = False


def advise(world: World, job: Job, groups: Sequence[str]) -> dict[str, Advice]:
    """For each group with something missing."""
    if not len(world.snapshot.fleet):
        return {group: Advice(notes=[_NO_NODES]) for group in groups}
    searches = {group: _search(Bench(world, group, Budget(_WORK)), Draft(job)) for group in groups[:_MOST_GROUPS]}
    for_all = _for_all_groups(world, groups, searches[groups[0]]) if len(groups) > 1 else None
    advice = {group: Advice(notes=[_NOT_SEARCHED]) for group in groups}
    for group, search in searches.items():
        before = search.start.missing if search.start else 0
        trials = _best_first([*search.found, *([replace(for_all, group=group)] if for_all else [])])
        remedies = [_remedy(trial, before - trial.missing) for trial in trials if trial.missing < before]
        advice[group] = Advice(remedies, [_CUT_SHORT] if not search.finished else [] if remedies else [_NONE_FOUND])
    return advice


def _search(bench: Bench, draft: Draft) -> _Search:
    search = _Search()
    with suppress(OverBudget):
        search.start = start = replace(bench, budget=Budget(float("inf"))).run(draft)
        # A job so large that one dry run uses up the budget still gets a few.
        bench.budget.left += len(start.plan.placements) / 10 + len(start.plan.state.allocations) / 10
        for trial in helpful(bench, start):
            # A mirrored job may break a rule as it stands, where its Nomad has other limits.
            sound = not trial.draft.edits_job or can_be_submitted(trial.draft.job) or not can_be_submitted(draft.job)
            if sound and trial.plan.missing < start.plan.missing:
                search.found.append(trial)
        search.finished = True
    return search


def _best_first(trials: Iterable[Trial]) -> list[Trial]:
    distinct = {trial.draft.steps: trial for trial in trials}
    lean = (one for one in distinct.values() if not any(_outdoes(other, one) for other in distinct.values()))
    return sorted(lean, key=lambda trial: (trial.draft.weight, trial.missing))


def _outdoes(one: Trial, other: Trial) -> bool:
    """It places as much in fewer steps, and needs nobody else's help. Adding nodes is always worth knowing of."""
    if one.draft.adds_nodes or other.draft.adds_nodes or one.draft.drastic:
        return False
    simpler = len(one.draft.steps) < len(other.draft.steps) and audience_of(other.draft) in (
        audience_of(one.draft),
        "both",
    )
    return simpler and one.missing <= other.missing and one.plan.missing <= other.plan.missing


def _for_all_groups(world: World, groups: Sequence[str], first: _Search) -> Trial | None:
    """Each group's lightest complete remedy, on top of those before it."""
    budget, search = Budget(_WORK), first
    for _ in groups:
        trial = next((one for one in _best_first(search.found) if not one.missing), None)
        if trial is None or not trial.plan.missing:
            return trial
        group = next(name for name in trial.plan.failures if trial.plan.missing_in(name))
        search = _search(Bench(world, group, budget), trial.draft)
    return None


def _remedy(trial: Trial, places: int) -> Remedy:
    draft = trial.draft
    return Remedy(text_of(draft), places, draft.change, audience_of(draft), cost_of(trial), draft.drastic)


def free_most(world: World, cause: str, job: Job, company: Collection[JobKey]) -> ClusterRemedy | None:
    """The change that leaves the most blocked jobs with nothing missing, sought for one job and others stuck alike."""
    plan = world.plan(world.proposed(job))
    group = next((name for name in plan.failures if plan.missing_in(name)), None)
    if group is None:
        return None

    def rank(trial: Trial) -> tuple[bool, int, int, bool]:
        """Whether to give up a constraint is for the job's owner to say, so any other way comes first."""
        waiting = sum(trial.simulation.missing(key) > 0 for key in (job.key, *company))
        return trial.draft.drastic, waiting, trial.missing, any(one.weight == Weight.DROP for one in trial.draft.steps)

    found = _search(Bench(world, group, Budget(_WORK / 2), company), Draft(job)).found
    if company and not found:
        found = _search(Bench(world, group, Budget(_WORK / 2)), Draft(job)).found
    best = min(_best_first(found), key=rank, default=None)
    if best is None:
        return None
    simulation = best.simulation
    with suppress(OverBudget):  # then the jobs behind these in the queue go uncounted
        whole = Simulation(world, best.draft.change, Budget(_WORK / 2))
        whole.run()
        simulation = whole
    gains = [one for one in impacts(simulation) if one.missing_after < one.missing_before]
    places = sum(one.missing_before - one.missing_after for one in gains)
    frees = [one for one in gains if not one.missing_after]
    text = text_of(best.draft, name_job=True)
    return ClusterRemedy(text, cause, best.draft.change, frees, places, cost_of(best)) if places else None
