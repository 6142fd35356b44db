"""Adds volumes, and notes on each allocation that has not ended which ones it mounts."""

import json
from typing import Any

from django.db import migrations, models

import cluster.models.stored

_HOLDING_BEFORE_MOUNTS = 8  # fields


def _mounts(job: Any, allocation: Any, *, unchecked: bool) -> list[Any]:
    group: Any = next((one for one in job["TaskGroups"] if one["Name"] == allocation["TaskGroup"]), {})
    index = allocation["Name"][allocation["Name"].rfind("[") :]
    return [
        {
            **{key: request[key] for key in ("Type", "ReadOnly", "AccessMode", "AttachmentMode")},
            "Source": request["Source"] + (index if request["PerAlloc"] else ""),
            "Unchecked": unchecked and request["Type"] == "csi",
        }
        for request in (group.get("Volumes") or {}).values()
    ]


def note_mounts(apps: Any, schema_editor: object) -> None:
    """A mirror's were placed by Nomad, which did check them."""
    versions, allocations = (apps.get_model("cluster", name).objects for name in ("JobVersion", "Allocation"))
    unchecked = not apps.get_model("cluster", "Ledger").objects.exclude(mirror_of="").exists()
    for version in versions.filter(document__contains='"PerAlloc"'):
        job = json.loads(version.document)
        own = allocations.filter(namespace=version.namespace, job_id=version.job_id, job_version=version.version)
        for row in own.exclude(holding=""):
            allocation = json.loads(row.document)
            if mounts := _mounts(job, allocation, unchecked=unchecked):
                since = 0 if row.client_status == "pending" else allocation["CreateIndex"]
                holding = [*json.loads(row.holding)[:_HOLDING_BEFORE_MOUNTS], mounts, since]
                row.document, row.holding = (
                    json.dumps(value, ensure_ascii=False, separators=(",", ":"))
                    for value in (allocation | {"Mounts": mounts}, holding)
                )
                row.save(update_fields=["document", "holding"])


class Migration(migrations.Migration):
    dependencies = [("cluster", "0004_departure")]

    operations = [
        migrations.CreateModel(
            name="Volume",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("stamp", models.BigIntegerField(editable=False)),
                ("document", models.TextField(editable=False)),
                ("namespace", cluster.models.stored.KeyField()),
                ("volume_id", cluster.models.stored.KeyField(verbose_name="ID")),
                ("name", cluster.models.stored.KeyField()),
                ("type", cluster.models.stored.KeyField()),
                ("plugin_id", cluster.models.stored.KeyField(verbose_name="plugin")),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("namespace", "volume_id"), name="volume_key")]},
            bases=(models.Model, cluster.models.stored.Holds),
        ),
        migrations.RunPython(note_mounts, migrations.RunPython.noop),
    ]
