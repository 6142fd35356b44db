"""Adding or replacing documents from a file."""

from typing import Any, ClassVar

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path

from cluster import operations
from cluster.admin.editing import DocumentAdmin, errors_of
from cluster.spec.errors import Refusal
from cluster.spec.uploads import Upload

MAX_UPLOAD_MB = 32


class UploadForm(forms.Form):
    file = forms.FileField()

    def clean_file(self) -> bytes:
        file = self.cleaned_data["file"]
        if file.size > MAX_UPLOAD_MB * 2**20:
            raise forms.ValidationError(f"The file is larger than {MAX_UPLOAD_MB} MB. Split it.")
        return bytes(file.read())


class UploadingAdmin(DocumentAdmin):
    change_list_template = "admin/cluster/uploading_list.html"

    upload_help: ClassVar[str]

    def store_file(self, data: bytes) -> Upload[Any]:
        """Calls the operations. Its warnings say what is valid, but unlikely to be meant."""
        raise NotImplementedError

    def get_urls(self) -> list[URLPattern]:
        name = f"{self.opts.app_label}_{self.opts.model_name}_upload"
        return [path("upload/", self.admin_site.admin_view(self.upload_view), name=name), *super().get_urls()]

    def upload_view(self, request: HttpRequest) -> HttpResponse:
        if not (self.has_add_permission(request) and self.has_change_permission(request)):
            raise PermissionDenied
        form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
        if form.is_valid():
            try:
                self._store(request, form.cleaned_data["file"])
            except Refusal as refusal:
                form.add_error("file", errors_of(refusal))
            else:
                return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")
        title = f"Upload {self.opts.verbose_name_plural}"
        context = {"title": title, "opts": self.opts, "form": form, "help": self.upload_help}
        return TemplateResponse(request, "admin/cluster/upload.html", self.admin_site.each_context(request) | context)

    def _store(self, request: HttpRequest, data: bytes) -> None:
        with operations.writing():
            before = self.model.objects.count()
            documents, warnings = self.store_file(data)
            total, added = len(documents), self.model.objects.count() - before
        noun = self.opts.verbose_name if total == 1 else self.opts.verbose_name_plural
        self.message_user(request, f"Stored {total} {noun}: {added} added, {total - added} replaced.", messages.SUCCESS)
        self.warn(request, warnings)
