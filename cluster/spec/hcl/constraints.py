"""Type constraints, such as `list(object({ port = number }))`, and converting values to them."""

from collections.abc import Callable
from decimal import Decimal

from cluster.spec.hcl import values
from cluster.spec.hcl.errors import Fault, UnknownName, quoted
from cluster.spec.hcl.syntax import Call, Literal, Node, Object, Reference, Tuple
from cluster.spec.hcl.values import Value

Convert = Callable[[Value], Value]


def unchanged(value: Value) -> Value:
    return value


PRIMITIVES: dict[str, Convert] = {
    "string": values.to_string,
    "number": values.to_number,
    "bool": values.to_bool,
    "any": unchanged,
}
_LIKE: dict[type, Convert] = {
    str: values.to_string,
    Decimal: values.to_number,
    bool: values.to_bool,
    list: values.to_sequence,
    dict: values.to_mapping,
}
_EXAMPLES = "string, number, bool, any, list(string), set(string), map(string), tuple([…]) or object({…})"


def constraint(written: Node) -> Convert:
    """The conversion that a type expression asks for. Null is a value of every type."""
    return _or_null(_conversion(written))


def constraint_like(default: Value) -> Convert:
    """A variable without a type takes its default's, except that a collection may differ in size and keys."""
    return _or_null(_LIKE.get(type(default), unchanged))


def _or_null(convert: Convert) -> Convert:
    return lambda value: None if value is None else convert(value)


def _conversion(written: Node) -> Convert:
    match written:
        case Reference(name=name, steps=[]) if name in PRIMITIVES:
            return PRIMITIVES[name]
        case Call(name="list" | "set" | "map", arguments=[item]):
            return _collection(written.name, constraint(item))
        case Call(name="tuple", arguments=[Tuple(items=items)]):
            return _tuple([constraint(item) for item in items])
        case Call(name="object", arguments=[Object(items=items)]):
            return _object({_attribute_name(key): constraint(item) for key, item in items})
        case Reference(name=name) if name not in ("list", "set", "map"):
            raise UnknownName(f"{quoted(name)} is not a type", name, PRIMITIVES, written.at)
    raise Fault(f"a type is written without quotes, as {_EXAMPLES}", written.at)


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
            raise Fault(f"a list of {len(items)} items is required, not of {len(value)}")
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
