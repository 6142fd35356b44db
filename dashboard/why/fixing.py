"""`why --fix`: the mildest edits that make job files fit, as one diff."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from cluster.spec.errors import Invalid
from cluster.spec.job import Job
from cluster.spec.patches import Patch, loosely_patched, patched
from cluster.spec.patches.edits import edits_between
from cluster.spec.patches.lines import unified_diff
from dashboard.why.local import LocalJob
from scheduler.explain.answers import Explanation, Remedy

_MOST_QUESTIONS = 25
_AMOUNTS = ("cpu", "cores", "memory", "size")
_NONE = "No edit to the job alone was found that makes it fit. Without --fix, the other remedies are shown."
_SIDE_EFFECTS = "The patch changes a variable or a local that sets more than that. The job fits with all that follows."

Explain = Callable[[list[Job]], list[Explanation]]


class Fix(NamedTuple):
    diff: str  # empty unless it makes every job fit
    notes: list[str]


class _Route(NamedTuple):
    jobs: list[Job]
    remedies: tuple[Remedy, ...] = ()


def fix(files: Sequence[LocalJob], explanations: list[Explanation], explain: Explain) -> Fix:
    """`explanations` are those of the files as they are."""
    route = _mildest([local.job for local in files], explanations, explain)
    if route is None:
        return Fix("", [*(found.summary for found in explanations if found.state != "placed"), _NONE])
    notes = [f"{remedy.change.job.id}: {remedy.text}. {remedy.cost}" for remedy in route.remedies if remedy.change.job]
    if _is_drastic([local.job for local in files], route.jobs):
        notes.append("This cuts a resource by more than half. Check that the job can run with that.")
    patches = [
        Patch(local.file.text, []) if job == local.job else patched(local.file, job)
        for local, job in zip(files, route.jobs, strict=True)
    ]
    texts = [patch.text for patch in patches]
    if None in texts and (loose := _with_side_effects(files, route.jobs, texts, explain)):
        texts, notes = loose, [*notes, _SIDE_EFFECTS]
    if None in texts:
        advice = [f"{local.name}: {line}" for local, patch in zip(files, patches, strict=True) for line in patch.advice]
        return Fix("", [*notes, "There is no patch, as some of this must be done by hand.", *advice])
    changed = ((local, text) for local, text in zip(files, texts, strict=True) if text and text != local.file.text)
    return Fix("".join(unified_diff(local.path, local.file.text, text) for local, text in changed), notes)


def _with_side_effects(
    files: Sequence[LocalJob], jobs: list[Job], texts: list[str | None], explain: Explain
) -> list[str | None] | None:
    """The files with shared variables changed all the same, if the jobs that come of that fit too."""
    results = [
        (text, job) if text else loosely_patched(local.file, job)
        for local, job, text in zip(files, jobs, texts, strict=True)
    ]
    with suppress(Invalid):
        if _all_fit(explain([job for _, job in results])):
            return [text for text, _ in results]
    return None


def _all_fit(explanations: list[Explanation]) -> bool:
    return all(explanation.state == "placed" for explanation in explanations)


def _mildest(jobs: list[Job], explanations: list[Explanation], explain: Explain) -> _Route | None:
    """Remedy on top of remedy, the lightest sum first. The server has judged the end of the route that is given."""
    waiting: list[tuple[tuple[bool, bool, int], int, _Route]] = []
    route, seen, order = _Route(jobs), [jobs], count()
    for _ in range(_MOST_QUESTIONS):
        if _all_fit(explanations):
            return route
        for further in _continued(route, explanations):
            if further.jobs not in seen:
                seen.append(further.jobs)
                heapq.heappush(waiting, (_weight(jobs, further), next(order), further))
        if not waiting:
            break
        route = heapq.heappop(waiting)[-1]
        explanations = explain(route.jobs)
    return route if _all_fit(explanations) else None


def _continued(route: _Route, explanations: list[Explanation]) -> Iterator[_Route]:
    """By each remedy of the first job that doesn't fit."""
    at = next(at for at, explanation in enumerate(explanations) if explanation.state != "placed")
    for group in explanations[at].groups.values():
        for remedy in sorted(group.remedies, key=lambda remedy: -remedy.places):
            if (job := remedy.change.job) and not remedy.change.touches_cluster:
                yield _Route([*route.jobs[:at], job, *route.jobs[at + 1 :]], (*route.remedies, remedy))


def _weight(start: list[Job], route: _Route) -> tuple[bool, bool, int]:
    risky = any(remedy.weakens_isolation for remedy in route.remedies)
    return risky, _is_drastic(start, route.jobs), sum(remedy.weight for remedy in route.remedies)


def _is_drastic(start: list[Job], end: list[Job]) -> bool:
    """Judged from the start, as two mild cuts may add up to one."""
    edits = (edit for old, new in zip(start, end, strict=True) for edit in edits_between(old, new))
    return any(edit.name in _AMOUNTS and edit.old and (edit.new or 0) * 2 < edit.old for edit in edits)
