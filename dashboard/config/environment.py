"""Reads the environment for the settings. A value that can't be meant is refused by name."""

import contextlib
import ipaddress
import logging
import os
import re
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

_LARGEST_NUMBER = 36_500  # days or seconds
_POSTGRES = ("postgres", "postgresql")
_POSTGRES_URL = re.compile(r"([^/]*//(?:[^/?#]*@)?)([^/?#]*)(.*)")  # the hosts, and what is on each side of them


def text_of(name: str) -> str:
    """Not through django-environ, which takes a value that starts with `$` for the name of another variable."""
    return os.environ.get(name, "").strip()


def number(name: str, default: float) -> float:
    text = text_of(name)
    try:
        value = float(text or default)
    except ValueError:
        value = -1
    if not 0 <= value <= _LARGEST_NUMBER:
        raise ImproperlyConfigured(f"{name} must be a number from 0 to {_LARGEST_NUMBER}, not {text!r}")
    return value


def flag(name: str) -> bool:
    text = text_of(name).lower()
    if text not in ("", "0", "false", "no", "off", "1", "true", "yes", "on"):
        raise ImproperlyConfigured(f"{name} must be true or false, not {text!r}")
    return text in ("1", "true", "yes", "on")


def log_level() -> str:
    level = text_of("PLACEWISE_LOG_LEVEL").upper() or "INFO"
    if level not in logging.getLevelNamesMapping():
        raise ImproperlyConfigured(f"PLACEWISE_LOG_LEVEL must be debug, info, warning or error, not {level!r}")
    return level


def _url(name: str, example: str, *schemes: str) -> SplitResult | None:
    return _checked(name, text, example, schemes) if (text := text_of(name)) else None


def _checked(name: str, text: str, example: str, schemes: tuple[str, ...]) -> SplitResult:
    """A refusal does not repeat the value, which may hold a password."""
    with contextlib.suppress(ValueError):
        url = urlsplit(text)
        if url.scheme in schemes and url.port != 0:
            return url
    raise ImproperlyConfigured(f"{name} must be an address such as {example}")


def redis_url() -> str:
    url = _url("REDIS_URL", "redis://HOST:6379/0", "redis", "rediss")
    return url.geturl() if url else ""


def public_url() -> str:
    """The origin that browsers see, as they spell it."""
    url = _url("PLACEWISE_URL", "https://placewise.example.com", "https", "http")
    if url is None:
        return ""
    if not url.hostname or url.path.strip("/") or url.username:
        raise ImproperlyConfigured("PLACEWISE_URL must name a host and no path: Placewise is served from the root")
    return _origin(url)


def _origin(url: SplitResult) -> str:
    return f"{url.scheme}://{url.netloc.lower()}".removesuffix(":443" if url.scheme == "https" else ":80")


def regions() -> dict[str, str]:
    """The address of each region's mirror."""
    found: dict[str, str] = {}
    for entry in filter(str.strip, text_of("PLACEWISE_REGIONS").replace("\n", ",").split(",")):
        name, _, address = (part.strip() for part in entry.partition("="))
        url = _checked("PLACEWISE_REGIONS", address, "https://HOST after each NAME=", ("https", "http"))
        if not name or name in found or not url.hostname or url.username or url.path.strip("/"):
            raise ImproperlyConfigured(
                "PLACEWISE_REGIONS must list each region once, as NAME=https://HOST, with commas"
            )
        found[name] = _origin(url)
    return found


def allowed_hosts(public_url: str) -> list[str]:
    """Beside loopback."""
    public = urlsplit(public_url).hostname or ""
    names = [f"[{public}]" if ":" in public else public, *text_of("PLACEWISE_ALLOWED_HOSTS").split(",")]
    return [name.strip() for name in names if name.strip()]


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"


def postgres() -> dict[str, Any] | None:
    """The address may name several hosts, as in libpq, of which the one that takes writes is used."""
    if not (text := text_of("DATABASE_URL")):
        return None
    parts = _POSTGRES_URL.fullmatch(text)
    before, hosts, after = parts.groups() if parts else (text, "", "")
    example = "postgres://USER:PASSWORD@HOST:5432/NAME"
    urls = [_checked("DATABASE_URL", before + host + after, example, _POSTGRES) for host in hosts.split(",")]
    database: dict[str, Any] = environ.Env.db_url_config(urls[0].geturl() if len(urls) > 1 else text)
    defaults: dict[str, Any] = {"connect_timeout": 5}
    if len(urls) > 1:
        database["HOST"] = ",".join(unquote(url.hostname or "") for url in urls)
        database["PORT"] = ",".join(str(url.port or "") for url in urls)
    if "," in str(database.get("OPTIONS", {}).get("host", database["HOST"])):
        defaults["target_session_attrs"] = "read-write"
    options = defaults | database.get("OPTIONS", {}) | {"application_name": "placewise"}
    return {**database, "OPTIONS": options, "CONN_HEALTH_CHECKS": True}
