"""Clears every obstacle of some nodes at once, so that stacked blockers get one remedy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from scheduler.engine.fleet import UNLIMITED, Mask, Numbers, Positions
from scheduler.engine.placer import Failure
from scheduler.explain.account import Evidence, account_of
from scheduler.explain.remedies.drafts import Draft, Step, Trial, Weight
from scheduler.explain.remedies.job_fixes import JOB_FIXES
from scheduler.explain.remedies.lowering import LOWERABLE
from scheduler.explain.remedies.node_fixes import NODE_FIXES
from scheduler.explain.remedies.obstacles import JobFix, NodeFix, Obstacle
from scheduler.explain.wording import listed

_KINDS_WEIGHED = 60
_MOST_NODES_CHANGED = 20


@dataclass(frozen=True)
class Clearance:
    """Fixes that leave some nodes with no obstacle, but for the amounts that they are short of."""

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
                draft = draft.with_job(fix.apply(draft.job), fix.step)
        return draft

    def applied(self, draft: Draft) -> Draft:
        """Changes no more nodes than the missing allocations need."""
        room = np.cumsum(self.failure.survey.room(self.nodes).clip(1))
        count = min(int(np.searchsorted(room, self.failure.missing)) + 1, _MOST_NODES_CHANGED)
        nodes = [self.failure.survey.snapshot.fleet.nodes[at] for at in self.nodes[:count].tolist()]
        draft = self.on_job(draft)
        for fix in self.node_fixes:
            nodes = [fix.apply(node) for node in nodes]
            draft = draft.with_nodes(nodes, Step(fix.text(listed(node.name for node in nodes)), fix.weight))
        return draft


def clearances(trial: Trial) -> list[Clearance]:
    """The lightest first."""
    failure = trial.failure
    if failure is None:
        return []
    survey = failure.survey
    failing = [one for one in account_of(failure, trial.draft.job, 0).evidence if not one.passed.all()]
    # More nodes are no help to a job on every node: it misses those that it has.
    among = survey.feasible if survey.ask.on_every_node else np.ones(len(survey.snapshot.fleet), np.bool_)
    if survey.fits.any():  # only a quota is in the way
        among = survey.fits
    room = survey.room(np.arange(len(among)))
    return sorted(ways_past(failure, failing, among, room), key=lambda one: one.weight)


def ways_past(failure: Failure, failing: Sequence[Evidence], among: Mask, merit: Numbers) -> Iterator[Clearance]:
    """For each kind of node, the owner's way and the operator's."""
    for nodes in islice(_alike(failing, among, merit), _KINDS_WEIGHED):
        at = int(nodes[0])
        failed = [one for one in failing if not one.passed[at]]
        short = tuple(dict.fromkeys(one.need.check for one in failed if one.need.check in LOWERABLE))
        options = [_options(Obstacle(failure, one, at)) for one in failed if one.need.check not in LOWERABLE]
        if all(options):
            yield Clearance(failure, nodes, [some[0] for some in options], short)
            if any(len(some) > 1 for some in options):
                yield Clearance(failure, nodes, [some[-1] for some in options], short)


def _options(obstacle: Obstacle) -> list[JobFix | NodeFix]:
    """A likely typo is not worth reshaping a node for."""
    check = obstacle.need.check
    own = JOB_FIXES[check](obstacle) if check in JOB_FIXES else None
    if (
        own
        and own.weight == Weight.TYPO
        and obstacle.evidence.correction
        and obstacle.evidence.correction.part != "value"
    ):
        return [own]
    return [fix for fix in (own, NODE_FIXES[check](obstacle) if check in NODE_FIXES else None) if fix]


def _alike(failing: Sequence[Evidence], among: Mask, merit: Numbers) -> Iterator[Positions]:
    """Nodes that fail the same checks in the same way, those with the fewest failures first."""
    at = np.flatnonzero(among)
    kinds, failures = np.zeros(len(at), np.int64), np.zeros(len(at), np.int64)
    for evidence in failing:
        fails, seen = ~evidence.passed[at], evidence.finding.seen
        # Any wrong value of an attribute has the same fix, unless a corrected name would accept some.
        by_value = seen and (evidence.need.check != "constraint" or evidence.correction)
        ways = (evidence.finding.have[at] + 1) * fails if by_value else fails
        kinds = kinds * 1_000_003 + ways  # a hash: it may wrap around
        unfixable = evidence.need.check not in (*JOB_FIXES, *NODE_FIXES, *LOWERABLE)
        failures += fails * (UNLIMITED if unfixable else 1)
    order = np.lexsort((-merit[at], kinds, failures))
    starts = np.flatnonzero(np.diff(kinds[order], prepend=-1)).tolist()
    for start, end in zip(starts, [*starts[1:], len(at)], strict=False):
        yield at[order[start:end]]
