"""Functions on lists, sets and maps."""

import itertools
from collections.abc import Iterator
from decimal import Decimal

from cluster.spec.hcl import values
from cluster.spec.hcl.constraints import constraint_like, unchanged
from cluster.spec.hcl.errors import Fault, OverLimit
from cluster.spec.hcl.functions.signature import Function
from cluster.spec.hcl.limits import check_items
from cluster.spec.hcl.values import (
    ARITHMETIC,
    List,
    Map,
    Set,
    Value,
    identity,
    make_set,
    to_integer,
    to_list,
    to_mapping,
    to_number,
    to_sequence,
    to_string,
    to_strings,
)

_LONGEST_RANGE = 1024  # Nomad's own limit


def _ordered(value: Value) -> list[Value]:
    if isinstance(value, Set):
        raise values.mismatch("a list", value)
    return to_sequence(value)


def _chunklist(items: List, size: int) -> List:
    if size < 0:
        raise Fault("the size must not be negative")
    size = size or len(items) or 1
    return List(List(items[start : start + size]) for start in range(0, len(items), size))


def _coalesce(*candidates: Value) -> Value:
    for candidate in values.unify(list(candidates)):
        if candidate is not None:
            return candidate
    raise Fault("every argument is null")


def _coalescelist(*candidates: Value) -> Value:
    for candidate in candidates:
        if candidate is not None and _ordered(candidate):
            return candidate
    raise Fault("every list is empty")


def _concat(*sequences: list[Value]) -> list[Value]:
    items = list(itertools.chain(*sequences))
    if all(isinstance(sequence, List) for sequence in sequences):
        try:
            return to_list(items)
        except Fault:
            return items
    return items


def _element(items: list[Value], index: int) -> Value:
    if not items:
        raise Fault("the list is empty")
    return items[index % len(items)]


def _leaves(items: list[Value]) -> Iterator[Value]:
    for item in items:
        yield from _leaves(item) if isinstance(item, list) else [item]


def _index(collection: Value, key: Value) -> Value:
    if isinstance(collection, dict) and not isinstance(collection, Map):
        raise Fault("it takes a list or a variable of a map type; for an object, write object[key]")
    if isinstance(collection, list) and not isinstance(key, Decimal):
        raise values.mismatch("the number of an item", key)
    return values.item_at(collection, key)


def _length(collection: Value) -> Decimal:
    if isinstance(collection, str):
        raise Fault("it takes a list or a map; for a string, use strlen()")
    if type(collection) is dict:
        raise Fault("Nomad takes only a variable of a map type here; for an object, write length(keys(…))")
    return Decimal(len(collection if isinstance(collection, Map) else to_sequence(collection)))


def _lookup(mapping: dict[str, Value], key: str, default: Value) -> Value:
    if default is None:
        raise Fault("the default must not be null; write try(map[key], null)")
    if isinstance(mapping, Map):
        example = next(iter(mapping.values()), None)
        default = default if isinstance(example, list | dict) else constraint_like(example)(default)
    return mapping.get(key, default)


def _merge(*given: Value) -> dict[str, Value]:
    mappings = [to_mapping(mapping) for mapping in given if mapping is not None]
    merged = {key: item for mapping in mappings for key, item in mapping.items()}
    return Map(merged) if mappings and all(isinstance(mapping, Map) for mapping in mappings) else merged


def _range(*bounds: Decimal) -> List:
    if len(bounds) > 3:
        raise Fault("it takes at most 3 arguments")
    number, end = (Decimal(0), bounds[0]) if len(bounds) == 1 else bounds[:2]
    step = bounds[2] if len(bounds) == 3 else Decimal(-1 if end < number else 1)
    if number != end and (not step or (end < number) != (step < 0)):
        raise Fault("the step must lead from the start to the end")
    numbers = List()
    while number > end if step < 0 else number < end:
        if len(numbers) == _LONGEST_RANGE:
            raise OverLimit(f"the range is longer than the limit of {_LONGEST_RANGE} numbers")
        numbers.append(number)
        number = values.calculate(ARITHMETIC.add, number, step)
    return numbers


def _setintersection(*sets: list[Value]) -> Set:
    first, *others = values.unify([make_set(items) for items in sets])
    shared = set(map(identity, first)).intersection(*(map(identity, other) for other in others))
    return Set(item for item in first if identity(item) in shared)


def _setproduct(*factors: list[Value]) -> list[Value]:
    size = len(factors)
    for factor in sorted(factors, key=len):
        size *= len(factor)
        check_items(size)
    rows = map(list, itertools.product(*map(values.unify, factors)))
    return make_set(rows) if any(isinstance(factor, Set) for factor in factors) else List(rows)


def _slice(items: list[Value], start: int, end: int) -> list[Value]:
    if not 0 <= start <= end <= len(items):
        raise Fault(f"items {start} to {end} are not within a list of {len(items)}")
    return type(items)(items[start:end])


def _listed_like(mapping: dict[str, Value], items: list[Value]) -> list[Value]:
    return List(items) if isinstance(mapping, Map) else items


def _zipmap(keys: list[str], items: list[Value]) -> dict[str, Value]:
    if len(keys) != len(items):
        raise Fault(f"there are {len(keys)} keys and {len(items)} values")
    return (Map if isinstance(items, List) else dict)(zip(keys, items, strict=True))


FUNCTIONS = {
    "chunklist": Function(_chunklist, [to_list, to_integer]),
    "coalesce": Function(_coalesce, rest=unchanged),
    "coalescelist": Function(_coalescelist, rest=unchanged),
    "compact": Function(lambda items: List(to_string(each) for each in items if each not in (None, "")), [to_sequence]),
    "concat": Function(_concat, [_ordered], rest=_ordered),
    "contains": Function(lambda items, wanted: wanted in map(identity, items), [to_sequence, identity]),
    "distinct": Function(lambda items: List({identity(item): item for item in items}.values()), [to_list]),
    "element": Function(_element, [_ordered, to_integer]),
    "flatten": Function(lambda items: list(_leaves(items)), [to_sequence]),
    "index": Function(_index, [unchanged, unchanged]),
    "keys": Function(lambda mapping: _listed_like(mapping, sorted(mapping)), [to_mapping]),
    "length": Function(_length, [unchanged]),
    "lookup": Function(_lookup, [to_mapping, to_string, unchanged]),
    "merge": Function(_merge, rest=unchanged),
    "range": Function(_range, [to_number], rest=to_number),
    "setintersection": Function(_setintersection, [to_sequence], rest=to_sequence),
    "setproduct": Function(_setproduct, [to_sequence] * 2, rest=to_sequence),
    "setunion": Function(lambda *sets: make_set(itertools.chain(*sets)), [to_sequence], rest=to_sequence),
    "slice": Function(_slice, [_ordered, to_integer, to_integer]),
    "sort": Function(lambda items: List(sorted(items)), [to_strings]),
    "values": Function(lambda mapping: _listed_like(mapping, [mapping[key] for key in sorted(mapping)]), [to_mapping]),
    "zipmap": Function(_zipmap, [to_strings, _ordered]),
}
