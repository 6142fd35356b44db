"""The three roles, which are Django groups. Each may do all that the one before it may."""

from typing import TYPE_CHECKING, Literal, get_args

from django.conf import settings
from django.http import HttpRequest

if TYPE_CHECKING:
    from django.contrib.auth.models import AnonymousUser, User

Role = Literal["viewer", "submitter", "operator"]
ROLES: tuple[Role, ...] = get_args(Role)


def roles_of(user: "User | AnonymousUser") -> tuple[Role, ...]:
    """Its highest role and those below. Kept on the user, who is read anew for each request."""
    if not user.is_active:
        return ()
    if "_roles" not in vars(user):
        groups = set(ROLES if user.is_superuser else user.groups.values_list("name", flat=True))
        highest = max((ROLES.index(role) for role in ROLES if role in groups), default=-1)
        vars(user)["_roles"] = ROLES[: highest + 1]
    return vars(user)["_roles"]  # type: ignore[no-any-return]


def may(request: HttpRequest, role: Role) -> bool:
    """Whether the request may do what takes this role."""
    return not settings.SIGN_IN or role in roles_of(request.user)


def refusal(request: HttpRequest, role: Role) -> str:
    roles = roles_of(request.user)
    has = f"is only a {roles[-1]}" if roles else "has no role"
    return f"Permission denied: this takes the {role} role, and {request.user.get_username()} {has}."
