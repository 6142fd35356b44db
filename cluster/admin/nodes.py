from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse

from cluster import models, operations
from cluster.admin.editing import for_each
from cluster.admin.node_form import DEFAULT_DRAIN, NodeForm
from cluster.admin.uploading import UploadingAdmin
from cluster.spec.amounts import amount
from cluster.spec.files import read_nodes_file
from cluster.spec.node import Node
from cluster.spec.standing import counted
from cluster.spec.uploads import Upload, checked_nodes


@admin.register(models.Node)
class NodeAdmin(UploadingAdmin):
    form = NodeForm
    fieldsets = [
        (None, {"fields": ["name", "datacenter", "node_pool", "node_class"]}),
        (
            "Resources",
            {
                "fields": [
                    ("cpu", "reserved_cpu"),
                    ("memory_mb", "reserved_memory_mb"),
                    ("disk_mb", "reserved_disk_mb"),
                    "cores",
                    "max_allocations",
                    "reserved_ports",
                    "host_networks",
                    "bridge",
                ]
            },
        ),
        (
            "What jobs can ask for",
            {"fields": ["attributes", "meta", "drivers", "volumes", "devices", "device_attributes"]},
        ),
        ("CSI", {"fields": ["csi_plugins", "csi_controllers"]}),
        ("State", {"fields": ["status", "scheduling", "drain_minutes", "drain_keeps_system_jobs"]}),
    ]
    list_display = ["name", "state", "datacenter", "node_pool", "node_class", "cpu_mhz", "memory", "short_id"]
    list_filter = ["state", "datacenter", "node_pool", "node_class"]
    search_fields = ["name", "^uuid"]
    ordering = ["name"]
    actions = ["make_eligible", "make_ineligible", "drain"]
    upload_help = (
        'JSON: one node as "nomad node status -json ID" prints it, a list of them, or {"Nodes": […]}. '
        "A node replaces the one with its ID, but a drain goes on and an ineligible node stays so."
    )

    def view_on_site(self, row: models.Node) -> str:
        return reverse("pages:node", args=[row.uuid])

    def remove(self, row: models.Node) -> None:
        operations.purge_node(row.uuid)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        listed, counts, lacking, protected = super().get_deleted_objects(objs, request)
        held = models.Allocation.objects.filter(node_id__in=[row.uuid for row in objs]).exclude(holding="").count()
        losses = {"allocations that will be lost, and placed again where they can be": held} if held else {}
        return listed, {**counts, **losses}, lacking, protected

    def store_file(self, data: bytes) -> Upload[Node]:
        nodes, warnings = checked_nodes(read_nodes_file(data))
        receipt = operations.upload_nodes(nodes)
        return Upload(nodes, [*receipt.warnings, *filter(None, map(_emptiness, nodes)), *warnings])

    @admin.display(description="CPU")
    def cpu_mhz(self, row: models.Node) -> str:
        return amount("cpu", row.spec.node_resources.cpu.cpu_shares)

    @admin.display(description="memory")
    def memory(self, row: models.Node) -> str:
        return amount("memory", row.spec.node_resources.memory.memory_mb)

    @admin.display(description="ID", ordering="uuid")
    def short_id(self, row: models.Node) -> str:
        return str(row.uuid[:8])

    @admin.action(description="Make eligible, and end any drain", permissions=["change"])
    def make_eligible(self, request: HttpRequest, rows: QuerySet[models.Node]) -> None:
        for_each(rows, lambda row: operations.set_drain(row.uuid, None, mark_eligible=True))
        self._done(request, rows, "Made {} eligible.")

    @admin.action(description="Make ineligible", permissions=["change"])
    def make_ineligible(self, request: HttpRequest, rows: QuerySet[models.Node]) -> None:
        for_each(rows, lambda row: operations.set_eligibility(row.uuid, "ineligible"))
        self._done(request, rows, "Made {} ineligible.")

    @admin.action(description="Drain, within an hour", permissions=["change"])
    def drain(self, request: HttpRequest, rows: QuerySet[models.Node]) -> None:
        for_each(rows, lambda row: operations.set_drain(row.uuid, DEFAULT_DRAIN))
        self._done(request, rows, "Began to drain {}.")

    def _done(self, request: HttpRequest, rows: QuerySet[models.Node], words: str) -> None:
        for row in rows:
            self.log_change(request, row, words.format("the node"))
        self.message_user(request, words.format(counted(len(rows), "node")), messages.SUCCESS)


def _emptiness(node: Node) -> str:
    amounts = {"CPU": node.usable_cpu, "memory": node.usable_memory_mb, "disk": node.usable_disk_mb}
    lacks = " and no ".join(name for name, amount in amounts.items() if not amount)
    return f'Node "{node.name}" has no {lacks} to offer. Check its NodeResources.' if lacks else ""
