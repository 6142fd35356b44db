"""What alerts ask: which jobs are stuck or stalled, which of them for one cause, and what to say of those."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from cluster.spec.base import JobKey
from cluster.spec.standing import counted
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
    """Make and use it inside one `reading()`. It works out each answer once. The namespace `*` is all."""

    def __init__(self) -> None:
        self._roots_by_namespace: dict[str, list[Root]] = {}
        self._reports: dict[tuple[str, tuple[JobKey, ...]], Report] = {}

    @cached_property
    def _stuck(self) -> dict[JobKey, tuple[str, int]]:
        return stuck_causes()

    @cached_property
    def _stalls(self) -> dict[JobKey, Stall]:
        """Each job's gravest."""
        return {stall.key: stall for stall in reversed(all_stalls())}

    @cached_property
    def _causes(self) -> dict[JobKey, tuple[str, int]]:
        # A stall's `since` is that of the drain or the rollout, which may have gone well for most of that time.
        stalled = {key: (_cause_of(stall), 0) for key, stall in reversed(self._stalls.items())}
        return self._stuck | {key: cause for key, cause in stalled.items() if key not in self._stuck}

    def causes(self, namespace: str) -> dict[JobKey, tuple[str, int]]:
        """Of each job that is stuck or stalled, with the time when that began, or 0."""
        return {key: cause for key, cause in self._causes.items() if namespace in ("*", key[0])}

    def settled(self, keys: Sequence[JobKey]) -> dict[JobKey, str]:
        """Those of these jobs that lack nothing: `placed`, `stopped` or `gone`."""
        stored = states_of(keys)
        states = {key: stored.get(key, "gone") for key in keys if key not in self._causes}
        return {key: state for key, state in states.items() if state in ("placed", "stopped", "gone")}

    def root_names(self, namespace: str) -> dict[JobKey, str]:
        """For each blocked job that one event is behind, a name for that event."""
        roots = reversed(self._roots(namespace))
        return {key: f"{root.cause} {root.taker.key if root.taker else ''}" for root in roots for key in root.jobs}

    def _roots(self, namespace: str) -> list[Root]:
        """Every outage, where the front page has only one that leads."""
        if namespace not in self._roots_by_namespace:
            world, blocked = read_world(), blocked_jobs(namespace.strip("*"))
            roots = outages(world.snapshot.fleet, vacancies(blocked)) if blocked else []
            rest = [job for job in blocked if not any(job.key in root.jobs for root in roots)]
            taker = leading(takers(world, submitted_before(rest), rest), rest) if rest else None
            self._roots_by_namespace[namespace] = [*roots, *filter(None, [taker])]
        return self._roots_by_namespace[namespace]

    def report(self, keys: Sequence[JobKey], namespace: str) -> Report:
        """On jobs that are among `causes(namespace)`. It makes dry runs."""
        if (asked := (namespace, tuple(keys))) not in self._reports:
            self._reports[asked] = self._report(keys, namespace)
        return self._reports[asked]

    def _report(self, keys: Sequence[JobKey], namespace: str) -> Report:
        roots = (root._replace(jobs=root.jobs & set(keys)) for root in self._roots(namespace))
        root = max(roots, key=lambda root: len(root.jobs), default=None)
        root = root if root and root.jobs else None
        causes = Counter(self._causes[key][0] for key in (sorted(root.jobs) if root else keys))
        [(commonest, _)] = causes.most_common(1)
        alike = [key for key in keys if self._causes[key][0] == commonest]
        report = self._of_stuck(alike, root) if alike[0] in self._stuck else _of_stall(self._stalls[alike[0]])
        if root:
            return report._replace(summary=f"{told(root, len(keys)).text} {report.summary}")
        if len(keys) == 1:
            return report
        why = "for one cause" if len(causes) == 1 else f"for {len(causes)} causes"
        names = listed(id for _, id in keys)
        summary = f"{counted(len(keys), 'job')} are stuck {why}: {names}. {report.summary}"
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
