"""Constraints on devices. Unlike a node's attributes, a device's are typed, and numbers may carry a unit."""

import math
import operator
from fractions import Fraction
from typing import NamedTuple

from cluster.spec.job import Constraint
from cluster.spec.node import DeviceAttribute, DeviceModel
from cluster.spec.numerals import parse_float, parse_integer
from cluster.spec.operators import EQUAL, ORDERINGS, UNEQUAL, holds

_IDS = "${device.ids}"
_BYTES = {
    "kB": 1000,
    **{f"{prefix}B": 1000**power for power, prefix in enumerate("KMGTPE", 1)},
    **{f"{prefix}iB": 1024**power for power, prefix in enumerate("KMGTPE", 1)},
}
_UNITS: dict[str, tuple[str, int | Fraction]] = {
    **{unit: ("bytes", size) for unit, size in _BYTES.items()},
    **{f"{unit}/s": ("bytes per second", size) for unit, size in _BYTES.items()},
    "MHz": ("hertz", 10**6),
    "GHz": ("hertz", 10**9),
    "mW": ("watts", Fraction(1, 1000)),
    "W": ("watts", 1),
    "kW": ("watts", 10**3),
    "MW": ("watts", 10**6),
    "GW": ("watts", 10**9),
}
_LONGEST_FIRST = sorted(_UNITS, key=len, reverse=True)
_BOOLEANS = {
    **dict.fromkeys(("t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("f", "F", "false", "False", "FALSE"), False),
}


class _Value(NamedTuple):
    content: bool | int | float | str
    unit: str = ""

    @property
    def dimension(self) -> str:
        """Only values of one dimension can be compared."""
        if isinstance(self.content, bool | str):
            return type(self.content).__name__
        return _UNITS[self.unit][0] if self.unit in _UNITS else "number"

    def magnitude(self, *, whole: bool) -> bool | int | float | str:
        """In the dimension's base unit."""
        if isinstance(self.content, bool | str) or self.unit not in _UNITS:
            return self.content
        amount = self.content * _UNITS[self.unit][1]
        return int(amount) if whole else float(amount)


def device_holds(constraint: Constraint, model: DeviceModel) -> bool:
    """Whether a device constraint or affinity matches a model."""
    operand = constraint.operand
    left, right = _resolve(constraint.l_target, model), _resolve(constraint.r_target, model)
    if operand in ("is_set", "is_not_set"):
        return (left is not None) == (operand == "is_set")
    if left is None or right is None:
        return operand in UNEQUAL and (left is None) != (right is None)
    if operand in (*EQUAL, *UNEQUAL, *ORDERINGS):
        return left.dimension == right.dimension and _related(operand, left, right)
    if operand in ("version", "semver") and type(left.content) is int:
        left = _Value(str(left.content))
    if isinstance(left.content, str) and isinstance(right.content, str):
        return holds(operand, left.content, right.content)
    return False


def instance_allowed(constraint: Constraint, instance_id: str) -> bool:
    """A constraint on `${device.ids}` also picks among a model's devices: the other side is tested against each ID."""
    if _IDS not in (constraint.l_target, constraint.r_target):
        return True
    other = constraint.r_target if constraint.l_target == _IDS else constraint.l_target
    return holds(constraint.operand, other, instance_id)


def device_value(target: str, model: DeviceModel) -> str | None:
    """A target's value on a model, as a person would write it: `16384 MiB`."""
    value = _resolve(target, model)
    return None if value is None else _written(value)


def attribute_text(attribute: DeviceAttribute) -> str:
    return _written(_typed(attribute) or _Value(""))


def read_attribute(text: str) -> DeviceAttribute:
    """Typed as a constraint's side is, so that the two compare."""
    content, unit = _literal(text)
    if isinstance(content, bool):
        return DeviceAttribute(bool_value=content)
    if isinstance(content, int):
        return DeviceAttribute(int_value=content, unit=unit)
    if isinstance(content, float) and math.isfinite(content):
        return DeviceAttribute(float_value=content, unit=unit)
    return DeviceAttribute(string_value=text)


def _written(value: _Value) -> str:
    return str(value.content).lower() if isinstance(value.content, bool) else f"{value.content} {value.unit}".strip()


def _related(operand: str, left: _Value, right: _Value) -> bool:
    if isinstance(left.content, bool) and operand in ORDERINGS:  # of two unequal booleans, the left is the greater
        return ORDERINGS[operand](int(left.content != right.content), 0)
    relation = ORDERINGS.get(operand) or (operator.eq if operand in EQUAL else operator.ne)
    whole = type(left.content) is int and type(right.content) is int
    return bool(relation(left.magnitude(whole=whole), right.magnitude(whole=whole)))


def _resolve(target: str, model: DeviceModel) -> _Value | None:
    if not target.startswith("${"):
        return _literal(target)
    if target.startswith("${device.attr."):
        attribute = model.attributes.get(target.removeprefix("${device.attr.").removesuffix("}"))
        return _typed(attribute) if attribute else None
    if target == _IDS:
        return _Value(",".join(instance.id for instance in model.instances))
    text = {"${device.vendor}": model.vendor, "${device.type}": model.type, "${device.model}": model.name}.get(target)
    return None if text is None else _Value(text)


def _typed(attribute: DeviceAttribute) -> _Value | None:
    contents = (attribute.int_value, attribute.float_value, attribute.string_value, attribute.bool_value)
    return next((_Value(content, attribute.unit) for content in contents if content is not None), None)


def _literal(text: str) -> _Value:
    unit = next((unit for unit in _LONGEST_FIRST if text.endswith(unit)), "")
    digits = text.removesuffix(unit).strip() if unit else text
    for parse in (parse_integer, parse_float):
        if (number := parse(digits)) is not None:
            return _Value(number, unit)
    return _Value(_BOOLEANS.get(text, text))
