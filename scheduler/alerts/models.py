"""The rules, and the outbox. Write them only through `rules`, `watching` and `outbox`."""

import msgspec
from django.db import models

from cluster.spec.base import Document
from scheduler.alerts.deciding import Watch
from scheduler.explain.answers import NamedJob


class Message(Document, frozen=True):
    """What a webhook is sent."""

    id: str  # the same on each retry
    status: str  # firing, resolved or test
    summary: str
    remedy: str
    link: str
    jobs: list[NamedJob]
    job_count: int
    commands: list[str]
    alert_id: str  # the same in an alert's updates and its all-clear
    rule: str
    time: int


class Rule(models.Model):
    name = models.TextField(unique=True)
    url = models.TextField(help_text="A secret: only `sending` may use it.")
    after = models.BigIntegerField()
    namespace = models.TextField()
    site = models.TextField(help_text="Where it was saved, for links unless PLACEWISE_URL is set.")
    watch_document = models.TextField(default="{}")
    revision = models.BigIntegerField(default=0, help_text="Of all the above. Of two who saw one, the first writes.")
    leased_until = models.BigIntegerField(default=0, help_text="Until then one worker has its outbox.")

    class Meta:
        verbose_name = "alert rule"

    def __str__(self) -> str:
        return self.name

    @property
    def scheme(self) -> str:
        """All that may be shown of the URL."""
        return self.url.partition("://")[0].lower()

    @property
    def watch(self) -> Watch:
        return msgspec.json.decode(self.watch_document, type=Watch)


class Delivery(models.Model):
    rule = models.ForeignKey(Rule, models.CASCADE, related_name="deliveries")
    document = models.TextField()
    is_test = models.BooleanField(default=False)
    time = models.BigIntegerField(db_index=True)
    due_at = models.BigIntegerField(null=True, help_text="Its next attempt; none once it is delivered or given up.")
    attempts = models.IntegerField(default=0)
    tried_at = models.BigIntegerField(default=0)
    error = models.TextField(default="", help_text="Why the last attempt failed.")

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [models.Index(name="delivery_waiting", fields=["rule"], condition=models.Q(due_at__isnull=False))]

    def __str__(self) -> str:
        return f"Message {self.pk}"

    @property
    def message(self) -> Message:
        return msgspec.json.decode(self.document, type=Message)

    @property
    def state(self) -> str:
        if self.due_at is None:
            return "failed" if self.error else "delivered"
        return "retrying" if self.error else "waiting"
