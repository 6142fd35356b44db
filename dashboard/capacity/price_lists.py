"""A list of node types and prices, as CSV or JSON, read into rows. `offers` makes nodes of them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from cluster.spec.base import Json
from cluster.spec.errors import Invalid
from cluster.spec.files import load_json_file, text_of
from cluster.spec.reading import folded, require_storable
from scheduler.studies.shapes.purchase import MAX_OFFERS

MOST_CHARACTERS = 4 * 2**20
_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 20
_JSON_START = re.compile(r"(?:\s++|(?://|#)[^\n]*+)*+(\{|\[\s*+[{\]/#])")
_FENCE = re.compile(r"^```\w*\r?$", re.MULTILINE)  # as copied from a chat or a wiki
_TOTALS = ("total", "totals", "subtotal", "grand total", "sum")
_NOTE = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_UNIT_AT_END = re.compile(r"(.+?)(?:in)?([mgt]i?b|[mg]hz)")
_SPELLINGS = {
    "name": "name type instance instancetype nodetype machinetype offer model",
    "like": "like",
    "cpu": "cpu cpushares",
    "cores": "cores cpucores vcpu vcpus cpus",
    "memory": "memory mem ram",
    "disk": "disk",
    "gpus": "gpu gpus",
    "arch": "arch architecture",
    "datacenter": "datacenter datacentre dc",
    "class": "class nodeclass",
    "pool": "pool nodepool",
    "node": "node",
}
_FIELDS = {spelling: field for field, spellings in _SPELLINGS.items() for spelling in spellings.split()}
COLUMNS = frozenset({*_SPELLINGS, "price"})


class Cell(NamedTuple):
    value: Any  # text, or from JSON any value
    unit: str  # that its heading names


class Row(NamedTuple):
    place: str  # such as "line 3"
    cells: dict[str, Cell]  # by one of `COLUMNS`, or else by the heading as it was written


def rows_of(offers: Any) -> list[Row]:
    """Given text, or JSON that is parsed already."""
    if isinstance(offers, str):
        if len(offers) > MOST_CHARACTERS:
            raise Invalid(f"The list of offers is longer than {MOST_CHARACTERS >> 20} MB")
        text = _FENCE.sub("", text_of(offers).removeprefix("\ufeff"))
        require_storable(text)
        if not _JSON_START.match(text):
            return _limited(_csv_rows(text))
        offers = load_json_file(text)
    listed = folded(offers).get("offers", [offers]) if isinstance(offers, dict) else offers
    if not isinstance(listed, list):
        raise Invalid("Offers must be a list, or the text of a CSV or JSON file")
    return _limited(_json_row(f"Offers[{at}]", entry) for at, entry in enumerate(listed))


def _limited(rows: Iterator[Row]) -> list[Row]:
    if not 0 < len(found := list(islice(rows, MAX_OFFERS + 1))) <= MAX_OFFERS:
        raise Invalid(f"There are more than {MAX_OFFERS} offers" if found else "The list has no offers")
    return found


def _column(heading: str) -> tuple[str, str]:
    """`Memory (GiB)` and `memory_gib` are both `("memory", "gib")`."""
    note, word = "".join(_NOTE.findall(heading)).strip().lower(), re.sub(r"[\W_]", "", _NOTE.sub("", heading).lower())
    if re.match(r"\s*(meta|attr)\.", heading, re.IGNORECASE):
        return heading.strip()[:4].lower() + heading.strip()[4:], ""
    if "price" in word or "cost" in word:
        return "price", ""
    stem, unit = found.groups() if (found := _UNIT_AT_END.fullmatch(word)) else (word, note)
    return (_FIELDS[stem], unit) if stem in _FIELDS else (heading.strip(), "")


def _columns(place: str, headings: list[str]) -> list[tuple[str, str]]:
    columns, first = [_column(heading) for heading in headings], dict[str, str]()
    for heading, (field, _) in zip(headings, columns, strict=True):
        if field in first and (field in COLUMNS or "." in field):
            raise Invalid(f"{place}: both {first[field]!r:.60} and {heading!r:.60} give the {field:.60}. Keep one")
        first[field] = heading
    return columns


def _row(place: str, columns: list[tuple[str, str]], values: list[Any]) -> Row:
    tidied = (value.strip() if isinstance(value, str) else value for value in values)
    pairs = zip(columns, tidied, strict=False)
    return Row(place, {field: Cell(value, unit) for (field, unit), value in pairs if field and value not in ("", None)})


def _json_row(place: str, entry: Json) -> Row:
    if not isinstance(entry, dict):
        raise Invalid(f"{place} must be a JSON object")
    flat: Json = {}
    for key, value in entry.items():
        scope = {"meta": "meta", "attributes": "attr"}.get(key.lower()) if isinstance(value, dict) else None
        flat |= {f"{scope}.{name}": inner for name, inner in value.items()} if scope else {key: value}
    return _row(place, _columns(place, list(flat)), list(flat.values()))


def _records(text: str, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for record in reader:
            if "".join(record).strip() and not record[0].startswith("#"):
                yield f"line {reader.line_num}", record
    except csv.Error as error:
        raise Invalid(f"line {reader.line_num}: {error}") from None


def _is_header(record: list[str]) -> bool:
    fields = {_column(heading[:200])[0] for heading in record[:200]}
    return "price" in fields and bool(fields & {"name", "like"})


def _csv_rows(text: str) -> Iterator[Row]:
    """The delimiter is the one that gives a header."""
    for delimiter in _DELIMITERS:
        records = _records(text, delimiter)
        for place, header in islice(records, _MOST_TITLE_LINES):
            if _is_header(header):
                return _below(_columns(place, header), records)
    raise Invalid("The list needs a header with a name and a price, such as: name,vcpu,memory (GB),price")


def _below(columns: list[tuple[str, str]], records: Iterator[tuple[str, list[str]]]) -> Iterator[Row]:
    width = max(at for at, (field, _) in enumerate(columns, 1) if field)
    for place, record in records:
        if "".join(record[width:]).strip():
            raise Invalid(f"{place} has more cells than the header. Put quotes around a value that holds a comma")
        row = _row(place, columns, record)
        if not _is_header(record) and not (
            "name" in row.cells and row.cells["name"].value.lower().rstrip(":") in _TOTALS
        ):
            yield row
