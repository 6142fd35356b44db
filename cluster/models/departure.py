from typing import Any

from django.db import models

from cluster.models.stored import to_text
from cluster.spec.job import Job


class Departure(models.Model):
    """A deleted job or node pool, kept for a while so that the event stream of any server can tell of it."""

    stamp = models.BigIntegerField(db_index=True)
    time = models.BigIntegerField()
    table = models.TextField()
    document = models.TextField()

    def __str__(self) -> str:
        return f"{self.table} at {self.stamp}"

    @classmethod
    def of(cls, table: str, gone: Any, stamp: int, time: int) -> "Departure":
        """People purge a job to be rid of its secrets, so only its names stay."""
        if isinstance(gone, Job):
            kept = ("id", "name", "namespace", "parent_id", "type", "priority", "node_pool", "version", "create_index")
            gone = Job(**{name: getattr(gone, name) for name in kept}, stop=True, status="dead")
        return cls(stamp=stamp, time=time, table=table, document=to_text(gone))
