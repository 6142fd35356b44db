"""What the scheduler owns, to read only. No document is shown whole: a job's may hold secrets."""

from datetime import UTC, datetime
from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode

from cluster import models
from cluster.spec.amounts import amount_of
from cluster.spec.base import SECOND


def _lines(texts: list[str]) -> str:
    return format_html_join("", "<div>{}</div>", ([text] for text in texts))


def _link(model: str, text: str, **filters: str) -> str:
    return format_html('<a href="{}?{}">{}</a>', reverse(f"admin:cluster_{model}_changelist"), urlencode(filters), text)


class ReadOnlyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    ordering = ["-pk"]
    list_per_page = 50
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        # Django would filter on any column, and so tell what a document contains.
        return "document" not in lookup and super().lookup_allowed(lookup, value, request)

    @admin.display(description="ID", ordering="uuid")
    def short_id(self, row: Any) -> str:
        return str(row.uuid[:8])

    @admin.display(description="changed (UTC)", ordering="modify_time")
    def changed(self, row: Any) -> str:
        return f"{datetime.fromtimestamp(row.modify_time // SECOND, UTC):%Y-%m-%d %H:%M:%S}"

    @admin.display(description="job")
    def job(self, row: Any) -> str:
        return _link("job", row.job_id, namespace=row.namespace, job_id=row.job_id)


@admin.register(models.Job)
class JobAdmin(ReadOnlyAdmin):
    list_display = ["job_id", "namespace", "type", "priority", "state", "cause"]
    list_filter = ["state", "type", "namespace", "node_pool"]
    search_fields = ["job_id"]
    ordering = ["namespace", "job_id"]
    fields = ["job_id", "namespace", "summary", "type", "priority", "node_pool", "version", "groups", "related"]

    def view_on_site(self, row: models.Job) -> str:
        return reverse("pages:job", args=row.key)

    def summary(self, row: models.Job) -> str:
        return row.placement.summary

    def version(self, row: models.Job) -> int:
        return row.spec.version

    def groups(self, row: models.Job) -> str:
        groups = row.placement.groups.items()
        return _lines(
            [f"{name}: {group.placed} of {group.desired} placed, {group.missing} waiting" for name, group in groups]
        )

    @admin.display(description="see also")
    def related(self, row: models.Job) -> str:
        mine = {"namespace": row.namespace, "job_id": row.job_id}
        return _lines([_link("evaluation", "Evaluations", **mine), _link("allocation", "Allocations", **mine)])


@admin.register(models.Evaluation)
class EvaluationAdmin(ReadOnlyAdmin):
    list_display = ["short_id", "job_id", "namespace", "triggered_by", "status", "failures", "changed"]
    list_filter = ["status", "has_failures", "triggered_by", "namespace"]
    search_fields = ["job_id", "^uuid"]
    fields = ["uuid", "job", "namespace", "triggered_by", "status", "note", "failures", "reason", "chain", "changed"]

    def view_on_site(self, row: models.Evaluation) -> str:
        return reverse("pages:evaluation", args=[row.uuid])

    def note(self, row: models.Evaluation) -> str:
        return row.spec.status_description

    @admin.display(description="failed to place")
    def failures(self, row: models.Evaluation) -> str:
        failed = row.spec.failed_tg_allocs.items()
        return ", ".join(f"{metrics.coalesced_failures + 1} of {group}" for group, metrics in failed)

    def reason(self, row: models.Evaluation) -> str:
        """One that never ran has the reason of the evaluation that made it."""
        ids = [row.uuid, row.spec.previous_eval] if row.triggered_by == "queued-allocs" else [row.uuid]
        records = models.Record.objects.filter(evaluation_id__in=ids).order_by("pk")
        return records.values_list("summary", flat=True).last() or ""

    def chain(self, row: models.Evaluation) -> str:
        links = {"Follows": row.spec.previous_eval, "Waits in": row.spec.blocked_eval, "Next is": row.spec.next_eval}
        return _lines([_link("evaluation", f"{words} {id[:8]}", uuid=id) for words, id in links.items() if id])


@admin.register(models.Allocation)
class AllocationAdmin(ReadOnlyAdmin):
    list_display = ["short_id", "name", "namespace", "node", "desired_status", "client_status", "changed"]
    list_filter = ["client_status", "desired_status", "namespace"]
    search_fields = ["name", "^uuid"]
    fields = ["uuid", "name", "job", "job_version", "namespace", "node", "resources"]
    fields += ["desired_status", "client_status", "changed"]

    def view_on_site(self, row: models.Allocation) -> str:
        return reverse("pages:allocation", args=[row.uuid])

    def node(self, row: models.Allocation) -> str:
        return _link("node", row.spec.node_name or row.node_id, uuid=row.node_id)

    def resources(self, row: models.Allocation) -> str:
        has = row.spec.allocated_resources.footprint
        amounts = ", ".join(map(amount_of, ("cpu", "memory", "disk"), (has.cpu, has.memory_mb, has.disk_mb)))
        return _lines([amounts, *(f"Port {port}" for _, port in has.ports), *(model for model, _ in has.devices)])
