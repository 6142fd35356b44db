"""Tries a filter on documents. As in Nomad, a value is read as the kind that its field holds."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from types import UnionType
from typing import Any, Union, get_args, get_origin

from msgspec import Struct, structs

from cluster.spec.errors import Invalid
from cluster.spec.filters.syntax import Each, Expression, Joined, Not, Selector, Test, fault, parse
from cluster.spec.numerals import parse_float
from cluster.spec.operators import holds

MOST_STEPS = 3_000_000  # for all the documents of one request
_CHARACTERS_A_STEP = 64
_ABSENT = object()  # under a key that a map lacks
_TRUTHS = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False),
}
_KINDS = {
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    dict: "a map",
    list: "a list",
    tuple: "a list",
    type(None): "nil",
}


class _Unfit(Exception):
    """The document is not as the expression takes it to be. The text goes on from the selector."""


class Filter:
    def __init__(self, text: str, is_kept: Callable[[type, str], bool] | None = None) -> None:
        """`is_kept` says, on a mirror, whether a kind of document is stored with an attribute."""
        self._text, self._is_kept, self._steps = text, is_kept, 0
        self._expression, self.roots = parse(text)

    def accepts(self, document: Struct) -> bool:
        return self._holds(self._expression, document, {})

    def _holds(self, expression: Expression, document: Struct, bound: Mapping[str, Any]) -> bool:
        self._spend(1)
        if isinstance(expression, Not):
            return not self._holds(expression.inner, document, bound)
        if isinstance(expression, Joined):
            results = (self._holds(part, document, bound) for part in expression.parts)
            return all(results) if expression.needs_all else any(results)
        try:
            found = self._select(expression.selector, document, bound)
            if isinstance(expression, Test):
                return self._passes(expression, found)
            results = (
                self._holds(expression.body, document, {**bound, **names}) for names in _bindings(expression, found)
            )
            return all(results) if expression.needs_all else any(results)
        except _Unfit as unfit:
            raise fault(self._text, expression.selector.at, str(unfit)) from None

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MOST_STEPS:
            raise Invalid(f"The filter expression takes more than {MOST_STEPS:,} steps: simplify it, or use per_page")

    def _select(self, selector: Selector, document: Struct, bound: Mapping[str, Any]) -> Any:
        path = selector.path
        start = int(path[0] in bound)
        value = bound[path[0]] if start else document
        for at in range(start, len(path)):
            step = path[at]
            if isinstance(value, Struct):
                value = self._field(value, step)
            elif isinstance(value, dict):
                value = value.get(step, _ABSENT)
            elif isinstance(value, list | tuple) and re.fullmatch("[0-9]{1,9}", step) and int(step) < len(value):
                value = value[int(step)]
            else:
                raise _Unfit(_dead_end(path[:at], value, step))
        return value

    def _field(self, document: Struct, name: str) -> Any:
        fields = _fields(type(document))
        if name not in fields:
            raise _Unfit(f"there is no field {name!r:.80}. There are {', '.join(sorted(fields))}")
        attribute, blank = fields[name]
        if self._is_kept and not self._is_kept(type(document), attribute):
            raise _Unfit(f"a mirror does not keep {name}, so ask Nomad itself")
        value = getattr(document, attribute)
        return blank if value is None else value

    def _passes(self, test: Test, found: Any) -> bool:
        if found is _ABSENT:
            return test.operator in ("is empty", "is nil")
        match test.operator, found:
            case "==", _:
                return _equals(found, test.value)
            case "is empty", str() | bytes() | dict() | list() | tuple():
                return not found
            case "is nil", None | Struct() | bytes() | dict() | list() | tuple():
                return not found
            case "contains", dict():
                return test.value in found
            case "contains", list() | tuple():
                self._spend(len(found))
                return any(_equals(item, test.value) for item in found)
            case "contains", str():
                self._spend(len(found) // _CHARACTERS_A_STEP)
                return test.value in found
            case "matches", str():
                self._spend(2 + len(found) * (1 + len(test.value) // _CHARACTERS_A_STEP) // _CHARACTERS_A_STEP)
                return holds("regexp", found, test.value)
        raise _Unfit(f"it is {_kind_of(found)}, which can't be tested with {test.operator!r}")


def _kind_of(value: Any) -> str:
    return _KINDS.get(type(value), "a block")


def _dead_end(path: tuple[str, ...], value: Any, step: str) -> str:
    if value is _ABSENT:
        return f'not all have the key {path[-1]!r:.80}: put `"{path[-1]:.80}" in {".".join(path[:-1]):.200} and` first'
    if value is None:
        return f"{path[-1]:.80} is nil for some: put `{'.'.join(path):.200} is not nil and` first"
    return f"{path[-1]:.80} is {_kind_of(value)}, which has no {step!r:.80}"


@cache
def _fields(kind: type[Struct]) -> dict[str, tuple[str, Any]]:
    """By Nomad's name: the attribute, and what None stands for. In Go, a nil map or list is an empty one."""
    return {field.encode_name: (field.name, _blank(field.type)) for field in structs.fields(kind)}


def _blank(annotation: Any) -> Any:
    options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else ()
    origins: list[Any] = [get_origin(option) for option in options]
    return next((origin() for origin in origins if origin in (dict, list, tuple)), None)


def _bindings(each: Each, found: Any) -> Iterator[dict[str, Any]]:
    """One name alone stands for a map's keys, and for a list's items."""
    if found is _ABSENT:
        return iter(())
    if not isinstance(found, dict | list | tuple):
        raise _Unfit(f"it is {_kind_of(found)}, and any and all need a list or a map")
    if len(each.names) == 1:
        return ({each.names[0]: item} for item in found)
    pairs = found.items() if isinstance(found, dict) else enumerate(found)
    return (dict(zip(each.names, pair, strict=True)) for pair in pairs)


def _equals(found: Any, text: str) -> bool:
    if isinstance(found, str):
        return found == text
    if not isinstance(found, int | float):
        raise _Unfit(f"it is {_kind_of(found)}, which can't be compared with a value")
    value = _read_as(_KINDS[type(found)], text)
    if value is None:
        raise _Unfit(f"it is {_kind_of(found)}, and {text!r:.80} is not")
    return found == value


@lru_cache(256)
def _read_as(kind: str, text: str) -> float | None:
    if kind == _KINDS[bool]:
        return _TRUTHS.get(text)
    if kind == _KINDS[float]:
        return parse_float(text)
    try:
        return int(text, 8 if re.fullmatch("[+-]?0[0-7]+", text) else 0)
    except ValueError:
        return None
