"""Namespaces and node pools."""

from typing import Any

from django import forms
from django.contrib import admin
from msgspec import to_builtins
from msgspec.structs import asdict, replace

from cluster import models, operations
from cluster.admin.editing import DocumentAdmin, NamedForm
from cluster.admin.fields import NamesField, PairsField
from cluster.spec.scopes import ALGORITHMS, ALL_POOLS, Namespace, NodePool, PoolConfig
from cluster.spec.writes.namespaces import Capabilities, PoolRules, capabilities_of, pool_rules_of

_AS_THE_CLUSTER = "As in the scheduler configuration"


class NamespaceForm(NamedForm):
    quota = forms.ChoiceField(required=False)
    meta = PairsField(help_text="One key=value a line.")
    enabled_task_drivers = NamesField(help_text="Such as: docker, exec. Left empty, all are enabled.")
    disabled_task_drivers = NamesField()
    enabled_network_modes = NamesField(help_text="Such as: bridge, cni/mesh. Left empty, all are enabled.")
    disabled_network_modes = NamesField()
    default_pool = forms.CharField(required=False, help_text="For jobs that name none. It is always allowed.")
    allowed_pools = NamesField(help_text="Such as: gpu, team-*. Left empty, all are allowed.")
    denied_pools = NamesField(help_text="Give allowed pools or denied ones, not both.")

    blank = Namespace()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        quotas = models.Quota.objects.order_by("name").values_list("name", flat=True)
        self.offer("quota", {"": "None"} | {name: name for name in quotas})

    def values(self) -> dict[str, Any]:
        pools = pool_rules_of(self.document)
        return {
            "quota": self.document.quota,
            "meta": self.document.meta,
            **asdict(capabilities_of(self.document)),
            "default_pool": pools.default,
            "allowed_pools": [pools.default_pool] if pools.allowed == [] else pools.allowed,
            "denied_pools": pools.denied,
        }

    def store(self) -> Any:
        data = self.cleaned_data
        capabilities = Capabilities(*(data[name] for name in Capabilities.__struct_fields__))
        pools = PoolRules(data["default_pool"], data["allowed_pools"] or None, data["denied_pools"])
        namespace = replace(
            self.document,
            **self.named(),
            quota=data["quota"],
            meta=data["meta"] or None,
            capabilities=to_builtins(capabilities) or None,
            node_pool_configuration=to_builtins(pools) or None,
        )
        operations.apply_namespace(namespace)
        return self.row()


@admin.register(models.Namespace)
class NamespaceAdmin(DocumentAdmin):
    form = NamespaceForm
    fieldsets = [
        (None, {"fields": ["name", "description", "quota", "meta"]}),
        ("Drivers and network modes that its jobs may use", {"fields": Capabilities.__struct_fields__}),
        ("Node pools that its jobs may use", {"fields": ["default_pool", "allowed_pools", "denied_pools"]}),
    ]
    list_display = ["name", "described", "quota_name"]
    search_fields = ["name"]
    ordering = ["name"]

    def remove(self, row: models.Namespace) -> None:
        operations.delete_namespace(row.name)

    @admin.display(description="quota")
    def quota_name(self, row: models.Namespace) -> str:
        return row.spec.quota


class PoolForm(NamedForm):
    algorithm = forms.ChoiceField(required=False, choices={"": _AS_THE_CLUSTER} | {name: name for name in ALGORITHMS})
    oversubscription = forms.NullBooleanField(
        label="Memory oversubscription",
        required=False,
        widget=forms.Select(choices=[("", _AS_THE_CLUSTER), ("True", "On"), ("False", "Off")]),
    )
    meta = PairsField(help_text="One key=value a line.")

    blank = NodePool()

    def values(self) -> dict[str, Any]:
        own = self.document.scheduler_configuration or PoolConfig()
        return {
            "algorithm": own.scheduler_algorithm,
            "oversubscription": own.memory_oversubscription_enabled,
            "meta": self.document.meta,
        }

    def store(self) -> Any:
        data = self.cleaned_data
        own = PoolConfig(data["algorithm"], data["oversubscription"])
        pool = replace(self.document, **self.named(), meta=data["meta"] or None)
        operations.apply_pool(replace(pool, scheduler_configuration=None if own == PoolConfig() else own))
        return self.row()


@admin.register(models.NodePool)
class PoolAdmin(DocumentAdmin):
    form = PoolForm
    fields = ["name", "description", "algorithm", "oversubscription", "meta"]
    list_display = ["name", "described", "nodes"]
    search_fields = ["name"]
    ordering = ["name"]

    def is_editable(self, row: models.NodePool | None) -> bool:
        return not (row and row.name in (ALL_POOLS, "default")) and super().is_editable(row)

    def remove(self, row: models.NodePool) -> None:
        operations.delete_pool(row.name)

    @admin.display(description="nodes")
    def nodes(self, row: models.NodePool) -> int:
        nodes = models.Node.objects
        return (nodes if row.name == ALL_POOLS else nodes.filter(node_pool=row.name)).count()
