import msgspec
from django.db import models

from cluster.models.stored import Columns, KeyField, Stored
from cluster.spec import volume as spec


class Volume(Stored[spec.Volume]):
    namespace = KeyField()
    volume_id = KeyField("ID")
    name = KeyField()
    type = KeyField()
    plugin_id = KeyField("plugin")

    decoder = msgspec.json.Decoder(spec.Volume)
    table = "volumes"
    identity = ("namespace", "volume_id")

    class Meta:
        constraints = [models.UniqueConstraint(name="volume_key", fields=["namespace", "volume_id"])]

    def __str__(self) -> str:
        return str(self.spec.source)

    @classmethod
    def columns(cls, document: spec.Volume) -> Columns:
        return {
            "namespace": document.namespace,
            "volume_id": document.id,
            "name": document.name,
            "type": document.type,
            "plugin_id": document.plugin_id,
        }
