"""Numbers as price lists write them: with a currency or a unit, grouped digits, or a decimal comma."""

import re
from collections.abc import Iterable

from cluster.spec.errors import Invalid

_FIGURE = re.compile(
    r"(?:[A-Z]{3}|[A-Z]{0,2}[$€£¥₹])? ?(?P<digits>[0-9.,]*[0-9](?:[ '’][0-9]{3})*(?:[.,][0-9]+)?)"
    r"(?P<power>[eE][-+]?[0-9]{1,2})? ?(?P<unit>[^0-9]{0,20})"
)
_EITHER = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")  # a fraction, or thousands
_WRITTEN = {
    ".": re.compile(r"([0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})(\.[0-9]+)?"),
    ",": re.compile(r"([0-9]*|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]+)?"),
}
_LONGEST = 60


def _parts(value: object) -> tuple[str, str, str] | None:
    found = _FIGURE.fullmatch(" ".join(value.split())) if isinstance(value, str) and len(value) < _LONGEST else None
    return (re.sub("[ '’]", "", found["digits"]), found["power"] or "", found["unit"].lower()) if found else None


def decimal_mark(values: Iterable[object]) -> str:
    """That of all those which can be read in one way only; empty if there is no such mark."""
    written = [parts[0] for parts in map(_parts, values) if parts]
    marks = [mark for mark, form in _WRITTEN.items() if all(map(form.fullmatch, written))]
    return marks[0] if len(marks) == 1 else ""


def unit_in(value: object) -> str:
    return parts[2] if (parts := _parts(value)) else ""


def number_in(value: object, mark: str, *, whole: bool = False) -> float:
    """A `whole` number, such as of MHz, has no fraction of three digits."""
    if isinstance(value, int | float) and not isinstance(value, bool) and value >= 0:
        return value
    digits, power, _ = _parts(value) or ("", "", "")
    if _EITHER.fullmatch(digits):
        if whole:
            digits = re.sub("[.,]", "", digits)
        elif not mark and "," in digits:
            raise Invalid(
                f"{value!r} could be {digits.replace(',', '')} or {digits.replace(',', '.')}: write one of those"
            )
    for point in (mark or ".", ".", ","):
        if digits and _WRITTEN[point].fullmatch(digits):
            return float(digits.replace("," if point == "." else ".", "").replace(",", ".") + power)
    raise Invalid(f"{value!r:.60} is not a number of 0 or more")
