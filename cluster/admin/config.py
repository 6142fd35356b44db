"""The scheduler's configuration, of which there is always exactly one."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from msgspec.structs import asdict, replace

from cluster import models, operations
from cluster.admin.editing import DocumentAdmin, DocumentForm
from cluster.spec.scopes import PREEMPTION_FIELDS, PreemptionConfig, SchedulerConfig

_SETTINGS = ("scheduler_algorithm", "memory_oversubscription_enabled", "reject_job_registration", "pause_eval_broker")


def _switch(label: str, help_text: str = "") -> forms.BooleanField:
    return forms.BooleanField(label=label, help_text=help_text, required=False)


class ConfigForm(DocumentForm):
    scheduler_algorithm = forms.ChoiceField(
        label="Algorithm",
        choices={"binpack": "binpack: fill the fullest node first", "spread": "spread: use the emptiest node first"},
    )
    memory_oversubscription_enabled = _switch("Memory oversubscription", "Tasks may set memory_max.")
    service_scheduler_enabled = _switch("Service jobs")
    batch_scheduler_enabled = _switch("Batch jobs")
    system_scheduler_enabled = _switch("System jobs")
    sys_batch_scheduler_enabled = _switch("Sysbatch jobs")
    reject_job_registration = _switch("Refuse jobs", "Nothing can be registered, dispatched or scaled.")
    pause_eval_broker = _switch("Pause scheduling", "Evaluations wait, and nothing is placed.")

    def stored(self) -> SchedulerConfig:
        return models.Ledger.read().config

    def values(self) -> dict[str, Any]:
        return {field: getattr(self.document, field) for field in _SETTINGS} | asdict(self.document.preemption_config)

    def store(self) -> models.Ledger:
        data = self.cleaned_data
        preemption = PreemptionConfig(**{field: data[field] for field in PREEMPTION_FIELDS.values()})
        settings = {field: data[field] for field in _SETTINGS}
        operations.configure_scheduler(replace(self.document, **settings, preemption_config=preemption))
        return models.Ledger.read()


@admin.register(models.Ledger)
class ConfigAdmin(DocumentAdmin):
    form = ConfigForm
    fieldsets = [
        (None, {"fields": ["scheduler_algorithm", "memory_oversubscription_enabled"]}),
        (
            "Preemption",
            {
                "fields": list(PREEMPTION_FIELDS.values()),
                "description": "These may evict allocations whose priority is at least 10 lower than their own.",
            },
        ),
        ("Maintenance", {"fields": ["reject_job_registration", "pause_eval_broker"]}),
    ]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> models.Ledger:
        return models.Ledger.read()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect("admin:cluster_ledger_change", models.Ledger.read().pk)
