"""Filters and pages of a list, taken from the address so that any view can be shared."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse

from cluster import models
from cluster.models.stored import starting_with
from cluster.spec.errors import NotFound
from dashboard.pages.export import Table, as_csv

ROWS_A_PAGE = 50
_MOST_NAMED = 5


class Menu(NamedTuple):
    name: str
    label: str  # of the choice that does not filter
    options: list[tuple[str, str]]  # each value, and its words
    chosen: str


def asked(request: HttpRequest, name: str) -> str:
    return request.GET.get(name, "").replace("\0", "")  # PostgreSQL refuses to compare with a NUL


def filters(request: HttpRequest, *names: str) -> dict[str, str]:
    return {name: value for name in names if (value := asked(request, name))}


def menu(request: HttpRequest, name: str, label: str, options: Iterable[str]) -> Menu:
    chosen = asked(request, name)
    return Menu(name, label, [(value, value) for value in sorted({*options, chosen} - {""})], chosen)


def worded_menu(request: HttpRequest, name: str, label: str, words: Mapping[str, str]) -> Menu:
    chosen = asked(request, name)
    return Menu(name, label, [*words.items(), *([(chosen, chosen)] if chosen and chosen not in words else [])], chosen)


def paged(request: HttpRequest, rows: Any, size: int = ROWS_A_PAGE, table: Table | None = None) -> "Page[Any]":
    """With a `table`, the pager offers all the rows as a file."""
    page = Paginator(rows, size).get_page(request.GET.get("page"))
    vars(page)["table"] = table
    return page


def exported(context: Mapping[str, Any]) -> HttpResponse:
    """The list of the page that has this context."""
    page = context["analysis"].page if context.get("analysis") else context.get("page")
    if page is None or page.table is None:
        raise NotFound("This page has no list to export just now.")
    return as_csv(page.table, page.paginator.count)


def full_id(model: type[models.Evaluation | models.Allocation | models.Node], start: str) -> str:
    """Of the one whose ID starts so, since pages and Nomad's command line print only eight characters."""
    rows = model.seen().filter(starting_with("uuid", start) | starting_with("uuid", start.lower()))
    ids = list(rows.order_by("uuid").values_list("uuid", flat=True)[:_MOST_NAMED])
    if len(ids) > 1 and start not in ids:
        raise NotFound(f"Several {model._meta.verbose_name_plural} start with {start}, such as {', '.join(ids)}.")
    return ids[0] if len(ids) == 1 else start
