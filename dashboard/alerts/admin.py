"""Alert rules and their deliveries in the admin. A rule's URL goes in, and never comes out."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.html import format_html

from cluster.admin.editing import errors_of
from cluster.spec.admission.wording import duration
from cluster.spec.errors import Refusal
from cluster.spec.hcl.durations import parse_duration
from cluster.spec.hcl.errors import Fault
from cluster.spec.standing import counted
from cluster.spec.times import moment
from dashboard.access.roles import roles_of
from dashboard.alerts.editing import delete_rule, save_rule
from scheduler.alerts import rules
from scheduler.alerts.models import Delivery, Rule
from scheduler.alerts.outbox import hasten, undelivered
from scheduler.alerts.rules import AlertRule

_STATES = {
    "failing": ~Q(error=""),
    "waiting": Q(due_at__isnull=False, error=""),
    "delivered": Q(due_at=None, error=""),
}


def _deliveries_url(**filters: object) -> str:
    return reverse("admin:alerts_delivery_changelist", query=filters)


def _clock(unix_ns: int) -> str:
    return f"{moment(unix_ns):%Y-%m-%d %H:%M:%S}"


class ForOperators(admin.ModelAdmin):  # type: ignore[type-arg]
    show_facets = admin.ShowFacets.NEVER

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return "operator" in roles_of(request.user)

    has_module_permission = has_add_permission = has_change_permission = has_delete_permission = has_view_permission

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        # Django would filter on any column, and so give a URL away letter by letter.
        return "url" not in lookup.split("__") and super().lookup_allowed(lookup, value, request)


class RuleForm(forms.ModelForm):  # type: ignore[type-arg]
    name = forms.CharField()
    url = forms.CharField(
        label="URL",
        required=False,
        widget=forms.PasswordInput({"class": "long", "autocomplete": "new-password"}),
        help_text="An http or https address is sent JSON. For a chat, a pager or mail, give Apprise's URL, such as "
        "slack://…, pagerduty://… or mailtos://…. It is never shown again.",
    )
    after = forms.CharField(help_text="How long work may be stuck before you are told, such as 30s, 5m or 1h.")
    namespace = forms.CharField(help_text="One namespace, or * for all.")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        rule = self.instance if self.instance.pk else AlertRule()
        self.initial = {"name": rule.name, "after": duration(rule.after), "namespace": rule.namespace}
        if self.instance.pk:
            self.fields["name"].disabled = True
            self.fields["url"].help_text = f"Leave it empty to keep the present one, {self.instance.scheme}://…"

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if not self.instance.pk and Rule.objects.filter(name=name).exists():
            raise forms.ValidationError(f'An alert rule named "{name}" exists already.')
        return name

    def clean_after(self) -> int:
        try:
            return parse_duration("".join(self.cleaned_data["after"].lower().split()))
        except Fault:
            raise forms.ValidationError("Give a duration such as 30s, 5m or 1h30m.") from None

    def _post_clean(self) -> None:
        """In place of the model's validation."""
        try:
            if not self.errors:
                rules.check_rule(AlertRule(**self.cleaned_data))
        except Refusal as refusal:
            self.add_error(None, errors_of(refusal))


