import msgspec
from django.db import models

from cluster.models.stored import Columns, KeyField, Stored
from cluster.spec import deployment as spec


class Deployment(Stored[spec.Deployment]):
    uuid = KeyField("ID", unique=True)
    namespace = KeyField()
    job_id = KeyField("job")
    job_version = models.BigIntegerField()
    status = KeyField()
    create_index = models.BigIntegerField()
    modify_time = models.BigIntegerField()
    deadline = models.BigIntegerField(null=True, help_text="The progress deadline of a running one.")
    stirred = models.BooleanField(db_default=False, help_text="Health changed, and no pass has looked since.")

    decoder = msgspec.json.Decoder(spec.Deployment)
    table = "deployments"
    identity = ("uuid",)

    class Meta:
        indexes = [
            models.Index(name="deployment_of_job", fields=["namespace", "job_id", "job_version"]),
            models.Index(name="deployment_deadline", fields=["deadline"], condition=models.Q(deadline__isnull=False)),
            models.Index(name="deployment_stirred", fields=["stirred"], condition=models.Q(stirred=True)),
        ]

    def __str__(self) -> str:
        return str(self.uuid)

    @classmethod
    def columns(cls, document: spec.Deployment) -> Columns:
        return {
            "uuid": document.id,
            "namespace": document.namespace,
            "job_id": document.job_id,
            "job_version": document.job_version,
            "status": document.status,
            "create_index": document.create_index,
            "modify_time": document.modify_time,
            "deadline": (document.status == "running" and document.deadline) or None,
        }
