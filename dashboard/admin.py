"""Users, groups and API tokens in the admin, each with its roles by namespace."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.http import HttpRequest

from dashboard.access import EVERYWHERE, ROLES, Rights
from dashboard.access.audit import note_access
from dashboard.access.roles import rights_of_token, rights_of_user
from dashboard.access.tokens import issue
from dashboard.alerts import admin as alerts_admin  # noqa: F401 (it registers its tables)
from dashboard.clicks import SECRET
from dashboard.models import Grant, Token

admin.site.unregister([User, Group])


class Grants(admin.TabularInline):  # type: ignore[type-arg]
    model = Grant
    extra = 1
    fields = ["role", "namespace"]
    verbose_name_plural = "roles by namespace"


class UsersGrants(Grants):
    fields = [*Grants.fields, "source"]
    readonly_fields = ["source"]

    def source(self, grant: Grant) -> str:
        return "single sign-on, which replaces it at each sign-in" if grant.from_sign_on else ""


class TokensGrants(Grants):
    verbose_name_plural = "limits: with any, the token may do only what both they and its user's roles allow"


class HasRoles(admin.ModelAdmin):  # type: ignore[type-arg]
    def roles(self, holder: Any) -> Rights:
        raise NotImplementedError

    def get_inlines(self, request: HttpRequest, obj: Any) -> Any:
        """A script may send the form without its roles."""
        return [] if request.method == "POST" and "grants-TOTAL_FORMS" not in request.POST else self.inlines

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        self._note(request, obj, f"was added (roles: {self.roles(obj)})")
        return super().log_addition(request, obj, message)

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        entry = super().log_change(request, obj, message)
        if message:
            stored = self.model.objects.get(pk=obj.pk)  # a user keeps the rights that were first read
            self._note(request, obj, f"was changed (roles: {self.roles(stored)})")
        return entry

    def log_deletions(self, request: HttpRequest, queryset: QuerySet[Any]) -> Any:
        for holder in queryset:
            self._note(request, holder, "was deleted")
        return super().log_deletions(request, queryset)

    def _note(self, request: HttpRequest, holder: object, what: str) -> None:
        note_access(f"{self.model.__name__} {holder} {what}.", request.user.get_username())


@admin.register(User)
class UserAdmin(HasRoles, auth_admin.UserAdmin):  # type: ignore[type-arg]
    inlines = [UsersGrants]
    list_display = ["username", "roles", "is_active", "last_login"]
    readonly_fields = ["roles"]

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        (title, first), *rest = super().get_fieldsets(request, obj)
        return [(title, {**first, "fields": [*first["fields"], "roles"]} if obj else first), *rest]

    @admin.display(description="Roles, with those of its groups")
    def roles(self, holder: User) -> Rights:
        return rights_of_user(holder)


@admin.register(Group)
class GroupAdmin(HasRoles, auth_admin.GroupAdmin):
    inlines = [Grants]
    list_display = ["name", "roles"]

    def roles(self, holder: Group) -> Rights:
        by_name = [(role, EVERYWHERE) for role in ROLES if role == holder.name]
        return Rights.of([*by_name, *(grant.pair for grant in holder.grants.all())])


@admin.register(Token)
class TokenAdmin(HasRoles):
    inlines = [TokensGrants]
    list_display = ["name", "user", "roles", "created"]
    list_select_related = ["user"]
    search_fields = ["name", "user__username"]

    def roles(self, holder: Token) -> Rights:
        return rights_of_token(holder)

    def has_change_permission(self, request: HttpRequest, obj: Token | None = None) -> bool:
        return False  # a secret that someone holds must not pass to another user, nor gain rights

    def save_model(self, request: HttpRequest, obj: Token, form: Any, change: bool) -> None:
        text = f"Copy the token now, as it is shown only once: {issue(obj)}"
        self.message_user(request, text, messages.WARNING, extra_tags=SECRET)
