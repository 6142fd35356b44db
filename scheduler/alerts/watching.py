"""Compares what is stuck with what each rule has told. Stalls and staleness come with time, so no write can do that."""

import logging
import time
import uuid
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from django.db import transaction
from django.db.models import F

from cluster.mirror.status import MirrorStatus, read_status
from cluster.models import select
from cluster.models.stored import to_text
from cluster.spec.base import JobKey
from cluster.spec.sight import seeing
from cluster.transactions import reading, write_lock
from scheduler.alerts.deciding import MIRROR, Trouble, View, Watch, decide
from scheduler.alerts.messages import message_for
from scheduler.alerts.models import Message, Rule
from scheduler.alerts.outbox import enqueue
from scheduler.queries.troubles import Troubles

log = logging.getLogger(__name__)


class Finding(NamedTuple):
    rule: Rule
    watch: Watch
    messages: list[Message]


def look() -> bool:
    """Says whether it has put a message in the outbox."""
    if not select("SELECT 1 FROM alerts_rule LIMIT 1"):
        return False
    told = [store(finding) for finding in findings()]
    return any(told)


@reading()
def findings() -> list[Finding]:
    """Of the rules that have something new to remember. Remedies are sought here, where no lock is held."""
    now, found = time.time_ns(), list[Finding | None]()
    rules, mirror = list(Rule.objects.order_by("namespace", "pk")), read_status()
    for namespace, alike in groupby(rules, attrgetter("namespace")):
        with seeing(None if namespace == "*" else [namespace]):
            troubles = Troubles()
            found += [_finding(rule, troubles, mirror, now) for rule in alike]
    return list(filter(None, found))


def _finding(rule: Rule, troubles: Troubles, mirror: MirrorStatus | None, now: int) -> Finding | None:
    before = rule.watch
    if mirror and mirror.doubt(now):
        view = View({MIRROR: Trouble("mirror")}, unsure={spell.key for spell in before.spells})
    else:
        view = _view(before, troubles)
    watch, notices = decide(before, view, rule.after, now, lambda: str(uuid.uuid4()))
    messages = [message_for(rule, notice, troubles, mirror, now) for notice in notices]
    return None if watch == before else Finding(rule, watch, messages)


def _view(watch: Watch, troubles: Troubles) -> View:
    stuck = {key: Trouble(*cause) for key, cause in troubles.causes.items()}
    recovering = [key for alert in watch.alerts for key in alert.jobs if key not in stuck and key != MIRROR]
    return View(stuck, set(recovering) - troubles.settled(recovering).keys(), lambda: _roots(troubles))


def _roots(troubles: Troubles) -> dict[JobKey, str]:
    """Without them jobs are grouped by what they lack, which is better than no alert."""
    try:
        return troubles.root_names()
    except Exception:
        log.exception("The events behind stuck jobs could not be found for an alert")
        return {}


def store(finding: Finding) -> bool:
    """What was told and its messages commit together, unless another worker or an edit has come first."""
    rule = finding.rule
    with write_lock, transaction.atomic():
        unchanged = Rule.objects.filter(pk=rule.pk, revision=rule.revision)
        is_first = unchanged.update(watch_document=to_text(finding.watch), revision=F("revision") + 1)
        return bool(is_first and enqueue(rule, finding.messages))
