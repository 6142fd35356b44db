"""API tokens in the admin."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest

from dashboard.access.tokens import issue
from dashboard.clicks import SECRET
from dashboard.models import Token


@admin.register(Token)
class TokenAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ["name", "user", "created"]
    list_select_related = ["user"]
    search_fields = ["name", "user__username"]

    def has_change_permission(self, request: HttpRequest, obj: Token | None = None) -> bool:
        return False  # a secret that someone holds must not pass to another user

    def save_model(self, request: HttpRequest, obj: Token, form: Any, change: bool) -> None:
        text = f"Copy the token now, as it is shown only once: {issue(obj)}"
        self.message_user(request, text, messages.WARNING, extra_tags=SECRET)
