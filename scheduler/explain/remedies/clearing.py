"""Fixes every check that some nodes fail at once, so that stacked blockers get one remedy."""

import dataclasses
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from msgspec.structs import replace

from scheduler.engine.fleet import UNLIMITED, Fleet, Mask, Numbers, Positions
from scheduler.engine.placer import Failure
from scheduler.explain.account import account_of
from scheduler.explain.checks.base import Check
from scheduler.explain.checks.fixes import JobFix, NodeFix, Weight
from scheduler.explain.checks.resources import Resource
from scheduler.explain.remedies.drafts import Draft, Step, Trial
from scheduler.explain.wording import listed

_KINDS_WEIGHED = 60
_MOST_NODES_CHANGED = 20


def with_fix(draft: Draft, fix: JobFix) -> Draft:
    """An edit to one of several groups names it, so that the same edit to another is a step of its own."""
    old, new = draft.job, fix.apply(draft.job)
    edited = [after.name for before, after in zip(old.task_groups, new.task_groups, strict=True) if before != after]
    confined = len(old.task_groups) > 1 and edited and replace(new, task_groups=old.task_groups) == old
    where = f" in group {listed(edited)}" if confined else ""
    return draft.with_job(new, Step(fix.text + where, fix.weight, fix.topic and fix.topic + where, fix.risk))


@dataclasses.dataclass(frozen=True)
class FixSet:
    """Fixes that leave some nodes with no failed check, but for the resources that they are short of."""

    failure: Failure
    nodes: Positions  # the roomiest first
    fixes: Sequence[JobFix | NodeFix]
    short: tuple[str, ...]

    @property
    def weight(self) -> int:
        return sum(fix.weight for fix in self.fixes) + Weight.WIDEN * len(self.short)

    @property
    def node_fixes(self) -> list[NodeFix]:
        return [fix for fix in self.fixes if isinstance(fix, NodeFix)]

    def on_job(self, draft: Draft) -> Draft:
        for fix in self.fixes:
            if isinstance(fix, JobFix):
                draft = with_fix(draft, fix)
        return draft

    def applied(self, trial: Trial) -> Draft:
        """Changes no more nodes than the missing allocations need."""
        room = np.cumsum(self.failure.survey.room(self.nodes).clip(1))
        count = min(int(np.searchsorted(room, self.failure.missing + trial.behind)) + 1, _MOST_NODES_CHANGED)
        nodes = [self.failure.survey.snapshot.fleet.nodes[at] for at in self.nodes[:count].tolist()]
        draft = self.on_job(trial.draft)
        for fix in self.node_fixes:
            nodes = [fix.apply(node) for node in nodes]
            text = fix.text(listed(node.name for node in nodes))
            draft = draft.with_nodes(nodes, Step(text, fix.weight, risk=fix.risk))
        return draft


def fix_sets(trial: Trial) -> list[FixSet]:
    """The lightest first."""
    failure = trial.failure
    if failure is None:
        return []
    survey = failure.survey
    failing = account_of(dataclasses.replace(failure, quota=[]), trial.draft.job, 0).failed
    # More nodes are no help to a job on every node: it misses those that it has.
    misses_some = survey.ask.on_every_node and failure.missing
    among = survey.feasible if misses_some else np.ones(len(survey.snapshot.fleet), np.bool_)
    if survey.fits.any():  # only a quota is in the way
        among = survey.fits
    room = survey.room(np.arange(len(among)))
    ways = (way for way in ways_past(failure, failing, among, room) if not any(fix.only_new for fix in way.node_fixes))
    return sorted(ways, key=lambda fix_set: fix_set.weight)


def ways_past(failure: Failure, failing: Sequence[Check], among: Mask, merit: Numbers) -> Iterator[FixSet]:
    """For each kind of node, the owner's way and the operator's."""
    for nodes in islice(_alike(failure.survey.snapshot.fleet, failing, among, merit), _KINDS_WEIGHED):
        at = int(nodes[0])
        failed = [check for check in failing if not check.passed[at]]
        short = tuple(dict.fromkeys(check.need.check for check in failed if isinstance(check, Resource)))
        options = [_options(failure, check, at) for check in failed if not isinstance(check, Resource)]
        if all(options):
            yield FixSet(failure, nodes, [fixes[0] for fixes in options], short)
            if any(len(fixes) > 1 for fixes in options):
                yield FixSet(failure, nodes, [fixes[-1] for fixes in options], short)


def _options(failure: Failure, check: Check, at: int) -> list[JobFix | NodeFix]:
    """A likely typo is not worth reshaping a node for."""
    own = check.job_fix(failure.survey, at)
    if own and own.weight == Weight.TYPO and check.correction and check.correction.part != "value":
        return [own]
    return [fix for fix in (own, check.fix_of_node(failure.survey, at, max(failure.missing, 1))) if fix]


def _alike(fleet: Fleet, failing: Sequence[Check], among: Mask, merit: Numbers) -> Iterator[Positions]:
    """Nodes that fail the same checks in the same way, those with the fewest failures first."""
    at = np.flatnonzero(among)
    kinds, failures = np.zeros(len(at), np.int64), np.zeros(len(at), np.int64)
    for check in failing:
        fails = ~check.passed[at]
        kinds = (
            kinds * 1_000_003 + np.broadcast_to(check.ways(fleet), len(among))[at] * fails
        )  # a hash: it may wrap around
        failures += fails * (1 if check.fixable else UNLIMITED)
    order = np.lexsort((-merit[at], kinds, failures))
    starts = np.flatnonzero(np.diff(kinds[order], prepend=-1)).tolist()
    for start, end in zip(starts, [*starts[1:], len(at)], strict=False):
        yield at[order[start:end]]
