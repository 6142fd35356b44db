"""Every write to a rule, for the API and the admin alike."""

import time
import uuid

import msgspec
from django.conf import settings
from django.db import transaction

from cluster.models import Namespace
from cluster.models.stored import to_text
from cluster.spec.base import HOUR, MINUTE, Document
from cluster.spec.errors import Invalid, NotFound
from cluster.spec.node_rules import NAME
from cluster.transactions import write_lock
from scheduler.alerts.deciding import Watch, retold
from scheduler.alerts.models import Delivery, Message, Rule
from scheduler.alerts.outbox import enqueue, hasten
from scheduler.alerts.sending import check_url

MOST_RULES = 200
_LONGEST_AFTER = 30 * 24 * HOUR


class AlertRule(Document, frozen=True):
    name: str = ""
    url: str = msgspec.field(default="", name="URL")  # empty keeps the stored one, and in every answer
    after: int = 5 * MINUTE
    namespace: str = "*"


def check_rule(rule: AlertRule) -> None:
    """No refusal repeats a value, which may be the URL in the wrong field."""
    if not NAME.fullmatch(rule.name):
        raise Invalid("An alert rule's Name is 1 to 128 letters, digits, - and _")
    if rule.namespace not in ("", "*") and not NAME.fullmatch(rule.namespace):
        raise Invalid("Namespace must be the name of one namespace, or * for all")
    if not 0 <= rule.after <= _LONGEST_AFTER:
        raise Invalid("After must be from 0 to 30 days")
    if url := rule.url.strip():
        check_url(url)
    if not Rule.objects.filter(name=rule.name).exists():
        if not url:
            raise Invalid("A new alert rule needs a URL")
        if Rule.objects.count() >= MOST_RULES:
            raise Invalid(f"There are {MOST_RULES} alert rules already, which is the most: delete one first")


def apply_rule(rule: AlertRule, site: str) -> Rule:
    """`site` is the address that the request came to."""
    check_rule(rule)
    url, namespace = rule.url.strip(), rule.namespace or "*"
    fields = {"after": rule.after, "namespace": namespace, "site": site.rstrip("/")}
    with write_lock, transaction.atomic():
        row, is_new = Rule.objects.select_for_update().get_or_create(name=rule.name, defaults={"url": url, **fields})
        if is_new and not url:
            raise Invalid("The alert rule has just been deleted, and a new one needs a URL")
        watch, waiting = row.watch, row.deliveries.exclude(due_at=None)
        if namespace not in ("*", row.namespace):  # it starts afresh, so that no job outside is named any more
            watch = Watch()
            waiting.delete()
        elif url not in ("", row.url):
            watch = retold(watch, {delivery.message.alert_id for delivery in waiting})
        changed = {"url": url or row.url, "watch_document": to_text(watch), "revision": row.revision + 1}
        Rule.objects.filter(pk=row.pk).update(**fields, **changed)
        hasten(waiting)
        return Rule.objects.get(pk=row.pk)


def warnings_of(rule: Rule) -> list[str]:
    if rule.namespace == "*" or Namespace.known_as(rule.namespace):
        return []
    return [f'There is no namespace "{rule.namespace}", so no job can set this rule off yet.']


def find_rule(name: str, *, lock: bool = False) -> Rule:
    if rule := (Rule.objects.select_for_update() if lock else Rule.objects).filter(name=name).first():
        return rule
    raise NotFound("alert rule not found")


def delete_rule(name: str) -> None:
    """With its URL and its outbox. What is firing gets no all-clear, which would not be true."""
    with write_lock, transaction.atomic():
        find_rule(name, lock=True).delete()


def site_of(rule: Rule) -> str:
    return settings.PUBLIC_URL or rule.site


def send_test(name: str) -> Delivery:
    """It takes the way of any other message, but is tried once, and ahead of those that wait."""
    id, summary = str(uuid.uuid4()), f"This is a test of the alert rule {name}. It says nothing about the cluster."
    with write_lock, transaction.atomic():
        rule = find_rule(name, lock=True)
        message = Message(id, "test", summary, "", f"{site_of(rule)}/", [], 0, [], id, name, time.time_ns())
        return enqueue(rule, [message])[0]
