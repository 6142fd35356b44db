"""CSI volumes and dynamic host volumes."""

import uuid
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from msgspec.structs import replace

from cluster import models, operations
from cluster.admin.editing import DocumentAdmin, DocumentForm
from cluster.admin.plugins import read_zone
from cluster.spec.node_rules import MAX_TEXT
from cluster.spec.volume import ACCESS_MODES, ATTACHMENT_MODES, ONE_WRITER, UNREAD, Capability, Volume, Zone

_ACCESS_MODES = {mode: mode for modes in ACCESS_MODES.values() for mode in modes}


class VolumeForm(DocumentForm):
    source = forms.CharField(label="Name", max_length=MAX_TEXT, help_text="A job gives it as the volume's source.")
    namespace = forms.ChoiceField()
    type = forms.ChoiceField(choices={"csi": "CSI volume", "host": "Dynamic host volume"})
    access_modes = forms.MultipleChoiceField(choices=_ACCESS_MODES, widget=forms.CheckboxSelectMultiple)
    attachment_modes = forms.MultipleChoiceField(
        choices={mode: mode for mode in ATTACHMENT_MODES}, widget=forms.CheckboxSelectMultiple
    )
    plugin_id = forms.CharField(label="Plugin", required=False, help_text="Some node must run it: see a node's form.")
    external_id = forms.CharField(label="ID at the provider", required=False)
    topologies = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 2, "class": "lines", "spellcheck": "false"}),
        help_text="Where it can be reached from, one a line: zone=a, rack=1. Left empty, from everywhere.",
    )
    node_id = forms.ChoiceField(label="Node", required=False)
    host_path = forms.CharField(label="Path", required=False)

    blank = Volume(requested_capabilities=[Capability(ONE_WRITER, ATTACHMENT_MODES[0])])

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        namespaces = models.Namespace.objects.order_by("name").values_list("name", flat=True)
        self.offer("namespace", {name: name for name in (*namespaces, self.document.namespace)})
        nodes = models.Node.objects.all() if self.is_new else models.Node.ever.filter(uuid=self.document.node_id)
        self.offer("node_id", {"": "None"} | dict(nodes.order_by("name").values_list("uuid", "name")))
        for field in ("source", "namespace", "type", "node_id"):
            self.fields[field].disabled = not self.is_new

    def values(self) -> dict[str, Any]:
        volume: Volume = self.document
        plain = ("source", "namespace", "type", "plugin_id", "external_id", "node_id", "host_path")
        return {
            **{field: getattr(volume, field) for field in plain},
            "access_modes": list({capability.access_mode for capability in volume.requested_capabilities}),
            "attachment_modes": list({capability.attachment_mode for capability in volume.requested_capabilities}),
            "topologies": "\n".join(map(str, volume.topologies)),
        }

    def clean_topologies(self) -> list[Zone]:
        lines = self.cleaned_data["topologies"].removeprefix("\ufeff").splitlines()
        zones = [read_zone(line) for line in lines if line.strip()]
        return self.document.topologies if list(map(str, self.document.topologies)) == lines else zones

    def clean(self) -> None:
        data = self.cleaned_data
        if self.is_new and not self.errors and models.Volume.known_as(data["namespace"], data["source"]):
            self.add_error("source", f'A volume named "{data["source"]}" exists already in that namespace.')

    def store(self) -> models.Volume:
        data, volume = self.cleaned_data, self.document
        own = ("plugin_id", "external_id", "topologies") if data["type"] == "csi" else ("node_id", "host_path")
        if self.is_new:
            id = data["source"] if data["type"] == "csi" else str(uuid.uuid4())
            volume = replace(volume, id=id, name=data["source"], namespace=data["namespace"], type=data["type"])
        if {"access_modes", "attachment_modes"} & set(self.changed_data):
            pairs = [Capability(mode, other) for mode in data["access_modes"] for other in data["attachment_modes"]]
            volume = replace(volume, requested_capabilities=pairs)
        operations.register_volumes([replace(volume, **{field: data[field] for field in own})], field_by_field=True)
        return models.Volume.objects.get(namespace=volume.namespace, volume_id=volume.id)


@admin.register(models.Volume)
class VolumeAdmin(DocumentAdmin):
    form = VolumeForm
    fieldsets = [
        (None, {"fields": ["source", "namespace", "type", "access_modes", "attachment_modes"]}),
        ("Of a CSI volume", {"fields": ["plugin_id", "external_id", "topologies"]}),
        ("Of a dynamic host volume", {"fields": ["node_id", "host_path"]}),
    ]
    list_display = ["__str__", "namespace", "type", "plugin_id", "zones"]
    list_filter = ["namespace", "plugin_id"]
    search_fields = ["volume_id", "name"]
    ordering = ["namespace", "name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[models.Volume]:
        return models.Volume.objects.exclude(type=UNREAD).order_by("namespace", "name")

    def view_on_site(self, row: models.Volume) -> str:
        return reverse("pages:volume", args=[row.namespace, row.volume_id])

    def remove(self, row: models.Volume) -> None:
        operations.deregister_volume(row.spec.key)

    @admin.display(description="tied to")
    def zones(self, row: models.Volume) -> str:
        return row.spec.zones
