"""Compares what is stuck with what each rule has told. Stalls and staleness come with time, so no write can do that."""

import time
import uuid
from functools import partial
from typing import NamedTuple

from django.db import transaction
from django.db.models import F

from cluster.mirror.status import MirrorStatus, read_status
from cluster.models import select
from cluster.models.stored import to_text
from cluster.transactions import reading, write_lock
from scheduler.alerts.deciding import MIRROR, Sight, Trouble, Watch, decide
from scheduler.alerts.messages import message_for
from scheduler.alerts.models import Message, Rule
from scheduler.alerts.outbox import enqueue
from scheduler.queries.troubles import Troubles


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
    now = time.time_ns()
    rules, mirror, troubles, found = list(Rule.objects.all()), read_status(), Troubles(), []
    for rule in rules:
        before = rule.watch
        sight = _sight(rule, before, troubles, mirror, now)
        watch, notices = decide(before, sight, rule.after, now, lambda: str(uuid.uuid4()))
        if watch != before:
            found.append(Finding(rule, watch, [message_for(rule, notice, troubles, mirror, now) for notice in notices]))
    return found


def _sight(rule: Rule, watch: Watch, troubles: Troubles, mirror: MirrorStatus | None, now: int) -> Sight:
    if mirror and mirror.doubt(now):
        return Sight({MIRROR: Trouble("mirror")}, {spell.key for spell in watch.spells})
    stuck = {key: Trouble(*alike) for key, alike in troubles.causes(rule.namespace).items()}
    recovering = [key for alert in watch.alerts for key in alert.jobs if key not in stuck and key != MIRROR]
    unsure = set(recovering) - troubles.settled(recovering).keys()
    return Sight(stuck, unsure, partial(troubles.root_names, rule.namespace))


def store(finding: Finding) -> bool:
    """What was told and its messages commit together, unless another worker or an edit has come first."""
    rule = finding.rule
    with write_lock, transaction.atomic():
        unchanged = Rule.objects.filter(pk=rule.pk, revision=rule.revision)
        is_first = unchanged.update(watch_document=to_text(finding.watch), revision=F("revision") + 1)
        return bool(is_first and enqueue(rule, finding.messages))
