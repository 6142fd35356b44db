"""Functions on RFC 3339 times."""

import re
from datetime import datetime, timedelta

from cluster.spec.hcl.durations import parse_duration
from cluster.spec.hcl.errors import Fault, quoted
from cluster.spec.hcl.functions.signature import PER_CHARACTER, Function
from cluster.spec.hcl.values import Value, to_string

_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)")
_FORMAT_PART = re.compile(r"''|'(?:[^']|'')*+'|'|([A-Za-z])\1*+")


def _to_time(value: Value) -> datetime:
    text = to_string(value)
    try:
        return datetime.fromisoformat(text if _RFC_3339.fullmatch(text) else "")
    except ValueError:
        raise Fault(f'{quoted(text)} is not a time such as "2024-01-31T09:00:00Z"') from None


def _fields(time: datetime) -> dict[str, str]:
    numbers = {
        "M": time.month,
        "D": time.day,
        "h": time.hour,
        "H": time.hour % 12 or 12,
        "m": time.minute,
        "s": time.second,
    }
    offset = time.isoformat()[-6:]
    half = "AM" if time.hour < 12 else "PM"
    return {letter * width: f"{number:0{width}}" for letter, number in numbers.items() for width in (1, 2)} | {
        "YYYY": f"{time.year:04}",
        "YY": f"{time.year % 100:02}",
        "MMMM": f"{time:%B}",
        "MMM": f"{time:%b}",
        "EEEE": f"{time:%A}",
        "EEE": f"{time:%a}",
        "AA": half,
        "aa": half.lower(),
        "ZZZZZ": offset,
        "ZZZZ": offset.replace(":", ""),
        "ZZZ": offset.replace(":", "") if time.utcoffset() else "UTC",
        "Z": offset if time.utcoffset() else "Z",
    }


def _formatdate(template: str, time: datetime) -> str:
    fields = _fields(time) | {"''": "'"}

    def fill(part: re.Match[str]) -> str:
        if part[0] in fields:
            return fields[part[0]]
        if part[1] or part[0] == "'":
            raise Fault(f"{quoted(part[0])} is not part of a date format; put plain text between single quotes")
        return part[0][1:-1].replace("''", "'")

    return _FORMAT_PART.sub(fill, template)


def _timeadd(time: datetime, duration: str) -> str:
    try:
        later = time + timedelta(microseconds=parse_duration(duration) // 1000)
    except OverflowError:
        raise Fault("the result is not between the years 1 and 9999") from None
    return later.isoformat(timespec="seconds").replace("+00:00", "Z")


FUNCTIONS = {
    "formatdate": Function(_formatdate, [to_string, _to_time], effort=PER_CHARACTER, steps=10),
    "timeadd": Function(_timeadd, [_to_time, to_string]),
}
