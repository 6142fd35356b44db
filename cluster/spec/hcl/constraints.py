"""Type constraints, such as `list(object({ port = number }))`, and converting values to them."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial

from cluster.spec.hcl import values
from cluster.spec.hcl.errors import Fault, UnknownName, quoted
from cluster.spec.hcl.syntax import Call, Literal, Node, Object, Reference, Tuple
from cluster.spec.hcl.values import Value

Convert = Callable[[Value], Value]


def unchanged(value: Value) -> Value:
    return value


_PRIMITIVES: dict[str, Convert] = {"string": values.to_string, "number": values.to_number, "bool": values.to_bool}
_TYPE_NAMES = {str: "string", Decimal: "number", bool: "bool"}
_EXAMPLES = "string, number, bool, list(string), set(string), map(string), tuple([…]) or object({…})"


def constraint(written: Node, *, allow_any: bool = False) -> Convert:
    """The conversion that a type expression asks for. Null is a value of every type."""
    inner = partial(constraint, allow_any=allow_any)
    match written:
        case Reference(name="any", steps=[]):
            if allow_any:
                return unchanged
            raise Fault(
                'Nomad does not take "any" in the type of a variable; name the type or leave it out', written.at
            )
        case Reference(name=name, steps=[]) if name in _PRIMITIVES:
            return _or_null(_PRIMITIVES[name])
        case Call(name="list" | "set" | "map" as kind, arguments=[item]):
            return _or_null(_collection(kind, inner(item)))
        case Call(name="tuple", arguments=[Tuple(items=items)]):
            return _or_null(_tuple([inner(item) for item in items]))
        case Call(name="object", arguments=[Object(items=entries)]):
            return _or_null(_object({_attribute_name(key): inner(item) for key, item in entries}))
        case Reference(name=name) if name not in ("list", "set", "map"):
            raise UnknownName(f"{quoted(name)} is not a type", name, _PRIMITIVES, written.at)
    raise Fault(f"a type is written without quotes, as {_EXAMPLES}", written.at)


def constraint_like(example: Value) -> Convert:
    """The conversion to a value's exact type, which for a tuple includes its length."""
    if isinstance(example, list):
        return _or_null(_tuple([constraint_like(item) for item in example]))
    if isinstance(example, dict):
        return _or_null(_object({key: constraint_like(item) for key, item in example.items()}))
    return unchanged if example is None else _or_null(_PRIMITIVES[_TYPE_NAMES[type(example)]])


def _or_null(convert: Convert) -> Convert:
    return lambda value: None if value is None else convert(value)


def _attribute_name(key: Node) -> str:
    if not (isinstance(key, Literal) and isinstance(key.value, str)):
        raise Fault("the keys of an object type are plain names", key.at)
    return key.value


def _collection(kind: str, item: Convert) -> Convert:
    def convert(value: Value) -> Value:
        if kind == "map":
            mapping = values.to_mapping(value)
            return values.Map(zip(mapping, values.unify(list(map(item, mapping.values()))), strict=True))
        items = list(map(item, values.to_sequence(value)))
        return values.make_set(items) if kind == "set" else values.to_list(items)

    return convert


def _tuple(items: list[Convert]) -> Convert:
    def convert(value: Value) -> Value:
        if len(values.to_sequence(value)) != len(items):
            raise Fault(
                f"a tuple of {len(items)} is required, not {len(value)} items; for any number, declare a list type"
            )
        return [item(given) for item, given in zip(items, value, strict=True)]

    return convert


def _object(attributes: dict[str, Convert]) -> Convert:
    def convert(value: Value) -> Value:
        mapping = values.to_mapping(value)
        for name in attributes:
            if name not in mapping:
                raise Fault(f"the attribute {quoted(name)} is required")
        return {name: attribute(mapping[name]) for name, attribute in attributes.items()}

    return convert
