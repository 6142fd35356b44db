"""Filters and pages of a list, taken from the address so that any view can be shared."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from django.core.paginator import Page, Paginator
from django.http import HttpRequest

ROWS_A_PAGE = 50


class Menu(NamedTuple):
    name: str
    label: str  # of the choice that does not filter
    options: list[str]
    chosen: str


def asked(request: HttpRequest, name: str) -> str:
    return request.GET.get(name, "").replace("\0", "")  # PostgreSQL refuses to compare with a NUL


def filters(request: HttpRequest, *names: str) -> dict[str, str]:
    return {name: value for name in names if (value := asked(request, name))}


def menu(request: HttpRequest, name: str, label: str, options: Iterable[str]) -> Menu:
    chosen = asked(request, name)
    return Menu(name, label, sorted({*options, chosen} - {""}), chosen)


def paged(request: HttpRequest, rows: Any, size: int = ROWS_A_PAGE) -> "Page[Any]":
    return Paginator(rows, size).get_page(request.GET.get("page"))
