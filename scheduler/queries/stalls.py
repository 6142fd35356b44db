"""What is stalled now."""

from cluster.spec.base import JobKey
from cluster.transactions import reading
from scheduler.core.world import World
from scheduler.explain.answers import Stall
from scheduler.explain.stalls import KINDS, in_order, stalls_of
from scheduler.explain.stalls.base import Scene
from scheduler.store.source import read_world
from scheduler.store.suspects import suspects


@reading()
def all_stalls(namespace: str = "") -> list[Stall]:
    """Of one namespace, or of all. The gravest kind first."""
    world = read_world()
    found = {key: kinds for key, kinds in suspects(world).items() if namespace in ("", "*", key[0])}
    states = world.states(found)
    return in_order(
        stall
        for key, names in found.items()
        for stall in stalls_of(Scene(world, states[key]), [kind for kind in KINDS if kind.name in names])
    )


def stalls_of_job(world: World, key: JobKey) -> list[Stall]:
    return stalls_of(Scene(world, world.state(key)))
