import msgspec
from django.db import models

from cluster.models.stored import Columns, KeyField, Stored
from cluster.spec import node as spec
from cluster.spec.times import unix_ns


class PresentNodes(models.Manager["Node"]):
    def get_queryset(self) -> models.QuerySet["Node"]:
        return super().get_queryset().filter(removed=False)


class Node(Stored[spec.Node]):
    """The primary key is the node's ordinal in records, so a removed node keeps its row, with little but its name."""

    uuid = KeyField("ID", unique=True)
    name = KeyField(db_index=True)
    datacenter = KeyField()
    node_pool = KeyField("pool")
    node_class = KeyField("class")
    state = KeyField()
    draining = models.BooleanField()
    drain_deadline = models.BigIntegerField()
    removed = models.BooleanField()

    objects = PresentNodes()
    ever = models.Manager["Node"]()

    decoder = msgspec.json.Decoder(spec.Node)
    table = "nodes"
    identity = ("uuid",)

    class Meta:
        indexes = [
            models.Index(name="node_stamp", fields=["stamp"]),
            models.Index(name="node_draining", fields=["drain_deadline"], condition=models.Q(draining=True)),
        ]

    def __str__(self) -> str:
        return str(self.name)

    @classmethod
    def known_as(cls, *identity: str | int) -> spec.Node | None:
        return cls.find(uuid=identity[0])  # which leaves out removed ones

    @classmethod
    def columns(cls, document: spec.Node) -> Columns:
        drain = document.drain_strategy
        return {
            "uuid": document.id,
            "name": document.name,
            "datacenter": document.datacenter,
            "node_pool": document.node_pool,
            "node_class": document.node_class,
            "state": document.state,
            "draining": drain is not None,
            "drain_deadline": unix_ns(drain.force_deadline) if drain else 0,
            "removed": False,
        }
