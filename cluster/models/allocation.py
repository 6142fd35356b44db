import msgspec
from django.db import models

from cluster.models.stored import Columns, KeyField, Stored, to_text
from cluster.spec import allocation as spec
from cluster.spec.crashes import failing_until


class Allocation(Stored[spec.Allocation]):
    uuid = KeyField("ID", unique=True)
    name = KeyField()
    namespace = KeyField()
    job_id = KeyField("job")
    job_version = models.BigIntegerField()
    task_group = KeyField("group")
    node_id = KeyField("node")
    eval_id = KeyField("evaluation")
    deployment_id = KeyField("deployment")
    desired_status = KeyField()
    client_status = KeyField()
    modify_time = models.BigIntegerField()
    superseded = models.BooleanField(help_text="Ended and replaced, so no evaluation needs to read it.")
    failing_until = models.BigIntegerField(db_default=0, help_text="Until then its failures may be a stall.")
    holding = models.TextField(help_text="What snapshots read in place of the document. Empty once it has ended.")

    decoder = msgspec.json.Decoder(spec.Allocation)
    table = "allocations"
    identity = ("uuid",)

    class Meta:
        indexes = [
            # Covers the tally behind a job's summary, which then reads no documents.
            models.Index(
                name="allocation_of_job",
                fields=["namespace", "job_id", "task_group", "job_version", "desired_status", "client_status"],
            ),
            models.Index(name="allocation_on_node", fields=["node_id"]),
            models.Index(name="allocation_stamp", fields=["stamp"]),
            models.Index(name="allocation_failing", fields=["failing_until"], condition=models.Q(failing_until__gt=0)),
        ]

    def __str__(self) -> str:
        return str(self.name)

    @classmethod
    def columns(cls, document: spec.Allocation) -> Columns:
        holding = document.holding()
        return {
            "uuid": document.id,
            "name": document.name,
            "namespace": document.namespace,
            "job_id": document.job_id,
            "job_version": document.job_version,
            "task_group": document.task_group,
            "node_id": document.node_id,
            "eval_id": document.eval_id,
            "deployment_id": document.deployment_id,
            "desired_status": document.desired_status,
            "client_status": document.client_status,
            "modify_time": document.modify_time,
            "superseded": document.superseded,
            "failing_until": failing_until(document),
            "holding": to_text(holding) if holding else "",
        }
