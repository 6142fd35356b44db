"""What is stalled now. Pages and metrics ask often, so a job is looked at again only when its answer may differ."""

from typing import NamedTuple

from cluster.spec.base import JobKey
from cluster.transactions import reading
from scheduler.core.world import World
from scheduler.explain.answers import Stall
from scheduler.explain.stalls import KINDS, in_order, stalls_of
from scheduler.explain.stalls.base import Scene
from scheduler.store.changes import jobs_changed_since
from scheduler.store.source import read_world
from scheduler.store.suspects import suspects

_STEADY = frozenset(kind.name for kind in KINDS if kind.steady)


class _Look(NamedTuple):
    """At one job, for some steady kinds."""

    kinds: frozenset[str]
    stalls: list[Stall]
    good_until: float


class _Memory(NamedTuple):
    epoch: str = ""
    as_of: int = 0  # an index
    time: int = 0
    looks: dict[JobKey, _Look] = {}


_memory = _Memory()  # only ever replaced whole, so threads need no lock


@reading()
def all_stalls(namespace: str = "") -> list[Stall]:
    """Of one namespace, or of all. The gravest kind first. As with snapshots, don't ask inside a write."""
    global _memory
    world = read_world()
    suspected, known = suspects(world), _still_true(world)
    looks, stalls = {}, list[Stall]()
    for key, kinds in suspected.items():
        if key in known and known[key].kinds == kinds & _STEADY:
            looks[key] = known[key]
    unknown = [key for key, kinds in suspected.items() if key not in looks or kinds - _STEADY]
    world.source.read_ahead(unknown)
    for key in unknown:
        scene = Scene(world, world.state(key))
        if key not in looks:
            steady = _STEADY & suspected[key]
            found = stalls_of(scene, [kind for kind in KINDS if kind.name in steady])
            looks[key] = _Look(steady, found, scene.good_until)
        stalls += stalls_of(scene, [kind for kind in KINDS if kind.name in suspected[key] and not kind.steady])
    _memory = _Memory(world.snapshot.epoch, world.snapshot.index, world.now, looks)
    stalls += (stall for look in looks.values() for stall in look.stalls)
    return in_order(stall for stall in stalls if namespace in ("", "*", stall.namespace))


def _still_true(world: World) -> dict[JobKey, _Look]:
    epoch, index, time, looks = _memory
    if not looks or epoch != world.snapshot.epoch or index > world.snapshot.index or time > world.now:
        return {}
    changed = jobs_changed_since(world, index) if index < world.snapshot.index else ()
    return {key: look for key, look in looks.items() if key not in changed and world.now < look.good_until}


def stalls_of_job(world: World, key: JobKey) -> list[Stall]:
    return stalls_of(Scene(world, world.state(key)))


@reading()
def stalls_now(key: JobKey) -> list[Stall]:
    return stalls_of_job(read_world(), key)
