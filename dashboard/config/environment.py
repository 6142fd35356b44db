"""Reads the environment for the settings. A value that can't be meant is refused by name."""

import ipaddress
import logging
from typing import Any
from urllib.parse import SplitResult, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

env = environ.Env()

_LARGEST_NUMBER = 36_500  # days or seconds


def number(name: str, default: float) -> float:
    text = env.str(name, "").strip()
    try:
        value = float(text or default)
    except ValueError:
        value = -1
    if not 0 <= value <= _LARGEST_NUMBER:
        raise ImproperlyConfigured(f"{name} must be a number from 0 to {_LARGEST_NUMBER}, not {text!r}")
    return value


def log_level() -> str:
    level = env.str("PLACEWISE_LOG_LEVEL", "").strip().upper() or "INFO"
    if level not in logging.getLevelNamesMapping():
        raise ImproperlyConfigured(f"PLACEWISE_LOG_LEVEL must be debug, info, warning or error, not {level!r}")
    return level


def _url(name: str, example: str, *schemes: str) -> SplitResult | None:
    """A refusal does not repeat the value, which may hold a password."""
    if not (text := env.str(name, "").strip()):
        return None
    try:
        url: SplitResult = urlsplit(text)
        if url.scheme in schemes and url.port != 0:
            return url
    except ValueError:
        pass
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
    return f"{url.scheme}://{url.netloc.lower()}".removesuffix(":443" if url.scheme == "https" else ":80")


def allowed_hosts(public_url: str) -> list[str]:
    """Beside loopback."""
    public = urlsplit(public_url).hostname or ""
    names = [f"[{public}]" if ":" in public else public, *env.list("PLACEWISE_ALLOWED_HOSTS", default=[])]
    return [name.strip() for name in names if name.strip()]


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"


def postgres(frozen_seconds: float) -> dict[str, Any] | None:
    if not _url("DATABASE_URL", "postgres://USER:PASSWORD@HOST:5432/NAME", "postgres", "postgresql"):
        return None
    database: dict[str, Any] = env.db_url_config(env.str("DATABASE_URL").strip())
    given = database.get("OPTIONS", {})
    # The timeout frees the write lock from a process that froze while it held it.
    timeout = f"-c idle_in_transaction_session_timeout={round(frozen_seconds * 1000)}"
    options = {"connect_timeout": 5, **given, "options": f"{timeout} {given.get('options', '')}"}
    return {**database, "OPTIONS": {**options, "application_name": "placewise"}, "CONN_HEALTH_CHECKS": True}
