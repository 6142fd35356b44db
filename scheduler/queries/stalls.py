"""What is stalled now. Pages and metrics ask often, so a job is looked at again only when its answer may differ."""

import math
import threading
from collections import deque
from functools import lru_cache
from typing import NamedTuple

from cluster import history
from cluster.spec.base import SECOND, JobKey
from cluster.spec.sight import Sight, is_confined, sees, sight
from cluster.transactions import reading
from scheduler.core.world import World
from scheduler.explain.answers import Stall
from scheduler.explain.stalls import KINDS, in_order, stalls_of
from scheduler.explain.stalls.base import Elsewhere, Scene
from scheduler.store.changes import changed_elsewhere_since, jobs_changed_since
from scheduler.store.source import read_world
from scheduler.store.suspects import cleared_for_now, suspects

_STEADY = frozenset(kind.name for kind in KINDS if kind.steady)
_UNSTEADY_KEPT = SECOND // 2  # enough for one page, which asks more than once


class _Look(NamedTuple):
    """At one job, for some steady kinds."""

    kinds: frozenset[str]
    stalls: list[Stall]
    good_until: float
    rests_on: frozenset[Elsewhere] = frozenset()


class _Memory(NamedTuple):
    epoch: str = ""
    as_of: int = 0  # an index
    looks: dict[JobKey, _Look] = {}
    stalls: list[Stall] = []
    good_until: float = 0  # if nothing is written


class _Memories:
    def __init__(self, most: int) -> None:
        self.lock = threading.Lock()  # so that those who ask at once share one look
        self.recent: deque[_Memory] = deque(maxlen=most)


_present = _Memories(8)  # a read that began before the last write needs an earlier one
_past = _Memories(3)  # each moment has an epoch of its own


@lru_cache(64)
def _confined(namespaces: Sight, past: bool) -> _Memories:
    """A stall's words depend on the reader, so only those with the same sight share them."""
    return _Memories(3)


@reading()
def all_stalls(namespace: str = "") -> list[Stall]:
    """Of one namespace, or of all in sight. The gravest kind first. As with snapshots, don't ask inside a write."""
    world = read_world()
    epoch, index = world.snapshot.epoch, world.snapshot.index
    memories = _past if history.viewed() else _present
    if is_confined():
        memories = _confined(sight.get(), memories is _past)
    with memories.lock:
        usable = (kept for kept in reversed(memories.recent) if kept.epoch == epoch and kept.as_of <= index)
        memory = max(usable, key=lambda kept: kept.as_of, default=_Memory())
        if memory.as_of < index or memory.good_until <= world.now:
            memories.recent.append(memory := _brought_up_to_date(memory, world))
    return [stall for stall in memory.stalls if namespace in ("", "*", stall.namespace)]


def _brought_up_to_date(memory: _Memory, world: World) -> _Memory:
    suspected = {key: kinds for key, kinds in suspects(world).items() if sees(key[0])}
    changed = jobs_changed_since(world, memory.as_of) if memory.looks else ()
    elsewhere = changed_elsewhere_since(memory.as_of) if any(look.rests_on for look in memory.looks.values()) else ()
    looks = {
        key: look
        for key, look in memory.looks.items()
        if key in suspected
        and key not in changed
        and look.rests_on.isdisjoint(elsewhere)
        and look.kinds == _STEADY & suspected[key]
        and world.now < look.good_until
    }
    for key, until in cleared_for_now(world, {key: kinds for key, kinds in suspected.items() if key not in looks}):
        looks[key] = _Look(_STEADY & suspected[key], [], until)
    unknown = [key for key, kinds in suspected.items() if key not in looks or kinds - _STEADY]
    world.source.read_ahead(unknown)
    stalls, good_until = list[Stall](), math.inf
    for key in unknown:
        scene, kinds = Scene(world, world.state(key)), [kind for kind in KINDS if kind.name in suspected[key]]
        if key not in looks:
            found = stalls_of(scene, [kind for kind in kinds if kind.steady])
            looks[key] = _Look(_STEADY & suspected[key], found, scene.good_until, frozenset(scene.rests_on))
        if others := [kind for kind in kinds if not kind.steady]:
            stalls += stalls_of(scene, others)
            good_until = world.now + _UNSTEADY_KEPT
    stalls += (stall for look in looks.values() for stall in look.stalls)
    good_until = min([good_until, *(look.good_until for look in looks.values())])
    return _Memory(world.snapshot.epoch, world.snapshot.index, looks, in_order(stalls), good_until)


def stalls_of_job(world: World, key: JobKey) -> list[Stall]:
    return stalls_of(Scene(world, world.state(key)))


@reading()
def stalls_now(key: JobKey) -> list[Stall]:
    return stalls_of_job(read_world(), key)
