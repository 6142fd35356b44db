"""Carrying out a remedy."""

from cluster.operations.allocations import tell_stops
from cluster.operations.write import writing
from cluster.spec.change import Change
from cluster.spec.writes.whole_change import make_change


def apply_change(change: Change) -> int:
    """All of it in one write, or none of it."""
    with writing() as write:
        make_change(write, change)
        tell_stops(write, change.stop_allocs)
        return write.index
