"""The one row that orders every write, and the marks that deletions leave for snapshots."""

import uuid

import msgspec
from django.db import connection, models

from cluster.models.stored import select, to_text, update_each
from cluster.spec.scopes import SchedulerConfig


def new_epoch() -> str:
    return str(uuid.uuid4())


class Ledger(models.Model):
    index = models.BigIntegerField(default=1)
    tables = models.JSONField(default=dict, help_text="The index of each table's last change, deletes included.")
    room_index = models.BigIntegerField(default=0, help_text="The last write that may have let a blocked job fit.")
    drain_index = models.BigIntegerField(default=0, help_text="The index that draining nodes were last looked at.")
    horizon = models.BigIntegerField(default=0, help_text="Tombstones up to this index are gone.")
    epoch = models.TextField(default=new_epoch, help_text="Changes where indexes may repeat, as after a restore.")
    config_document = models.TextField(default="{}")
    wait_for_reports = models.BooleanField(default=False)
    mirror_of = models.TextField(default="", help_text="The Nomad address that this cluster mirrors, if any.")
    history_from = models.BigIntegerField(default=0, help_text="The earliest index that history has; 0 if it is off.")
    time = models.BigIntegerField(default=0, help_text="Of the last write. It never runs backwards.")

    class Meta:
        verbose_name = verbose_name_plural = "scheduler configuration"

    def __str__(self) -> str:
        return "Scheduler configuration"

    @classmethod
    def read(cls) -> "Ledger":
        """Before the first write there is no row, and this gives an unsaved one."""
        return cls.stored() or cls(pk=1)

    @classmethod
    def stored(cls, *, lock: bool = False) -> "Ledger | None":
        """Every request reads the row, and every write stores it, so both go round the ORM."""
        names = [field.attname for field in cls._meta.concrete_fields]
        columns = ", ".join(f'"{name}"' for name in names)
        suffix = " FOR UPDATE" if lock and connection.features.has_select_for_update else ""  # SQLite locked at BEGIN
        for row in select(f"SELECT {columns} FROM cluster_ledger{suffix}"):
            ledger = cls.from_db(connection.alias, names, row)
            ledger.tables = msgspec.json.decode(ledger.tables)
            return ledger
        return None

    def store(self) -> None:
        values = {
            field.attname: getattr(self, field.attname) for field in self._meta.concrete_fields if not field.primary_key
        }
        update_each(self._meta.db_table, ("id",), [{**values, "tables": to_text(self.tables), "id": self.pk}])

    @property
    def config(self) -> SchedulerConfig:
        return msgspec.json.decode(self.config_document, type=SchedulerConfig)

    def index_of(self, *tables: str) -> int:
        return max(self.tables.get(table, 1) for table in tables)  # type: ignore[no-any-return]


class Tombstone(models.Model):
    """A deleted allocation, which a snapshot may still count."""

    stamp = models.BigIntegerField(db_index=True)
    allocation_id = models.TextField()
    node_id = models.TextField()

    def __str__(self) -> str:
        return self.allocation_id
