"""A list as a CSV file: every row that its filters let through, with what its page shows to any viewer."""

import csv
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from django.core.exceptions import BadRequest
from django.http import HttpResponse

from cluster.spec.times import moment

MOST_ROWS = 100_000
_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # the last four are their full-width forms

Cell = str | int | float
Cells = Sequence[Cell]


@dataclass(frozen=True)
class Table:
    name: str
    columns: str  # their headings, with ", " between
    rows: Callable[[], Iterable[Cells]]


def as_csv(table: Table, count: int) -> HttpResponse:
    if count > MOST_ROWS:
        raise BadRequest(f"This list has {count} rows, and a CSV file takes {MOST_ROWS}. Narrow it with a filter.")
    headers = {"Content-Disposition": f'attachment; filename="{table.name}.csv"', "Cache-Control": "private, no-cache"}
    response = HttpResponse(content_type="text/csv; charset=utf-8", headers=headers)
    response.write("\ufeff")  # without it, Excel does not read UTF-8
    writer = csv.writer(response, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(table.columns.split(", "))
    writer.writerows(map(_inert, row) for row in table.rows())
    return response


def _inert(cell: Cell) -> Cell:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe comes first."""
    risky = isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA) or cell.startswith(("\t", "\r", "\n")))
    return f"'{cell}" if risky else cell


def utc(unix_ns: int) -> str:
    """In the form that spreadsheets take for a time."""
    return f"{moment(unix_ns):%Y-%m-%d %H:%M:%S}" if unix_ns else ""
