"""What every editable table shares: a form edits a document, and an operation stores it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, cast

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseRedirect

from cluster import models, operations
from cluster.spec.errors import Invalid, Refusal
from cluster.spec.standing import counted

_WARNINGS_SHOWN = 10


def errors_of(refusal: Refusal) -> forms.ValidationError:
    return forms.ValidationError(list(refusal.problems) if isinstance(refusal, Invalid) else str(refusal))


class DocumentForm(forms.ModelForm):  # type: ignore[type-arg]
    """Shows some fields of a document. Storing it replaces those, and keeps the rest."""

    seen_index = forms.IntegerField(required=False, widget=forms.HiddenInput)

    blank: ClassVar[Any]  # the document that a new one starts from
    warnings: Sequence[str] = ()  # that storing it gave

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.is_new = self.instance.pk is None
        self.document = self.blank if self.is_new else self.stored()
        self.initial = {**self.values(), "seen_index": self.document.modify_index, **kwargs.get("initial", {})}

    def offer(self, field: str, choices: dict[str, str]) -> None:
        cast(forms.ChoiceField, self.fields[field]).choices = list(choices.items())

    def stored(self) -> Any:
        return self.instance.spec

    def values(self) -> dict[str, Any]:
        """The fields' values in `self.document`."""
        raise NotImplementedError

    def store(self) -> Any:
        """Calls the operations, and returns the stored row."""
        raise NotImplementedError

    def _post_clean(self) -> None:
        """In place of the model's validation: the rules are the operations', so try those and undo them."""
        if self.errors:
            return
        if self.cleaned_data["seen_index"] not in (None, self.document.modify_index):
            self.add_error(None, "This was changed since the form was opened. Open it again, to see that change.")
            return
        try:
            with transaction.atomic():
                self.store()
                transaction.set_rollback(True)
        except Refusal as refusal:
            self.add_error(None, errors_of(refusal))


class NamedForm(DocumentForm):
    """For a document that is known by its name, which therefore can't change."""

    name = forms.CharField()
    description = forms.CharField(required=False, widget=forms.TextInput({"class": "long"}))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["name"].disabled = not self.is_new
        self.initial = {"name": self.document.name, "description": self.document.description, **self.initial}

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if self.is_new and self.instance.find(name=name):
            raise forms.ValidationError(f'A {self.instance._meta.verbose_name} named "{name}" exists already.')
        return name

    def named(self) -> dict[str, str]:
        return {field: self.cleaned_data[field] for field in ("name", "description")}

    def row(self) -> Any:
        return type(self.instance).objects.get(name=self.cleaned_data["name"])


class DocumentAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    change_form_template = "admin/cluster/document_form.html"

    def remove(self, row: Any) -> None:
        """Calls the operation that deletes one."""
        raise NotImplementedError

    def is_editable(self, row: Any) -> bool:
        return not models.Ledger.read().mirror_of

    def has_add_permission(self, request: HttpRequest) -> bool:
        return super().has_add_permission(request) and self.is_editable(None)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request, obj) and self.is_editable(obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_delete_permission(request, obj) and self.is_editable(obj)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return forms.modelform_factory(self.model, self.form, fields=[])

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        # For someone who may only look, Django would read each field from the row, which has only the document.
        shown, row = context["adminform"], context["original"]
        if row and not self.has_change_permission(request, row):
            shown.readonly_fields = self.readonly_fields
            for field in shown.form.fields.values():
                field.disabled = True
        return super().render_change_form(request, context, *args, **kwargs)

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Any:
        row = form.store()
        self.warn(request, form.warnings)
        return row

    def warn(self, request: HttpRequest, warnings: Sequence[str]) -> None:
        for warning in warnings[:_WARNINGS_SHOWN]:
            self.message_user(request, warning, messages.WARNING)
        if more := len(warnings[_WARNINGS_SHOWN:]):
            self.message_user(request, f"And {counted(more, 'more warning')}.", messages.WARNING)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        """`save_form` has stored it."""

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        """A document has no related rows."""

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self.remove(obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for_each(queryset, self.remove)

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return self._unless_refused(super().delete_view, request, *args, **kwargs)

    def response_action(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return self._unless_refused(transaction.atomic(super().response_action), request, *args, **kwargs)

    def _unless_refused(self, view: Callable[..., Any], request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        try:
            return view(request, *args, **kwargs)
        except Refusal as refusal:
            self.message_user(request, f"Nothing was changed: {refusal}.", messages.ERROR)
            return HttpResponseRedirect(request.get_full_path())

    @admin.display(description="description")
    def described(self, row: Any) -> str:
        return str(row.spec.description)


def for_each(rows: Iterable[Any], operation: Callable[[Any], object]) -> None:
    """In one write: for all of the rows, or for none."""
    with operations.writing():
        for row in rows:
            operation(row)
