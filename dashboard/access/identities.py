"""From what a provider says of someone to a user here, and that user's roles."""

import hashlib
import logging
import re
from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from cluster.transactions import write_lock
from dashboard.access.audit import note_access
from dashboard.access.outside import TurnedAway
from dashboard.access.roles import rights_of_user
from dashboard.config.sign_on import ANYONE, SignOn
from dashboard.models import Grant, Identity
from dashboard.rights import Role

log = logging.getLogger(__name__)

Claims = Mapping[str, Any]

PREFIX = "sso."  # so that nobody picks a name at the provider that passes for a local account's
_MOST_GROUPS_SHOWN = 20


def groups_in(claims: Claims, name: str) -> list[str] | None:
    """None if there is no such claim. Dots in its name may lead into objects, as in `realm_access.roles`."""
    found: Any = claims
    for step in [name] if name in claims else name.split("."):
        found = found.get(step) if isinstance(found, Mapping) else None
    if found is None:
        return None
    return [str(group) for group in found] if isinstance(found, list | dict) else [str(found)]


def admit(claims: Claims, sign_on: SignOn) -> User:
    """Roles are replaced also for someone who is then turned away, so their tokens and other sessions lose them too."""
    groups = groups_in(claims, sign_on.groups_claim)
    held = {ANYONE, *(groups or [])}
    roles = {(rule.role, rule.namespace) for rule in sign_on.rules if rule.group in held}
    account = {"issuer": claims["iss"], "subject": claims["sub"]}
    with write_lock, transaction.atomic():
        identity = Identity.objects.select_for_update().filter(**account).first()
        if identity is None:
            if not roles:
                raise TurnedAway(_no_role(claims, groups, sign_on.groups_claim))
            identity = Identity(user=User.objects.create_user(_free_name(claims)), **account)
        identity.signed_in = timezone.now()
        identity.save()
        _replace_roles(user := identity.user, roles)
    if not user.is_active:
        raise TurnedAway(f"The user {user.username} has been deactivated in Placewise.")
    if not (rights := rights_of_user(user)).ranks:
        raise TurnedAway(_no_role(claims, groups, sign_on.groups_claim))
    log.info("%r signed in by single sign-on, as %s", user.username, rights)
    return user


def _replace_roles(user: User, roles: set[tuple[Role, str]]) -> None:
    given = user.grants.filter(from_sign_on=True)
    if {grant.pair for grant in given} == roles:
        return
    given.delete()
    Grant.objects.bulk_create(Grant(user=user, role=role, namespace=at, from_sign_on=True) for role, at in roles)
    note_access(f"User {user.username} was changed by single sign-on (roles: {rights_of_user(user)}).")


def _free_name(claims: Claims) -> str:
    wanted = str(claims.get("preferred_username") or claims.get("email") or claims["sub"])
    name = User.normalize_username(wanted)
    name = PREFIX + re.sub(r"[^\w.@+-]", "_", name)[:100]
    if User.objects.filter(username__iexact=name).exists():
        name += "-" + hashlib.sha256(f"{claims['iss']} {claims['sub']}".encode()).hexdigest()[:8]
    return name


def _no_role(claims: Claims, groups: list[str] | None, claim: str) -> str:
    if groups is None and claim in claims.get("_claim_names", ()):
        return "You are in more groups than the provider will send. Have it send only those assigned to Placewise."
    if groups is None:
        return (
            f"You have no role here: the provider sent no claim {claim!r}. If you are in a group, an operator "
            "should check PLACEWISE_OIDC_GROUPS_CLAIM and PLACEWISE_OIDC_SCOPES."
        )
    shown = ", ".join(groups[:_MOST_GROUPS_SHOWN]) + (", …" if groups[_MOST_GROUPS_SHOWN:] else "")
    return f"None of your groups has a role here. The provider sent: {shown or 'none'}."
