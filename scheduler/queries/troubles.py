"""What alerts ask: which jobs are stuck or stalled, which of them for one cause, and what to say of those."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from cluster.spec.base import JobKey
from cluster.spec.writes.jobs import stored_job
from scheduler.explain.answers import ClusterRemedy, Stall
from scheduler.explain.previews import Baseline
from scheduler.explain.remedies import fixes_for
from scheduler.explain.roots import leading, told, undone
from scheduler.explain.roots.base import Root
from scheduler.explain.roots.outage import outages
from scheduler.explain.roots.taker import takers
from scheduler.explain.wording import listed
from scheduler.queries.asking import REMEDIES_WORK, world_for
from scheduler.queries.stalls import all_stalls
from scheduler.store.jobs import blocked_jobs, stored_placement
from scheduler.store.roots import submitted_before, vacancies
from scheduler.store.source import read_world
from scheduler.store.troubles import states_of, stuck_causes

_OF_NODES = ("drain", "disconnected")  # kinds of stall in which the jobs are not at fault
_LAUNCH = re.compile(r"/(periodic|dispatch)-[^/]*$")
_JOBS_REMEDIED = 20
_NO_FIX = "No dry run has found one. The job's page has the reasons, node by node."
_OTHER_FIXES = " That is for one of the causes: the front page has the others."


class Report(NamedTuple):
    summary: str
    remedy: str = ""
    commands: Sequence[str] = ()


class Troubles:
    """Of the namespaces in sight. It works out each answer once, so use it within one `reading()` and one sight."""

    def __init__(self) -> None:
        self._reports: dict[tuple[JobKey, ...], Report] = {}

    @cached_property
    def _stuck(self) -> dict[JobKey, tuple[str, int]]:
        return stuck_causes()

    @cached_property
    def _stalls(self) -> dict[JobKey, Stall]:
        """Each job's gravest."""
        gravest: dict[JobKey, Stall] = {}
        for stall in all_stalls():
            gravest.setdefault(stall.key, stall)
        return gravest

    @cached_property
    def causes(self) -> dict[JobKey, tuple[str, int]]:
        """Of each job that is stuck or stalled, with the time when that began.

        That is 0 for a stall: its `since` is the drain's or the rollout's, which may have gone well for most of it.
        """
        return self._stuck | {
            key: (_cause_of(stall), 0) for key, stall in self._stalls.items() if key not in self._stuck
        }

    def settled(self, keys: Sequence[JobKey]) -> dict[JobKey, str]:
        """Those of these jobs that lack nothing: `placed`, `stopped` or `gone`."""
        stored = states_of(keys)
        states = {key: stored.get(key, "gone") for key in keys if key not in self.causes}
        return {key: state for key, state in states.items() if state in ("placed", "stopped", "gone")}

    @cached_property
    def _roots(self) -> list[Root]:
        """Every outage, where the front page has only one that leads."""
        world, blocked = read_world(), blocked_jobs("")
        roots = outages(world.snapshot.fleet, vacancies(blocked)) if blocked else []
        rest = [job for job in blocked if not any(job.key in root.jobs for root in roots)]
        taker = leading(takers(world, submitted_before(rest), rest), rest) if rest else None
        return [*roots, *filter(None, [taker])]

    def root_names(self) -> dict[JobKey, str]:
        """For each blocked job that one event is behind, a name for that event."""
        roots = reversed(self._roots)
        return {key: f"{root.cause} {root.taker.key if root.taker else ''}" for root in roots for key in root.jobs}

    def report(self, keys: Sequence[JobKey]) -> Report:
        """On jobs that are among the `causes`. It makes dry runs."""
        if (asked := tuple(keys)) not in self._reports:
            self._reports[asked] = self._report(keys)
        return self._reports[asked]

    def _report(self, keys: Sequence[JobKey]) -> Report:
        roots = [root._replace(jobs=blocked) for root in self._roots if (blocked := root.jobs & set(keys))]
        root = max(roots, key=lambda root: len(root.jobs), default=None)
        causes = Counter(self.causes[key][0] for key in (sorted(root.jobs) if root else keys))
        [(commonest, _)] = causes.most_common(1)
        alike = [key for key in keys if self.causes[key][0] == commonest]
        report = self._of_stuck(alike, root) if alike[0] in self._stuck else _of_stall(self._stalls[alike[0]])
        if root:
            return report._replace(summary=f"{told(root, len(keys)).text} {report.summary}")
        if len(keys) == 1:
            return report
        why = "one cause" if len(causes) == 1 else f"{len(causes)} causes"
        summary = f"{len(keys)} jobs are stuck for {why}: {listed(id for _, id in keys)}. {report.summary}"
        return Report(summary, report.remedy + _OTHER_FIXES * (len(causes) > 1), report.commands)

    def _of_stuck(self, alike: Sequence[JobKey], root: Root | None) -> Report:
        placement = stored_placement(alike[0])
        summary = placement.summary if placement else ""
        if fix := _fix(alike, root):
            return Report(summary, f"{fix.text}. {fix.cost}".strip(), fix.commands)
        stall = self._stalls.get(alike[0])
        return _of_stall(stall)._replace(summary=summary) if stall and stall.actions else Report(summary, _NO_FIX)


def _cause_of(stall: Stall) -> str:
    """The launches of one job fail for one cause."""
    return stall.kind if stall.kind in _OF_NODES else f"{stall.kind} {stall.namespace} {_LAUNCH.sub('', stall.job_id)}"


def _of_stall(stall: Stall) -> Report:
    first, *others = [action.label for action in stall.actions] or ["See the job's page"]
    choices = [first, *(label[0].lower() + label[1:] for label in others)]
    # The commands are alternatives, and a list of them is taken for steps.
    return Report(stall.text, f"{'; or '.join(choices)}.", stall.commands[:1])


def _fix(alike: Sequence[JobKey], root: Root | None) -> ClusterRemedy | None:
    if root and (undoing := undone(root, Baseline(world_for(REMEDIES_WORK)), REMEDIES_WORK)):
        return undoing
    baseline = Baseline(world_for(REMEDIES_WORK))
    return next(fixes_for(baseline, stored_job(baseline.world, alike[0]), alike[1:_JOBS_REMEDIED]), None)
