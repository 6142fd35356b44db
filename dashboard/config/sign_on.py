"""Reads the settings of single sign-on."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from dashboard.config import environment
from dashboard.rights import EVERYWHERE, ROLES, Role

ANYONE = "*"  # in place of a group
_PREFIX = "PLACEWISE_OIDC_"
_ROLE = "|".join(ROLES)
# A group may hold commas and equals signs, as a name from LDAP does.
_RULE = re.compile(rf"(.+?)\s*=\s*({_ROLE})\s*(?::\s*([a-z0-9-]{{1,128}}|\*))?", re.IGNORECASE | re.ASCII)
_RUN_TOGETHER = re.compile(rf"=\s*(?:{_ROLE})[\s:,]", re.IGNORECASE)


@dataclass(frozen=True)
class Rule:
    group: str
    role: Role
    namespace: str


@dataclass(frozen=True)
class SignOn:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    rules: tuple[Rule, ...]
    groups_claim: str
    scopes: str
    session_hours: float


def read_sign_on(public_url: str) -> SignOn | None:
    required = {name: _setting(name) for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET", "ROLES")}
    if not any(required.values()):
        return None
    if missing := [_PREFIX + name for name, value in required.items() if not value]:
        raise ImproperlyConfigured(f"{' and '.join(missing)} must be set too, for single sign-on")
    if not public_url:
        raise ImproperlyConfigured("PLACEWISE_URL must be set for single sign-on: the provider sends people back there")
    if not is_protected(issuer := required["ISSUER"].removesuffix("/.well-known/openid-configuration")):
        raise ImproperlyConfigured(f"{_PREFIX}ISSUER must be an address such as https://id.example.com")
    if not (hours := environment.number(f"{_PREFIX}SESSION_HOURS", 12)):
        raise ImproperlyConfigured(f"{_PREFIX}SESSION_HOURS must be more than 0")
    scopes = (_setting("SCOPES") or "profile email").replace(",", " ").split()
    return SignOn(
        issuer,
        required["CLIENT_ID"],
        required["CLIENT_SECRET"],
        tuple(_rule(entry.strip()) for entry in re.split(r"[;\n]", required["ROLES"]) if entry.strip()),
        _setting("GROUPS_CLAIM") or "groups",
        " ".join(dict.fromkeys(["openid", *scopes])),
        hours,
    )


def is_protected(address: str) -> bool:
    """Whether nobody else can read or change what goes there."""
    try:
        url = urlsplit(address)
    except ValueError:
        return False
    host = url.hostname or ""
    return bool(host) and (url.scheme == "https" or (url.scheme == "http" and environment.is_loopback(host)))


def _setting(name: str) -> str:
    return environment.text_of(_PREFIX + name)


def _rule(entry: str) -> Rule:
    found = _RULE.fullmatch(entry)
    if not found or _RUN_TOGETHER.search(found[1]):
        raise ImproperlyConfigured(
            f"{_PREFIX}ROLES must list GROUP=ROLE or GROUP=ROLE:NAMESPACE with semicolons, where a role is "
            f"{' or '.join(ROLES)}. It has {entry!r:.200}"
        )
    role = next(role for role in ROLES if role == found[2].lower())
    return Rule(found[1], role, EVERYWHERE if found[3] in (None, "*") else found[3])
