"""HCL's values and the conversions between them.

A string is a `str`, a number a `Decimal`, a bool a `bool`, a tuple a `list` and an object a `dict`.
Lists, sets and maps, whose items share one type, are the subclasses below.
"""

import decimal
import json
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from itertools import islice
from typing import Any, TypeVar

from cluster.spec.hcl.errors import Fault, OverLimit, UnknownName, quoted
from cluster.spec.hcl.limits import MAX_EXPONENT, check_depth, check_items, too_deep

Value = Any
T = TypeVar("T")

# HCL computes with 512 bits, which is 154 digits.
ARITHMETIC = decimal.Context(prec=154, Emax=MAX_EXPONENT, Emin=-MAX_EXPONENT)
LARGEST_INTEGER = 2**63 - 1
NUMBER = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?")
_BOOLS = {"true": True, "1": True, "false": False, "0": False}


class List(list[Value]):
    pass


class Set(list[Value]):
    """Made by `make_set`, so it is in order."""


class Map(dict[str, Value]):
    pass


_KINDS = {
    type(None): "null",
    bool: "a bool",
    Decimal: "a number",
    str: "a string",
    list: "a list",
    List: "a list",
    Set: "a set",
    dict: "a map",
    Map: "a map",
}


def mismatch(wanted: str, value: Value) -> Fault:
    if isinstance(value, str):
        found = f"the string {quoted(value)}"
    else:
        found = quoted(to_string(value))[1:-1] if isinstance(value, bool | Decimal) else _KINDS[type(value)]
    return Fault(f"{wanted} is required, not {found}")


def to_string(value: Value) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Decimal):
        return f"{value.normalize(ARITHMETIC):f}"
    raise mismatch("a string", value)


def to_number(value: Value) -> Decimal:
    if isinstance(value, Decimal):
        return value
    if not (isinstance(value, str) and NUMBER.fullmatch(value)):
        raise mismatch("a number", value)
    if len(value) > 2 * MAX_EXPONENT:
        raise too_large()
    return exact(value)


def exact(number: str | int) -> Decimal:
    return calculate(ARITHMETIC.create_decimal, number)


def calculate(operation: Callable[..., T], *operands: Decimal | str | int) -> T:
    try:
        return operation(*operands)
    except ArithmeticError:
        raise too_large() from None


def too_large() -> OverLimit:
    return OverLimit(f"the number is past the limit of 1e{MAX_EXPONENT}")


def to_integer(value: Value, lowest: int = -LARGEST_INTEGER - 1, highest: int = LARGEST_INTEGER) -> int:
    number = to_number(value)
    if number != number.to_integral_value():
        raise mismatch("a whole number", number)
    if not lowest <= number <= highest:
        raise mismatch(f"a number from {lowest} to {highest}", number)
    return int(number)


def to_bool(value: Value) -> bool:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value in _BOOLS:
        return _BOOLS[value]
    raise mismatch("true or false", value)


def to_sequence(value: Value) -> list[Value]:
    if not isinstance(value, list):
        raise mismatch("a list", value)
    return value


def to_mapping(value: Value) -> dict[str, Value]:
    if not isinstance(value, dict):
        raise mismatch("a map", value)
    return value


def to_strings(value: Value) -> list[str]:
    return [to_string(item) for item in to_sequence(value)]


def to_list(value: Value) -> List:
    return List(unify(to_sequence(value)))


def identity(value: Value) -> object:
    """Equal for values that HCL calls equal: of one type, and alike."""
    if isinstance(value, list):
        return type(value), tuple(map(identity, value))
    if isinstance(value, dict):
        return type(value), frozenset((key, identity(item)) for key, item in value.items())
    return type(value), to_string(value) if isinstance(value, Decimal) and value else value


def make_set(items: Iterable[Value]) -> Set:
    distinct = {identity(item): item for item in unify(list(items))}.values()
    return Set(sorted(distinct, key=_rank))


def _rank(value: Value) -> tuple[bool, Value]:
    if isinstance(value, dict):
        return False, [(key, _rank(item)) for key, item in pairs(value)]
    return value is None, list(map(_rank, value)) if isinstance(value, list) else value


