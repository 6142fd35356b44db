"""Work that waits for something other than its own placement. The step that waits says why, and a kind words it.

To add a kind, write its `KIND` and list it here, and say in `scheduler/store/suspects.py` which jobs may have it.
"""

from collections.abc import Collection, Iterable

from cluster.spec.base import JobKey
from cluster.spec.standing import counted
from scheduler.core.world import World
from scheduler.explain.answers import Stall
from scheduler.explain.stalls import disconnected, drain, failing, not_retried, overlap, reverted, rollouts, starting
from scheduler.explain.stalls.base import Kind, Scene

# The gravest first, which is the order of every list of stalls.
KINDS = (
    failing.GAVE_UP,
    failing.FAILING,
    rollouts.UNHEALTHY,
    reverted.KIND,
    starting.KIND,
    disconnected.KIND,
    drain.KIND,
    rollouts.HEALTH,
    not_retried.KIND,
    overlap.KIND,
    rollouts.PROMOTION,
    rollouts.PAUSED,
)
STALL_TITLES = {kind.name: kind.title for kind in KINDS}
_RANKS = {kind.name: rank for rank, kind in enumerate(KINDS)}
_MOST_EXPLAINED = 20  # jobs of one preview


def stalls_of(scene: Scene, kinds: Iterable[Kind] = KINDS) -> list[Stall]:
    job = scene.state.job
    return [stall for kind in kinds if job and (kind.outlasts_stop or not job.stop) for stall in kind.find(scene)]


def in_order(stalls: Iterable[Stall]) -> list[Stall]:
    """By kind; then those that someone can act on, and the longest wait, first."""
    return sorted(
        stalls, key=lambda stall: (_RANKS[stall.kind], not stall.actions, stall.since, stall.key, stall.node_id)
    )


def summary_of_stalls(stalls: Iterable[Stall]) -> str:
    """Empty if there are none."""
    jobs = len({stall.key for stall in stalls})
    return f"{counted(jobs, 'job')} {'is' if jobs == 1 else 'are'} stalled." if jobs else ""


def stalls_at_rest(world: World, rolling: Collection[JobKey]) -> list[Stall]:
    """Of every drain and silent node, and of these jobs' deployments, at the end of a dry run."""
    draining = {holding.job_key for holding in world.holdings_on(world.draining_nodes())}
    keys = sorted({*draining, *rolling, *(holding.job_key for holding in world.holdings_on(world.silent_nodes()))})
    states, stalls = world.states(keys), list[Stall]()
    for key in keys:
        kinds = [disconnected.KIND, drain.KIND, *((rollouts.UNHEALTHY, rollouts.PAUSED) if key in rolling else ())]
        stalls += stalls_of(Scene(world, states[key], at_rest=True, brief=len(stalls) >= _MOST_EXPLAINED), kinds)
    return stalls