@admin.register(Rule)
class RuleAdmin(ForOperators):
    list_display = ["name", "goes_to", "wait", "namespace", "now", "messages"]
    ordering = ["name"]
    fields = ["name", "url", "after", "namespace"]
    actions = ["send_tests"]
    change_form_template = "admin/alerts/rule_form.html"

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return forms.modelform_factory(Rule, RuleForm, fields=[])

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Rule:
        rule = save_rule(request, AlertRule(**form.cleaned_data))
        for warning in rules.warnings_of(rule):
            self.message_user(request, warning, messages.WARNING)
        return rule

    def save_model(self, request: HttpRequest, obj: Rule, form: Any, change: bool) -> None:
        """`save_form` has stored it."""

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        """Its deliveries are not edited."""

    def delete_model(self, request: HttpRequest, obj: Rule) -> None:
        delete_rule(request, obj.name)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Rule]) -> None:
        for rule in queryset:
            delete_rule(request, rule.name)

    def response_add(self, request: HttpRequest, obj: Rule, post_url_continue: str | None = None) -> HttpResponse:
        return self._tested(request, [obj]) if "_test" in request.POST else super().response_add(request, obj)

    def response_change(self, request: HttpRequest, obj: Rule) -> HttpResponse:
        return self._tested(request, [obj]) if "_test" in request.POST else super().response_change(request, obj)

    @admin.action(description="Send a test")
    def send_tests(self, request: HttpRequest, chosen: QuerySet[Rule]) -> HttpResponse:
        return self._tested(request, list(chosen))

    def _tested(self, request: HttpRequest, chosen: list[Rule]) -> HttpResponse:
        """A worker sends it: this request holds the write lock."""
        for rule in chosen:
            rules.send_test(rule.name)
        return HttpResponseRedirect(_deliveries_url(**({"rule__id__exact": chosen[0].pk} if len(chosen) == 1 else {})))

    def goes_to(self, row: Rule) -> str:
        return f"{row.scheme}://…"

    @admin.display(description="after", ordering="after")
    def wait(self, row: Rule) -> str:
        return duration(row.after)

    def now(self, row: Rule) -> str:
        return f"{counted(firing, 'alert')} firing" if (firing := len(row.watch.alerts)) else "quiet"

    def messages(self, row: Rule) -> str:
        if failing := undelivered(row.deliveries.all()).get(row.name):
            url = _deliveries_url(rule__id__exact=row.pk, state="failing")
            return format_html('<a href="{}">{} not delivered</a>', url, failing)
        return format_html('<a href="{}">Deliveries</a>', _deliveries_url(rule__id__exact=row.pk))


class StateFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(state, state.capitalize()) for state in _STATES]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> QuerySet[Delivery]:
        return queryset.filter(_STATES.get(self.value() or "", Q()))


@admin.register(Delivery)
class DeliveryAdmin(ForOperators):
    list_display = ["made", "rule", "outcome", "status", "described"]
    list_filter = [StateFilter, "rule"]
    list_per_page = 50
    ordering = ["-pk"]
    fields = ["made", "rule", "status", "described", "remedy", "link", "outcome"]
    actions = ["try_now"]

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_add_permission

    def get_queryset(self, request: HttpRequest) -> QuerySet[Delivery]:
        return Delivery.objects.select_related("rule").defer("rule__watch_document").order_by("-pk")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        response = super().changelist_view(request, {"title": "Deliveries"})
        if Delivery.objects.filter(is_test=True, due_at__isnull=False).exists():
            response["Refresh"] = "2"  # until the test has its outcome
        return response

    @admin.action(description="Try again now")
    def try_now(self, request: HttpRequest, chosen: QuerySet[Delivery]) -> None:
        self.message_user(request, f"{counted(hasten(chosen), 'message')} will be tried again now, in order.")

    @admin.display(description="made (UTC)")
    def made(self, row: Delivery) -> str:
        return _clock(row.time)

    def status(self, row: Delivery) -> str:
        return row.message.status

    @admin.display(description="summary")
    def described(self, row: Delivery) -> str:
        return row.message.summary

    def remedy(self, row: Delivery) -> str:
        return row.message.remedy

    def link(self, row: Delivery) -> str:
        return format_html('<a href="{0}">{0}</a>', row.message.link)

    def outcome(self, row: Delivery) -> str:
        attempts = counted(row.attempts, "attempt")
        match row.state:
            case "delivered":
                return f"Delivered at {_clock(row.tried_at)}{f', after {attempts}' * (row.attempts > 1)}."
            case "failed":
                return f"Failed. {row.error}{f' Given up after {attempts}.' * (not row.is_test)}"
            case "retrying":
                return f"Not delivered in {attempts}. {row.error} Next at {_clock(row.due_at or row.tried_at)}."
        return "Waiting for a worker, or for the rule's earlier messages."
