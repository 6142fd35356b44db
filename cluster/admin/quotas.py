from typing import Any

import msgspec
from django.contrib import admin
from django.template.loader import render_to_string
from django.urls import reverse
from msgspec.structs import replace

from cluster import models, operations
from cluster.admin.editing import NamedForm, for_each
from cluster.admin.fields import AmountField, PairsField, whole_number
from cluster.admin.uploading import UploadingAdmin
from cluster.models.regions import enforcement
from cluster.spec.allocation import Holding
from cluster.spec.amounts import use_of
from cluster.spec.files import read_quota_file
from cluster.spec.node_rules import MAX_AMOUNT
from cluster.spec.quota import DIMENSIONS, REGION, DeviceLimit, Limit, Quota, Use, by_dimension
from cluster.spec.uploads import Upload, checked_quotas

_decode_holding = msgspec.json.Decoder(Holding).decode


def _shown_limit(quota: Quota) -> Limit:
    """The global one, or else the first. The form leaves those of other regions as they are."""
    return min(quota.limits, key=lambda limit: limit.region != REGION, default=Limit())


class QuotaForm(NamedForm):
    cpu = AmountField("CPU (MHz)", min_value=None)
    memory_mb = AmountField("Memory (MB)", min_value=None)
    memory_max_mb = AmountField("Memory max (MB)", min_value=None)
    cores = AmountField("Cores", min_value=None)
    devices = PairsField(rows=2, help_text="One a line, such as nvidia/gpu=2.")

    blank = Quota()

    def values(self) -> dict[str, Any]:
        amounts = _shown_limit(self.document).region_limit
        devices = {device.name: str(device.count) for device in amounts.devices}
        return {field: getattr(amounts, field) or None for field in DIMENSIONS.values()} | {"devices": devices}

    def clean_devices(self) -> list[DeviceLimit]:
        lines = self.cleaned_data["devices"].items()
        return [DeviceLimit(name, whole_number(name, count, -1, MAX_AMOUNT)) for name, count in lines]

    def store(self) -> Any:
        shown = _shown_limit(self.document)
        amounts = {field: self.cleaned_data[field] for field in (*DIMENSIONS.values(), "devices")}
        limits = {limit.region: limit for limit in self.document.limits}
        limits[shown.region] = replace(shown, region_limit=replace(shown.region_limit, **amounts))
        operations.apply_quota(replace(self.document, **self.named(), limits=list(limits.values())))
        return self.row()


@admin.register(models.Quota)
class QuotaAdmin(UploadingAdmin):
    form = QuotaForm
    readonly_fields = ["namespaces", "use"]
    list_display = ["name", "described", "namespaces", "use"]
    search_fields = ["name"]
    ordering = ["name"]
    upload_help = (
        'HCL as "nomad quota apply" takes it, or JSON: one quota, a list of them, or {"Quotas": […]}. '
        "A quota replaces the one with its name."
    )

    def get_fieldsets(self, request: Any, obj: models.Quota | None = None) -> Any:
        region = _shown_limit(obj.spec).region if obj else REGION
        limits = {
            "fields": [*DIMENSIONS.values(), "devices"],
            "description": "An empty field or 0 sets no limit, and -1 allows nothing. A lower limit stops no work.",
        }
        about = {
            "fields": ["name", "description", *(self.readonly_fields if obj else [])],
            "description": "" if obj else "A quota applies once you choose it in a namespace's form.",
        }
        return [
            (None, about),
            ("Limits" if region == REGION else f"Limits only for jobs in region {region}", limits),
        ]

    def view_on_site(self, row: models.Quota) -> str:
        return reverse("pages:quota", args=[row.name])

    def remove(self, row: models.Quota) -> None:
        operations.delete_quota(row.name)

    def store_file(self, data: bytes) -> Upload[Quota]:
        quotas, warnings = checked_quotas(read_quota_file(data))
        for_each(quotas, operations.apply_quota)
        return Upload(quotas, [*filter(None, map(_idleness, quotas)), *warnings])

    @admin.display(description="namespaces")
    def namespaces(self, row: models.Quota) -> str:
        return ", ".join(_namespaces_under(row)) or "None yet. Choose this quota in a namespace's form."

    @admin.display(description="use")
    def use(self, row: models.Quota) -> str:
        namespaces = _namespaces_under(row)
        held = models.Allocation.objects.filter(namespace__in=namespaces).exclude(holding="")
        use = Use().plus(_decode_holding(text).footprint for text in held.values_list("holding", flat=True).iterator())
        limits, idle = enforcement(row.spec, namespaces)
        meters = []
        for limit, note in limits:
            used = by_dimension(use.against(limit.region_limit))
            for dimension, most in by_dimension(limit.region_limit).items():
                if most:
                    text = use_of(dimension, used[dimension], most) + (note and f", {note}")
                    meters.append(
                        {"dimension": dimension, "used": used[dimension], "limit": max(most, 0), "text": text}
                    )
        return render_to_string("admin/cluster/quota_use.html", {"meters": meters, "idle": idle})


def _idleness(quota: Quota) -> str:
    shown = _shown_limit(quota)
    if not any(by_dimension(shown.region_limit).values()):
        return f'Quota "{quota.name}" limits nothing. Check its Limits and their RegionLimit.'
    if shown.region != REGION:
        return f'Quota "{quota.name}" has a limit for region "{shown.region}", and none for jobs in "{REGION}".'
    return ""


def _namespaces_under(quota: models.Quota) -> list[str]:
    return sorted(namespace.name for namespace in models.Namespace.where() if namespace.quota == quota.name)
