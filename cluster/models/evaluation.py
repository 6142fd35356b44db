import msgspec
from django.db import models

from cluster.models.stored import Columns, KeyField, Stored
from cluster.spec import evaluation as spec
from cluster.spec.times import unix_ns


class Evaluation(Stored[spec.Evaluation]):
    """Also the queue: what is due is a query on this table."""

    uuid = KeyField("ID", unique=True)
    namespace = KeyField()
    job_id = KeyField("job")
    status = KeyField()
    triggered_by = KeyField()
    priority = models.IntegerField()
    on_every_node = models.BooleanField()
    has_failures = models.BooleanField()
    create_index = models.BigIntegerField()
    modify_time = models.BigIntegerField()
    waiting_since = models.BigIntegerField()
    wait_until = models.BigIntegerField()

    # The scheduler's own bookkeeping. Changing it moves no index.
    demand = models.TextField(db_default="", help_text="What a blocked one needs, for the quick test before a retry.")
    tried_index = models.BigIntegerField(db_default=0, help_text="The index that its last try started from.")
    tried_at = models.BigIntegerField(db_default=0)
    retries = models.IntegerField(db_default=0)
    attempts = models.IntegerField(db_default=0, help_text="Runs that began and never committed.")

    # On a mirror: how its failure compares with Placewise's own account.
    agreement = models.TextField(db_default="", help_text="Empty until it is compared.")
    differences = models.TextField(db_default="")

    decoder = msgspec.json.Decoder(spec.Evaluation)
    table = "evaluations"
    identity = ("uuid",)

    class Meta:
        constraints = [
            # A mirrored evaluation has no demand, and Nomad may have several blocked for one job.
            models.UniqueConstraint(
                name="one_blocked_evaluation_per_job",
                fields=["namespace", "job_id"],
                condition=models.Q(status="blocked") & ~models.Q(demand=""),
            )
        ]
        indexes = [
            models.Index(name="evaluation_of_job", fields=["namespace", "job_id", "status"]),
            models.Index(name="evaluation_queue", fields=["status", "wait_until"]),
            models.Index(name="evaluation_result", fields=["status", "has_failures", "create_index"]),
            models.Index(name="evaluation_order", fields=["create_index"]),
            models.Index(
                name="evaluation_agreement",
                fields=["status", "agreement", "create_index"],
                condition=models.Q(has_failures=True),
            ),
        ]

    def __str__(self) -> str:
        return str(self.uuid)

    @classmethod
    def columns(cls, document: spec.Evaluation) -> Columns:
        return {
            "uuid": document.id,
            "namespace": document.namespace,
            "job_id": document.job_id,
            "status": document.status,
            "triggered_by": document.triggered_by,
            "priority": document.priority,
            "on_every_node": document.type in ("system", "sysbatch"),
            "has_failures": bool(document.failed_tg_allocs),
            "create_index": document.create_index,
            "modify_time": document.modify_time,
            "waiting_since": document.waiting_since or document.create_time,
            "wait_until": unix_ns(document.wait_until),
        }


class Record(models.Model):
    """What one run of an evaluation found on each node, for the groups that failed. `scheduler` reads the bytes."""

    evaluation = models.ForeignKey(Evaluation, models.CASCADE, to_field="uuid", related_name="records")
    time = models.BigIntegerField()
    summary = models.TextField()
    cause = models.TextField()
    signature = models.TextField(help_text="Equal for runs with the same reasons and missing counts.")
    data = models.BinaryField()

    def __str__(self) -> str:
        return self.summary
