"""Between Unix nanoseconds and the RFC 3339 text that Nomad uses for some times."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from cluster.spec.errors import Invalid

NEVER = "0001-01-01T00:00:00Z"  # Go's zero time; Nomad's command line aborts on an empty string
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def moment(unix_ns: int) -> datetime:
    return _EPOCH + timedelta(microseconds=unix_ns // 1000)


@lru_cache(maxsize=16)  # all that one write touches bears the same time
def rfc3339(unix_ns: int) -> str:
    return moment(unix_ns).isoformat().replace("+00:00", "Z") if unix_ns else NEVER


def plain_time(unix_ns: int) -> str:
    """To the second."""
    return rfc3339(unix_ns // 10**9 * 10**9)


def read_time(name: str, text: str) -> int:
    """As a person gives it for the parameter `name`. Without a zone it is in UTC. A `+` may have become a space."""
    try:
        given = datetime.fromisoformat(re.sub(r"(:[0-9.]+) ([0-9:]{4,5})$", r"\1+\2", text.strip().upper()))
        return max(unix_ns(given.replace(tzinfo=given.tzinfo or UTC).isoformat()), 1)
    except (ValueError, OverflowError):
        raise Invalid(f"Invalid {name}: {text!r:.40} is no time. Give one such as 2026-03-01T03:00:00Z") from None


def unix_ns(text: str) -> int:
    """0 for no time at all. Times past 2262 are capped, to fit a database's 64 bits."""
    if not text or text.startswith("0001"):
        return 0
    return min((datetime.fromisoformat(text) - _EPOCH) // timedelta(microseconds=1) * 1000, 2**63 - 1)
