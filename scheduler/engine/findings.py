"""What a check finds. Metrics, funnels, node tables and remedies all derive from these, so they can't disagree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from cluster.spec.job import Constraint
from cluster.spec.metrics import Kind
from scheduler.engine.fleet import Column, Mask, Numbers, Positions, V


class Need(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a check asks of a node. It is worded only at the edge."""

    check: str  # its key in the registry of `scheduler.explain.checks`
    kind: Kind
    reason: str  # Nomad's string for it
    subject: str = ""  # the attribute, driver, volume, device or port label
    needed: int | str = ""
    constraint: Constraint | None = None
    names_node: bool = False  # Nomad's string ends in the ID of each node that fails

    def reason_on(self, node_id: str, seen: "Seen") -> str:
        reason = seen.reason or self.reason
        return f"{reason} {node_id}" if self.names_node else reason


class Seen(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    """What a node has, where that is not a number."""

    value: str | None
    detail: str | None = ""
    reason: str = ""  # where Nomad's string names the value


@dataclass(frozen=True, eq=False)
class Finding:
    need: Need
    passed: Mask
    have: Numbers | Positions  # an amount for each node or, with `seen`, a code into that
    seen: Sequence[Seen] | None = None
    each: Numbers | None = None  # the amount needed, where it differs from node to node
    room: Callable[[Positions], Numbers] | None = None  # how many allocations it lets these nodes take; None: any
    left: Numbers | None = None  # how many more the nodes with each code may take between them
    stays: Mask | bool | None = None  # where an allocation that is already there may stay, if not where it passes
    means_done: bool = False  # a node fails it by having the job's allocation already, and so is still in scope
    preemptible: bool = True  # whether allocations may be evicted to pass it


def everywhere(need: Need, size: int, passes: bool, seen: Seen) -> Finding:
    """A finding that is the same on every node."""
    return Finding(need, np.full(size, passes), np.zeros(size, np.intp), [seen])


def shortage(need: Need, have: Numbers, each: Numbers | None = None, *, preemptible: bool = True) -> Finding:
    """A finding about an amount that each allocation uses up."""
    needed = int(need.needed) if each is None else each

    def room(at: Positions) -> Numbers:
        return have[at] // (max(needed, 1) if isinstance(needed, int) else np.maximum(needed[at], 1))

    return Finding(need, have >= needed, have, each=each, room=room, preemptible=preemptible)


def judged(need: Need, column: Column[V], judge: Callable[[V], tuple[bool, Seen]]) -> Finding:
    """A finding about a property of the node, judged once for each distinct value."""
    verdicts = [judge(value) for value in column.values]
    passed = np.array([passes for passes, _ in verdicts], dtype=np.bool_)
    return Finding(need, passed[column.codes], column.codes, [seen for _, seen in verdicts])


def one_each(at: Positions) -> Numbers:
    return np.ones(len(at), np.int64)
