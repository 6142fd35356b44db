"""When a periodic job launches. Nomad's cron dialect is checked and rewritten here; croniter does the calendar."""

import calendar
import re
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from croniter import CroniterBadDateError, croniter

from cluster.spec.base import SECOND
from cluster.spec.job import Periodic

_ALIASES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "sunday monday tuesday wednesday thursday friday saturday"
_TERM = re.compile(r"(?:[*?]|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>\d{1,9}))?", re.ASCII)


class _Field(NamedTuple):
    name: str
    low: int
    high: int
    words: str = ""
    special: str = ""  # terms that depend on the month, such as the last Friday

    def number(self, text: str) -> int | None:
        for number, word in enumerate(self.words.split(), self.low):
            if text in (word, word[:3]):
                return number
        return int(text) if text.isdigit() and len(text) <= 4 and self.low <= int(text) <= self.high else None


_DAY = _Field("day-of-month", 1, 31, special=r"l|lw|(?P<at>\d+)w")
_WEEKDAY = _Field("day-of-week", 0, 7, _WEEKDAYS, r"(?P<at>\w+?)(?:l|#[1-5])")
_FIELDS = (
    _Field("second", 0, 59),
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _DAY,
    _Field("month", 1, 12, _MONTHS),
    _WEEKDAY,
    _Field("year", 1970, 2099),
)


def next_launch(periodic: Periodic, after_ns: int) -> int:
    """The first launch strictly after a time, or 0 if there is none."""
    if not periodic.enabled:
        return 0
    start = datetime.fromtimestamp(after_ns // SECOND, time_zone(periodic.time_zone))
    expressions = {expression for spec in periodic.specs or [periodic.spec] for expression in translate(spec)}
    return min(filter(None, (_first_match(expression, start) for expression in expressions)), default=0)


def time_zone(name: str) -> tzinfo:
    """Raises ValueError for an unknown zone. A server's local time is taken to be UTC."""
    try:
        return UTC if name in ("", "UTC", "Local") else ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError(f"unknown time zone {name}") from None


def translate(spec: str) -> list[str]:
    """Seven-field croniter expressions that together match what `spec` does. Raises ValueError if it is invalid."""
    texts = _ALIASES.get(spec.strip(), spec).lower().split()[:7]
    if len(texts) < 5:
        raise ValueError("missing field(s)")
    if len(texts) < 7:
        texts = ["0", *texts, "*"][:7]  # a sixth field is the year
    fields = [_terms(text, field) for text, field in zip(texts, _FIELDS, strict=True)]
    seconds, minutes, hours, days, months, weekdays, years = fields
    if not all((seconds, minutes, hours, months, years)):
        return []
    # A day matches if either day field does. croniter can't mix plain and special terms, so each gets an expression.
    pairs = [(day, "*") for day in days if day != "*"] + [("*", weekday) for weekday in weekdays if weekday != "*"]
    if days == weekdays == ["*"]:
        pairs = [("*", "*")]
    return [f"{seconds[0]} {minutes[0]} {hours[0]} {day} {months[0]} {weekday} {years[0]}" for day, weekday in pairs]


def _terms(text: str, field: _Field) -> list[str]:
    """A list of the plain values, if there are any, and then each special term."""
    if text in ("*", "?"):
        return ["*"]
    values: set[int] = set()
    specials: set[str] = set()
    for term in filter(None, text.split(",")):
        if special := _special(term, field):
            specials.add(special)
        else:
            values.update(value % 7 if field is _WEEKDAY else value for value in _values(term, field))
    return [",".join(map(str, sorted(values)))] * bool(values) + sorted(specials)


def _special(term: str, field: _Field) -> str | None:
    match = re.fullmatch(field.special, term, re.ASCII)
    if not match or not match["at"]:
        return match and term
    at = field.number(match["at"])
    if at is None:
        return None
    if field is _DAY:
        return f"{at}w"
    return f"l{at % 7}" if term.endswith("l") else f"{at % 7}{term[-2:]}"


def _values(term: str, field: _Field) -> range:
    unreadable = ValueError(f"syntax error in {field.name} field: '{term}'")
    match = _TERM.fullmatch(term)
    if not match:
        raise unreadable
    top = 6 if field is _WEEKDAY else field.high
    first = field.number(match["first"]) if match["first"] else field.low
    last = field.number(match["last"]) if match["last"] else first if match["first"] and not match["step"] else top
    if first is None or last is None:
        raise unreadable
    step = int(match["step"] or 1)
    if not 1 <= step <= top:
        raise ValueError(f"invalid interval {term}")
    if field is _WEEKDAY and match["last"]:  # Sunday both starts and ends the week
        first, last = first % 7, last or 7
    return range(first, last + 1, step)


def _first_match(expression: str, start: datetime) -> int:
    _, _, hours, day, *_ = expression.split()
    # croniter has no term for the last weekday, so that is picked from the last days of the month.
    candidates = expression.replace(" lw ", " 26-31 ")
    times = croniter(candidates, start, second_at_beginning=True, max_years_between_matches=130)
    try:
        while True:
            launch: datetime = times.get_next(datetime)
            if not _is_the_day(day, launch):
                times.set_current(launch.replace(hour=23, minute=59, second=59))
            # croniter moves a time that daylight saving skips to the next hour; Nomad drops it.
            elif hours == "*" or str(launch.hour) in hours.split(","):
                return int(launch.timestamp()) * SECOND
    except CroniterBadDateError:
        return 0


def _is_the_day(term: str, launch: datetime) -> bool:
    last = calendar.monthrange(launch.year, launch.month)[1]
    if term == "lw":
        return launch.day == last - max(calendar.weekday(launch.year, launch.month, last) - calendar.FRIDAY, 0)
    return not term.endswith("w") or int(term[:-1]) <= last
