"""Go's way to write a length of time: `90s`, `1h30m`, `1.5h`."""

import re
from decimal import Decimal

from cluster.spec.base import HOUR, MINUTE, SECOND
from cluster.spec.hcl.errors import Fault, quoted
from cluster.spec.hcl.values import LARGEST_INTEGER

_UNITS_NS = {"ns": 1, "us": 1000, "µs": 1000, "μs": 1000, "ms": 10**6, "s": SECOND, "m": MINUTE, "h": HOUR}
_PART = re.compile(rf"([0-9]{{1,20}}(?:\.[0-9]{{0,20}})?|\.[0-9]{{1,20}})({'|'.join(_UNITS_NS)})")
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_PART.pattern}){{1,20}})")


def parse_duration(text: str) -> int:
    """In nanoseconds."""
    if not _DURATION.fullmatch(text):
        raise Fault(f'{quoted(text)} is not a duration such as "30s" or "1h30m"; the units are ns, us, ms, s, m and h')
    total = sum(int(Decimal(number) * _UNITS_NS[unit]) for number, unit in _PART.findall(text))
    if total > LARGEST_INTEGER:
        raise Fault(f"the duration {quoted(text)} is longer than 292 years")
    return -total if text.startswith("-") else total
