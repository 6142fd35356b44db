"""The one event behind many blocked jobs. It is found without a dry run, and undoing it is then tried in one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from cluster.spec.errors import Refusal
from cluster.spec.standing import counted
from scheduler.core.budget import Budget, OverBudget
from scheduler.core.simulation import Simulation
from scheduler.explain.answers import ClusterRemedy, NamedJob, RootCause
from scheduler.explain.previews import Baseline, interruption_of
from scheduler.explain.remedies.instructions import with_instructions
from scheduler.explain.remedies.offers import harm_to
from scheduler.explain.roots.base import DOWN, DRAINED, TAKEN, Blocked, Root, Undoing

ROOT_CAUSES = (DOWN, DRAINED, TAKEN)
FEWEST_JOBS = 2
_JOBS_NAMED, _NODES_NAMED = 10, 100


def leading(roots: Iterable[Root], blocked: Sequence[Blocked]) -> Root | None:
    """The first that blocks several jobs, and no fewer than any cause does among the rest."""
    for root in roots:
        rest = Counter(job.cause for job in blocked if job.key not in root.jobs)
        if len(root.jobs) >= max(FEWEST_JOBS, *rest.values(), 0):
            return root
    return None


def told(root: Root, stuck: int) -> RootCause:
    """`stuck` counts all stuck jobs, of which it blocks some."""
    jobs = counted(stuck, "job") if len(root.jobs) == stuck else f"{len(root.jobs)} of the {stuck} waiting jobs"
    return RootCause(
        root.cause,
        f"{root.text}, which blocks {jobs}.",
        root.since,
        len(root.jobs),
        [NamedJob(id, namespace) for namespace, id in sorted(root.jobs)[:_JOBS_NAMED]],
        [node.id for node in root.nodes[:_NODES_NAMED]],
        NamedJob(root.taker.id, root.taker.namespace) if root.taker else None,
    )


def undone(root: Root, baseline: Baseline, most_work: float) -> ClusterRemedy | None:
    """The mildest undoing that frees all of its jobs; else the one that frees the most."""
    best = None
    for undoing in root.undoings:
        with suppress(OverBudget, Refusal):
            remedy = _tried(root, undoing, baseline, Budget(most_work))
            if remedy and (best is None or len(remedy.frees) > len(best.frees)):
                best = remedy
        if best and root.jobs <= {job.key for job in best.frees}:
            break
    return best


def _tried(root: Root, undoing: Undoing, baseline: Baseline, budget: Budget) -> ClusterRemedy | None:
    simulation = Simulation(baseline.world, budget)
    simulation.change(undoing.change)
    simulation.run()
    taker = root.taker.key if root.taker else None
    impacts = [job for job in baseline.impacts(simulation) if not job.anyway]
    gainers = [job for job in impacts if job.missing_after < job.missing_before and job.key != taker]
    frees = [job for job in gainers if not job.missing_after]
    if not any(job.key in root.jobs for job in frees):
        return None
    dark = [job.key for job in impacts if job.interrupted and job.key != taker]
    cost = " ".join([*harm_to(impacts), *([interruption_of(dark)] if dark else [])])
    places = sum(job.missing_before - job.missing_after for job in gainers)
    remedy = with_instructions(
        ClusterRemedy(undoing.text, root.cause, undoing.change, frees, places, cost), baseline.world
    )
    return replace(remedy, commands=[*remedy.commands, *undoing.commands])
