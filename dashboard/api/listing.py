"""Lists: namespaces, prefixes, filters, order and pages."""

import base64
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, TypeVar, cast

import msgspec
from django.db.models import Q, QuerySet

from cluster.mirror.allowed import is_kept
from cluster.models import starting_with
from cluster.models.stored import Stored
from cluster.spec.base import Document
from cluster.spec.errors import Invalid
from cluster.spec.filters import Filter
from cluster.spec.reading import load_json
from dashboard.access import visible
from dashboard.api.endpoint import Endpoint

T = TypeVar("T")

LARGEST_PAGE = 100_000  # also of a list that asks for no pages
_ROWS_AT_ONCE = 500
BY_AGE = ("create_index", "uuid")
_NUMBERS = ("create_index", "id")


class Listing(Endpoint):
    subject_columns: ClassVar[tuple[str, ...]] = ("document",)

    def subject(self, model: type[Stored[Any]], *columns: Any) -> Document:
        """What a filter is tried on. As in Nomad, it is the whole document, of which the list may give less."""
        return model.decoder.decode(columns[0])  # type: ignore[no-any-return]

    @cached_property
    def filter(self) -> Filter:
        return Filter(self.text("filter"), is_kept if self.ledger.mirror_of else None)

    def in_namespace(self) -> Q:
        return Q() if self.namespace == "*" else Q(namespace=self.namespace)

    def prefixed(self, column: str) -> Q:
        return starting_with(column, self.text("prefix")) if self.text("prefix") else Q()

    def page(self, rows: QuerySet[Any], order: tuple[str, ...], column: str = "document") -> list[str]:
        """One column of the rows on the page asked for. `order` must tell every row from every other."""
        wanted = self.filter if self.text("filter") else None  # a query that is refused must not block first
        self.as_of()
        size, reverse = min(self.number("per_page") or LARGEST_PAGE, LARGEST_PAGE), self.flag("reverse")
        rows = rows.filter(rows.model.in_sight())
        if token := self.text("next_token"):
            rows = rows.filter(_from(order, _read_token(token, order), "lt" if reverse else "gt"))
        rows = rows.order_by(*(f"-{name}" if reverse else name for name in order))
        columns = (column, *order)
        found = list(
            islice(self._accepted(rows, columns), size + 1) if wanted else rows.values_list(*columns)[: size + 1]
        )
        if len(found) > size:
            self.headers["X-Nomad-NextToken"] = base64.urlsafe_b64encode(msgspec.json.encode(found.pop()[1:])).decode()
        return [row[0] for row in found]

    def _accepted(self, rows: QuerySet[Any], columns: tuple[str, ...]) -> Iterator[tuple[Any, ...]]:
        """The filter sees only what the caller may, or its answers would spell out a secret."""
        names = list(dict.fromkeys((*columns, *self.subject_columns)))
        with closing(cast(Any, rows.values(*names).iterator(_ROWS_AT_ONCE))) as each:
            for row in each:
                subject = self.subject(rows.model, *(row[name] for name in self.subject_columns))
                if self.filter.accepts(visible(self.request, subject)):
                    yield tuple(row[name] for name in columns)


def verbatim(texts: list[str], kind: type[T]) -> list[T]:
    """Stored documents of this kind, to be sent without being decoded."""
    return cast(list[T], [msgspec.Raw(text) for text in texts])


def _read_token(token: str, order: tuple[str, ...]) -> list[Any]:
    try:
        values = load_json(base64.urlsafe_b64decode(token))
    except (ValueError, Invalid):
        values = None
    if not isinstance(values, list) or [type(value) for value in values] != [
        int if column in _NUMBERS else str for column in order
    ]:
        raise Invalid("Invalid next_token: pass on the X-Nomad-NextToken of the page before")
    return values


def _from(order: tuple[str, ...], values: list[Any], beyond: str) -> Q:
    """The row with these values, and all that follow it."""
    at_least = Q(**{f"{order[0]}__{beyond}e": values[0]})
    if len(order) == 1:
        return at_least
    return at_least & (Q(**{f"{order[0]}__{beyond}": values[0]}) | _from(order[1:], values[1:], beyond))
