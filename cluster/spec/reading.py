"""From bytes to JSON values, and from JSON values to documents, as leniently as Nomad reads them."""

import json
import math
from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

import msgspec

from cluster.spec.base import Json
from cluster.spec.errors import Invalid
from cluster.spec.limits import MAX_NESTING

T = TypeVar("T")
_Reader = Callable[[Any], Any]

_TOO_DEEP = f"JSON is nested more than {MAX_NESTING} levels deep"
_TOO_LARGE = "A number does not fit in 64 bits"
_KINDS = {
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


class InvalidJson(Invalid):
    """The bytes are not JSON. Lines and columns count from 1."""

    def __init__(self, reason: str, line: int, column: int) -> None:
        super().__init__(f"Invalid JSON at line {line}, column {column}: {reason}")
        self.line, self.column = line, column


def load_json(data: bytes) -> Any:
    try:
        value = json.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        lines = error.object[: error.start].decode().split("\n")
        raise InvalidJson("the text is not UTF-8", len(lines), len(lines[-1]) + 1) from None
    except json.JSONDecodeError as error:
        raise InvalidJson(error.msg.removesuffix(" at"), error.lineno, error.colno) from None
    except RecursionError:
        raise Invalid(_TOO_DEEP) from None
    except ValueError:  # more digits than Python converts
        raise Invalid(_TOO_LARGE) from None
    require_storable(value)
    return value


def require_storable(value: Any) -> None:
    """Refuse what JSON can spell but a database, or a Nomad client, can't hold."""
    level = [value]
    for _ in range(MAX_NESTING + 1):
        below: list[Any] = []
        texts: list[str] = []
        for item in level:
            kind = type(item)
            if kind is str:
                texts.append(item)
            elif kind is dict:
                texts += item
                below += item.values()
            elif kind is list or kind is tuple:
                below += item
            elif kind is int and not -(2**63) <= item < 2**64:
                raise Invalid(_TOO_LARGE)
            elif kind is float and not math.isfinite(item):
                raise Invalid("A number is infinite or not a number")
        _require_text("".join(texts))
        if not below:
            return
        level = below
    raise Invalid(_TOO_DEEP)


def _require_text(text: str) -> None:
    if "\0" in text:
        raise Invalid("A string contains a null character (\\u0000)")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise Invalid("A string contains half of a surrogate pair, which is not valid Unicode") from None


def read(raw: Any, kind: type[T], *, path: str = "") -> T:
    """Field names match in any letter case, null means the default, and unknown fields are ignored.

    `path` says where `raw` lies in a larger document, for the error message.
    """
    try:
        document: T = _reader(kind)(raw)  # type: ignore[arg-type]
    except _Mismatch as mismatch:
        raise mismatch.refusal(path) from None
    return document


def read_over(base: T, raw: Any, *, path: str = "") -> T:
    """`base`, with those of its fields that `raw` sets replaced."""
    if raw is None:
        return base
    try:
        given = _given(_plan(type(base)), raw)  # type: ignore[arg-type]
    except _Mismatch as mismatch:
        raise mismatch.refusal(path) from None
    return msgspec.structs.replace(base, **given)  # type: ignore[type-var]


def folded(raw: Any) -> Json:
    """The fields that a JSON object sets, by lower-case name."""
    return {key.lower(): value for key, value in raw.items() if value is not None} if type(raw) is dict else {}


class _Mismatch(Exception):
    """Collects its path on the way out, so that reading a valid document builds none."""

    def __init__(self, complaint: str) -> None:
        self.complaint, self.path = complaint, ""

    def under(self, step: str) -> "_Mismatch":
        self.path = step + self.path
        return self

    def refusal(self, root: str) -> Invalid:
        return Invalid(f"{(root + self.path).lstrip('.') or 'The document'} {self.complaint}")


def _expected(kind: type, raw: Any) -> _Mismatch:
    found = json.dumps(raw) if raw is None or type(raw) in (bool, float) else _KINDS.get(type(raw), "that")
    return _Mismatch(f"must be {_KINDS[kind]}, not {found}")


@cache
def _reader(kind: Any) -> _Reader:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return lambda raw: raw
    if kind in (str, bool, int, float):
        return _scalar_reader(kind)
    if origin in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
        present = _reader(arguments[arguments[0] is NoneType])
        return lambda raw: None if raw is None else present(raw)
    if origin is list or (origin is tuple and arguments[-1] is Ellipsis):
        return _sequence_reader(origin, _reader(arguments[0]))
    if origin is dict and arguments[0] is str:
        return _mapping_reader(arguments[1])
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        return _struct_reader(kind)
    return _strict_reader(kind)


def _scalar_reader(kind: type) -> _Reader:
    def read_scalar(raw: Any) -> Any:
        if kind is int and type(raw) is int and not -(2**63) <= raw < 2**63:
            raise _Mismatch("does not fit in 64 bits")
        if type(raw) is kind:
            return raw
        if kind is float and type(raw) is int:
            return float(raw)
        raise _expected(kind, raw)

    return read_scalar


def _sequence_reader(container: type, read_item: _Reader) -> _Reader:
    def read_sequence(raw: Any) -> Any:
        if type(raw) is not list and type(raw) is not tuple:
            raise _expected(list, raw)
        items = []
        for index, item in enumerate(raw):
            if item is not None:
                try:
                    items.append(read_item(item))
                except _Mismatch as mismatch:
                    raise mismatch.under(f"[{index}]") from None
        return container(items)

    return read_sequence


def _mapping_reader(value_kind: Any) -> _Reader:
    read_value = _reader(value_kind)

    def read_mapping(raw: Any) -> Any:
        if type(raw) is not dict:
            raise _expected(dict, raw)
        if value_kind is Any:
            return raw
        values = {}
        for key, value in raw.items():
            if value is not None:
                try:
                    values[key] = read_value(value)
                except _Mismatch as mismatch:
                    raise mismatch.under(f"[{json.dumps(key)}]") from None
            elif value_kind is str:
                values[key] = ""
        return values

    return read_mapping


def _struct_reader(kind: type[msgspec.Struct]) -> _Reader:
    required = [field for field in msgspec.structs.fields(kind) if field.required]

    def read_struct(raw: Any) -> Any:
        given = _given(_plan(kind), raw)  # planned on first use, since a document may contain its own kind
        for field in required:
            if field.name not in given:
                raise _Mismatch("is required").under(f".{field.encode_name}")
        return kind(**given)

    return read_struct


def _strict_reader(kind: Any) -> _Reader:
    def read_strictly(raw: Any) -> Any:
        try:
            return msgspec.convert(raw, kind)
        except msgspec.ValidationError as error:
            raise _Mismatch(f"is invalid: {error}") from None

    return read_strictly


_Plan = dict[str, tuple[str, str, _Reader]]  # by a field's wire name and its lower case: attribute, wire name, reader


@cache
def _plan(kind: type[msgspec.Struct]) -> _Plan:
    return {
        spelling: (field.name, field.encode_name, _reader(field.type))
        for field in msgspec.structs.fields(kind)
        for spelling in (field.encode_name.lower(), field.encode_name)
    }


def _given(plan: _Plan, raw: Any) -> Json:
    if type(raw) is not dict:
        raise _expected(dict, raw)
    given = {}
    for key, value in raw.items():
        if value is not None and (step := plan.get(key) or plan.get(key.lower())):
            attribute, wire_name, read_value = step
            try:
                given[attribute] = read_value(value)
            except _Mismatch as mismatch:
                raise mismatch.under(f".{wire_name}") from None
    return given