def pairs(value: Value) -> list[tuple[Value, Value]]:
    """Keys and items, in the order that a loop takes them."""
    if isinstance(value, dict):
        return sorted(value.items())
    if isinstance(value, Set):
        return [(item, item) for item in value]
    if isinstance(value, list):
        return [(Decimal(index), item) for index, item in enumerate(value)]
    raise mismatch("a list, a set or a map to loop over", value)


def item_at(collection: Value, key: Value) -> Value:
    if isinstance(collection, dict):
        name = to_string(key)
        if name not in collection:
            raise UnknownName(f"the map has no key {quoted(name)}", name, collection)
        return collection[name]
    if not isinstance(collection, list) or isinstance(collection, Set):
        raise mismatch("a list or a map to take an item from", collection)
    index = to_integer(key)
    if not 0 <= index < len(collection):
        raise Fault(f"there is no item {index} in a list of {len(collection)}")
    return collection[index]


def _is_primitive(value: Value) -> bool:
    return isinstance(value, str | bool | Decimal)


def unify(values: list[Value]) -> list[Value]:
    """The values converted to one type, as the items of a list and the results of a conditional are."""
    present = [value for value in values if value is not None]
    if len(present) < 2:
        return values
    if all(map(_is_primitive, present)):
        types = set(map(type, present))
        if len(types) == 1:
            return values
        if str in types:
            return [None if value is None else to_string(value) for value in values]
    elif all(isinstance(value, list) for value in present):
        return _in_place_of(values, _unify_sequences(present))
    elif all(isinstance(value, dict) for value in present):
        return _in_place_of(values, _unify_mappings(present))
    kinds = sorted({_KINDS[type(value)] for value in present})
    raise Fault(f"the values must share one type, but there is {' and '.join(kinds)}")


def _in_place_of(values: list[Value], unified: list[Value]) -> list[Value]:
    replacements = iter(unified)
    return [None if value is None else next(replacements) for value in values]


def _unify_sequences(sequences: list[list[Value]]) -> list[Value]:
    if all(type(sequence) is list and len(sequence) == len(sequences[0]) for sequence in sequences):
        columns = [unify(list(column)) for column in zip(*sequences, strict=True)]
        return [[column[row] for column in columns] for row in range(len(sequences))]
    items = iter(unify([item for sequence in sequences for item in sequence]))
    types = set(map(type, sequences))
    make = make_set if Set in types and List not in types else List
    return [make(islice(items, len(sequence))) for sequence in sequences]


def _unify_mappings(mappings: list[dict[str, Value]]) -> list[Value]:
    if all(type(mapping) is dict and mapping.keys() == mappings[0].keys() for mapping in mappings):
        columns = {key: unify([mapping[key] for mapping in mappings]) for key in mappings[0]}
        return [{key: column[row] for key, column in columns.items()} for row in range(len(mappings))]
    items = iter(unify([item for mapping in mappings for item in mapping.values()]))
    return [Map({key: next(items) for key in mapping}) for mapping in mappings]


def to_json(value: Value, depth: int = 0) -> Any:
    check_depth(depth)
    if isinstance(value, list):
        return [to_json(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {key: to_json(item, depth + 1) for key, item in value.items()}
    if not isinstance(value, Decimal):
        return value
    if abs(float(value)) == float("inf"):
        raise too_large()
    return int(value) if value == value.to_integral_value() and value.copy_abs() <= LARGEST_INTEGER else float(value)


def from_json(text: str) -> Value:
    """A fault that comes from the syntax has its offset in `text`."""
    check_items(text.count(","))
    try:
        value = json.loads(text, parse_int=to_number, parse_float=to_number, parse_constant=to_number)
        json.dumps(value, default=str, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise Fault(f"not valid JSON: {error.msg}", error.pos) from None
    except UnicodeEncodeError:
        raise Fault("not valid JSON: it escapes half of a Unicode character") from None
    except RecursionError:
        raise too_deep() from None
    return value
