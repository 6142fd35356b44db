"""Delivers each message at least once, and a rule's messages in their order, so that no all-clear overtakes."""

import logging
import time
from collections.abc import Iterable

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Q, QuerySet

from cluster.models import select
from cluster.models.stored import to_text
from cluster.spec.base import HOUR, MINUTE, SECOND
from cluster.transactions import write_lock
from scheduler.alerts.models import Delivery, Message, Rule
from scheduler.alerts.sending import TIMEOUT_SECONDS, Failure, send

log = logging.getLogger(__name__)

LEASE = (TIMEOUT_SECONDS + 5) * SECOND
_LONGEST_PAUSE = 5 * MINUTE
_MOST_REFUSALS = 10  # of a message that the receiver calls bad, and that holds up those behind it
_DAY = 24 * HOUR
# A test, or the first of a rule's other messages.
_DUE = """
    SELECT rule_id, delivery.id FROM alerts_delivery AS delivery JOIN alerts_rule ON alerts_rule.id = rule_id
    WHERE delivery.id IN (SELECT min(id) FROM alerts_delivery WHERE due_at IS NOT NULL GROUP BY rule_id, is_test)
        AND due_at <= %s AND leased_until <= %s
    ORDER BY is_test
"""


def enqueue(rule: Rule, messages: Iterable[Message]) -> list[Delivery]:
    """Inside the transaction that notes them as told. Old deliveries make way."""
    rows = [
        Delivery(rule=rule, document=to_text(message), is_test=message.status == "test", time=message.time, due_at=0)
        for message in messages
    ]
    if rows and settings.RETENTION_DAYS:
        rule.deliveries.filter(due_at=None, time__lt=rows[0].time - int(settings.RETENTION_DAYS * _DAY)).delete()
    return Delivery.objects.bulk_create(rows)


def hasten(deliveries: QuerySet[Delivery]) -> int:
    """Cuts their pauses short."""
    with write_lock:
        return deliveries.exclude(due_at=None).update(due_at=0)


def claim_due() -> list[Delivery]:
    """One of each rule that has one due, and whose outbox no other worker has. The caller must `deliver` each."""
    now = time.time_ns()
    if not (due := dict(map(tuple, select(_DUE, now, now)))):
        return []
    with write_lock, transaction.atomic():
        claimed = (_claim(rule, id, time.time_ns()) for rule, id in sorted(due.items()))
        return [delivery for delivery in claimed if delivery]


def _claim(rule: int, id: int, now: int) -> Delivery | None:
    rules = Rule.objects.filter(pk=rule)
    if not rules.filter(leased_until__lte=now).update(leased_until=now + LEASE):
        return None
    # Another worker may have dealt with it since it was found.
    delivery = Delivery.objects.select_related("rule").defer("rule__watch_document").filter(pk=id, due_at__lte=now)
    if not (found := delivery.first()):
        rules.update(leased_until=0)
    return found


def deliver(delivery: Delivery) -> None:
    """No lock or transaction is held meanwhile. After a crash the lease runs out, and the message is sent again."""
    rule = delivery.rule
    failure = send(rule.url, delivery.message)
    if failure and failure.text != delivery.error:
        log.warning("A message of the alert rule %s was not delivered. %s", rule.name, failure.text)
    with write_lock, transaction.atomic():
        Rule.objects.filter(pk=rule.pk, leased_until=rule.leased_until).update(leased_until=0)
        _note_attempt(delivery, failure, time.time_ns())
        if delivery.is_test and not failure:
            hasten(rule.deliveries.all())


def _note_attempt(delivery: Delivery, failure: Failure | None, now: int) -> None:
    attempts = delivery.attempts + 1
    hopeless = failure and failure.is_of_the_message and failure.text == delivery.error and attempts >= _MOST_REFUSALS
    pause = min(SECOND << min(delivery.attempts, 16), _LONGEST_PAUSE)
    Delivery.objects.filter(pk=delivery.pk).exclude(due_at=None).update(
        attempts=attempts,
        tried_at=now,
        error=failure.text if failure else "",
        due_at=now + pause if failure and not (hopeless or delivery.is_test) else None,
    )


def undelivered(among: QuerySet[Delivery] | None = None) -> dict[str, int]:
    """By rule, where there are any: messages that wait behind a failure, or were given up within a day."""
    open_or_lost = Q(due_at__isnull=False) | (Q(time__gt=time.time_ns() - _DAY) & ~Q(error=""))
    rows = (
        (Delivery.objects.all() if among is None else among)
        .filter(open_or_lost, is_test=False)
        .values_list("rule__name")
    )
    counts = rows.annotate(all=Count("pk"), failed=Count("pk", filter=~Q(error=""))).order_by("rule__name")
    return {name: count for name, count, failed in counts if failed}
