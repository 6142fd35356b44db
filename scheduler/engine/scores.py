"""The scores that depend on one node alone. To add one, write its function and list it in SCORES."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cluster.spec.allocation import Holding
from cluster.spec.job import Constraint
from scheduler.engine.ask import Ask
from scheduler.engine.checks import devices
from scheduler.engine.checks.distinct import own_counts
from scheduler.engine.checks.properties import matching
from scheduler.engine.cores import cpu_by_node
from scheduler.engine.fleet import Mask, Numbers, Positions, Row
from scheduler.engine.snapshot import Snapshot

Floats = NDArray[np.float64]
_LN_10 = np.log(10)  # for powers of ten, which NumPy takes several times as long over


@dataclass(frozen=True, eq=False)
class Candidates:
    """The nodes that compete for a group's allocations."""

    snapshot: Snapshot
    ask: Ask
    at: Positions  # in order of ID
    failed_on: frozenset[str] = frozenset()  # nodes where a predecessor failed
    victims: dict[int, list[Holding]] = field(default_factory=dict)  # by position, where placing would evict

    @cached_property
    def own(self) -> Numbers:
        return own_counts(self.snapshot, self.ask, stopping_too=True)[self.at]

    @cached_property
    def liking(self) -> Floats:
        """By the ask's affinities, from -1 to 1."""
        liking = np.zeros(len(self.at))
        for affinity in self.ask.affinities:
            rule = Constraint(affinity.l_target, affinity.r_target, affinity.operand)
            liking += affinity.weight * matching(self.snapshot.fleet, rule).passed[self.at]
        return liking / sum(abs(affinity.weight) for affinity in self.ask.affinities)


class Score(NamedTuple):
    name: str
    values: Floats
    counted: Mask | bool = True  # where it is part of the mean


def binpack(candidates: Candidates, added: int) -> Score:
    snapshot, ask, at = candidates.snapshot, candidates.ask, candidates.at
    cpu = cpu_by_node(snapshot, ask)[at] if ask.cores else ask.cpu(0)
    total = np.zeros(len(at))
    for row, each in ((Row.CPU, cpu), (Row.MEMORY, ask.memory_mb)):
        used = snapshot.usage.used[row][at] + (added + 1) * each
        total += np.exp(_LN_10 * (1 - used / np.maximum(snapshot.fleet.capacity[row][at], 1)))
    spreading = snapshot.config.algorithm_in(snapshot.pools.get(ask.pool)) == "spread"
    return Score("binpack", np.clip((total - 2 if spreading else 20 - total) / 18, 0, 1))


def anti_affinity(candidates: Candidates, added: int) -> Score | None:
    if candidates.ask.on_every_node or not (added or candidates.snapshot.usage.of_job[candidates.ask.job_key]):
        return None
    own = candidates.own + added
    return Score("job-anti-affinity", np.where(own > 0, -(own + 1) / max(candidates.ask.count, 1), 0.0), own > 0)


def reschedule_penalty(candidates: Candidates, added: int) -> Score | None:
    if not candidates.failed_on:
        return None
    position = candidates.snapshot.fleet.position
    failed = np.isin(candidates.at, [position[id] for id in candidates.failed_on if id in position])
    return Score("node-reschedule-penalty", np.where(failed, -1.0, 0.0), failed)


def node_affinity(candidates: Candidates, added: int) -> Score | None:
    return Score("node-affinity", candidates.liking) if candidates.ask.affinities else None


def device_affinity(candidates: Candidates, added: int) -> Score | None:
    requests = candidates.ask.devices
    if not (weights := sum(abs(affinity.weight) for request in requests for affinity in request.affinities)):
        return None
    snapshot, liking = candidates.snapshot, []
    for at in candidates.at.tolist():
        holdings = [holding for holding in snapshot.holdings_at(at) if holding not in candidates.victims.get(at, ())]
        models = snapshot.fleet.nodes[at].node_resources.devices
        made = devices.offers(models, requests * (added + 1), devices.held_devices(holdings)) or []
        liking.append(sum(offer.liking for offer in made[-len(requests) :]))
    return Score("devices", np.array(liking) / weights)


def preemption(candidates: Candidates, added: int) -> Score | None:
    if not candidates.victims:
        return None
    priorities = ([victim.priority for victim in candidates.victims[at]] for at in candidates.at.tolist())
    net = np.array([max(some) + sum(some) / max(some) for some in priorities])
    return Score("preemption", 1 / (1 + np.exp(0.0048 * (net - 2048))))


# Each gives the nodes' scores for an allocation that comes after `added` others of this run on the same node.
SCORES: tuple[Callable[[Candidates, int], Score | None], ...] = (
    binpack,
    anti_affinity,
    reschedule_penalty,
    node_affinity,
    device_affinity,
    preemption,
)
ALWAYS_SHOWN = {"job-anti-affinity": 0.0, "node-reschedule-penalty": 0.0, "node-affinity": 0.0}
