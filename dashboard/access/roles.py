"""Who has which rights. A role is held everywhere through the Django group of its name, or anywhere by a grant."""

from typing import TYPE_CHECKING, Any, TypeVar

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db.models import Q, Value
from django.http import HttpRequest

from dashboard.rights import ALL, EVERYWHERE, NONE, ROLES, Rights, Role

if TYPE_CHECKING:
    from django.contrib.auth.models import AnonymousUser, User

    from dashboard.models import Token

__all__ = [
    "ROLES",
    "Role",
    "holding",
    "may",
    "refusal",
    "require",
    "rights_of",
    "rights_of_token",
    "rights_of_user",
    "roles_of",
]

U = TypeVar("U")


def holding(user: U, rights: Rights) -> U:
    """Gives a user, who need not be stored, these rights and no others, for one request."""
    vars(user)["_rights"] = rights
    return user


def rights_of_user(user: "User | AnonymousUser") -> Rights:
    """Kept on the user, who is read anew for each request."""
    if not user.is_active:
        return NONE
    if "_rights" not in vars(user):
        holding(user, ALL if user.is_superuser else _stored_rights(user))
    return vars(user)["_rights"]  # type: ignore[no-any-return]


def _stored_rights(user: Any) -> Rights:
    grants = user.grants.model.objects.filter(Q(user=user) | Q(group__user=user))
    by_name = user.groups.filter(name__in=ROLES).values_list("name", Value(EVERYWHERE))
    return Rights.of(by_name.union(grants.values_list("role", "namespace")))


def rights_of_token(token: "Token") -> Rights:
    rights, limits = rights_of_user(token.user), [grant.pair for grant in token.grants.all()]
    return rights.within(Rights.of(limits)) if limits else rights


def rights_of(request: HttpRequest) -> Rights:
    return rights_of_user(request.user) if settings.SIGN_IN else ALL


def roles_of(user: "User | AnonymousUser") -> tuple[Role, ...]:
    """The highest role that holds everywhere, and those below."""
    return rights_of_user(user).roles()


def may(request: HttpRequest, role: Role, namespace: str = EVERYWHERE) -> bool:
    """Whether the request may do what takes this role: in one namespace, or else in all."""
    return rights_of(request).may(role, namespace)


def require(request: HttpRequest, role: Role, namespace: str = EVERYWHERE) -> None:
    if not may(request, role, namespace):
        raise PermissionDenied(refusal(request, role, namespace))


def refusal(request: HttpRequest, role: Role, namespace: str | None = EVERYWHERE) -> str:
    """None is for a role that any namespace would do for."""
    rights, name = rights_of(request), request.user.get_username()
    has = f"is only {'an' if str(rights).startswith('operator') else 'a'} {rights}" if rights.ranks else "has no role"
    where = ""
    if namespace is not None and rights.ranks.keys() - {EVERYWHERE}:
        where = f" in namespace {namespace!r:.140}" if namespace else " in every namespace"
    return f"Permission denied: this takes the {role} role{where}, and {name} {has}."
