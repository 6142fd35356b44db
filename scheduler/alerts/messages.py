"""The words of an alert and of its all-clear."""

import logging
import uuid
from collections import Counter
from collections.abc import Sequence
from textwrap import shorten
from urllib.parse import quote

from django.urls import reverse

from cluster.mirror.status import MirrorStatus
from cluster.spec.base import JobKey
from cluster.spec.standing import counted
from scheduler.alerts.deciding import MIRROR, MOST_NAMED, Notice
from scheduler.alerts.models import Message, Rule
from scheduler.alerts.rules import site_of
from scheduler.explain.answers import NamedJob
from scheduler.queries import listed
from scheduler.queries.troubles import Report, Troubles

log = logging.getLogger(__name__)

_LONGEST_TEXT, _MOST_COMMANDS = 1500, 10
_MIRROR_FIX = "Check that Nomad can be reached and that the token is valid. No job is reported or cleared until then."


def message_for(rule: Rule, notice: Notice, troubles: Troubles, mirror: MirrorStatus | None, now: int) -> Message:
    jobs = [key for key in notice.jobs if key != MIRROR]
    if not jobs:
        report = (
            _of_mirror(mirror, now) if mirror and notice.status == "firing" else Report("The mirror is in step again.")
        )
    elif notice.status == "firing":
        report = _of_stuck(jobs, troubles)
    else:
        jobs, report = _all_clear(jobs, troubles)
    return Message(
        str(uuid.uuid4()),
        notice.status,
        shorten(report.summary, _LONGEST_TEXT, placeholder=" …"),
        shorten(report.remedy, _LONGEST_TEXT, placeholder=" …"),
        site_of(rule) + quote(_page_of(jobs, troubles), safe="/%"),  # `reverse` leaves @ and *, which chats act on
        [NamedJob(id, namespace) for namespace, id in jobs[:MOST_NAMED]],
        len(jobs),
        list(report.commands) if len(report.commands) <= _MOST_COMMANDS else [],  # a part of them would be no fix
        notice.alert.id,
        rule.name,
        now,
    )


def _of_mirror(status: MirrorStatus, now: int) -> Report:
    gaps = [gap.text for gap in status.gaps if gap.vital]
    return Report(" ".join([status.doubt(now), status.problem_told, *gaps]), _MIRROR_FIX)


def _of_stuck(jobs: Sequence[JobKey], troubles: Troubles) -> Report:
    """A fault in finding the words must not keep the alert back."""
    try:
        return troubles.report(jobs)
    except Exception:
        log.exception("Stuck jobs could not be explained for an alert")
        return Report(f"{_names(jobs)} {_is(jobs)} stuck.", "Placewise failed to look for a fix: see its log.")


def _all_clear(jobs: Sequence[JobKey], troubles: Troubles) -> tuple[list[JobKey], Report]:
    """Of a job that had recovered earlier and is in trouble again, it says that."""
    states = troubles.settled(jobs)
    well, again = list(states), [key for key in jobs if key not in states]
    if len(counts := Counter(states.values())) == 1:
        how = f"{'it is' if len(well) == 1 else 'all are'} {next(iter(counts))}"
    else:
        how = listed(f"{count} {'is' if count == 1 else 'are'} {state}" for state, count in counts.most_common())
    summary = f"{_names(well)} {_is(well)} no longer stuck: {how}."
    if again:
        summary += (
            f" This does not cover {counted(len(again), 'job')} that had recovered, and {_is(again)} waiting again."
        )
    return well, Report(summary)


def _names(jobs: Sequence[JobKey]) -> str:
    return listed(id if namespace == "default" else f"{id} in {namespace}" for namespace, id in jobs)


def _is(jobs: Sequence[JobKey]) -> str:
    return "is" if len(jobs) == 1 else "are"


def _page_of(jobs: Sequence[JobKey], troubles: Troubles) -> str:
    if not jobs:
        return reverse("pages:mirror")
    is_there = len(jobs) == 1 and troubles.settled(jobs).get(jobs[0]) != "gone"
    return reverse("pages:job", args=jobs[0]) if is_there else reverse("pages:overview")
