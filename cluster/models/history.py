"""What happened, and when. The rows that writes replaced are in `past`."""

from django.db import models

from cluster.models.scopes import Quota
from cluster.models.stored import KeyField, in_sight
from cluster.spec.history import ACCESS
from cluster.spec.sight import is_confined


class Commit(models.Model):
    """The ledger as one write left it."""

    index = models.BigAutoField(primary_key=True)
    time = models.BigIntegerField(db_index=True)
    tables = models.TextField()
    room_index = models.BigIntegerField()
    config_document = models.TextField()
    wait_for_reports = models.BooleanField()

    def __str__(self) -> str:
        return str(self.index)


class Event(models.Model):
    """One line of a timeline. Its text names no job but its own. A later one has a higher key."""

    time = models.BigIntegerField(db_index=True)
    kind = models.TextField()
    text = models.TextField()
    namespace = KeyField()
    job_id = KeyField()
    node_id = KeyField()
    user = models.TextField(help_text="Who made the write, if anyone was signed in.")

    class Meta:
        indexes = [
            models.Index(name="event_of_job", fields=["namespace", "job_id", "time"], condition=~models.Q(job_id="")),
            models.Index(name="event_of_node", fields=["node_id", "time"], condition=~models.Q(node_id="")),
        ]

    def __str__(self) -> str:
        return self.text

    @classmethod
    def in_sight(cls) -> models.Q:
        """Those of the reader's namespaces and quotas, and those of nodes, pools and the configuration."""
        if not is_confined():
            return models.Q()
        found = in_sight() | models.Q(namespace="") & ~models.Q(kind__in=("quota", ACCESS))
        for name in Quota.seen().values_list("name", flat=True):
            found |= models.Q(kind="quota", text__in=[f"Quota {name} was {fate}." for fate in ("created", "changed")])
        return found


class Wait(models.Model):
    """A stretch of an episode, for which a job's cause and its number of missing allocations stayed the same."""

    namespace = KeyField()
    job_id = KeyField()
    kind = models.TextField(help_text="Placement, or a kind of stall.")
    began = models.BigIntegerField(help_text="When its episode did.")
    start = models.BigIntegerField()
    end = models.BigIntegerField(help_text="0 while it lasts.")
    noted_at = models.BigIntegerField(help_text="The first moment that shows it.")
    cause = models.TextField()
    missing = models.IntegerField()
    summary = models.TextField()
    led_up_to = models.TextField(db_default="", help_text="Of an episode's first, once it is worked out.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                name="one_open_wait", fields=["namespace", "job_id", "kind"], condition=models.Q(end=0)
            )
        ]
        indexes = [
            models.Index(name="wait_of_job", fields=["namespace", "job_id", "began"]),
            models.Index(name="wait_end", fields=["end"]),
            models.Index(name="wait_first", fields=["began"], condition=models.Q(start=models.F("began"))),
        ]

    def __str__(self) -> str:
        return self.summary


class Absence(models.Model):
    """A time in which a mirror was not following its Nomad."""

    start = models.BigIntegerField()
    end = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.start} to {self.end}"
