"""`format` and `formatlist`, which follow Go's printf."""

import re
from decimal import Decimal

from cluster.spec.hcl import values
from cluster.spec.hcl.constraints import unchanged
from cluster.spec.hcl.errors import Fault, OverLimit, quoted
from cluster.spec.hcl.functions.encoding import jsonencode
from cluster.spec.hcl.functions.signature import Function
from cluster.spec.hcl.limits import Budget, check_characters
from cluster.spec.hcl.values import List, Value, to_string

_VERB = re.compile(
    r"%(?P<flags>[-+# 0]*+)(?P<width>[0-9]{0,9})(?:\.(?P<precision>[0-9]{0,9}))?"
    r"(?:\[(?P<index>[0-9]{1,9})\])?(?P<verb>.?)"
)
_MAX_WIDTH = 10_000
_PREFIXES = {"b": "0b", "o": "0", "x": "0x", "X": "0X", "d": ""}


def _format(template: str, *arguments: Value) -> str:
    pieces, end, position, used, size = [], 0, 0, 0, len(template)
    for verb in _VERB.finditer(template):
        pieces.append(template[end : verb.start()])
        end = verb.end()
        if verb[0] == "%%":
            pieces.append("%")
            continue
        position = int(verb["index"] or position + 1)
        if not 0 < position <= len(arguments):
            raise Fault(f"there is no argument for {quoted(verb[0])}")
        used = max(used, position)
        if max(int(verb["width"] or 0), int(verb["precision"] or 0)) > _MAX_WIDTH:
            raise OverLimit(f"{quoted(verb[0])} is wider than the limit of {_MAX_WIDTH:,} characters")
        pieces.append(_formatted(verb, arguments[position - 1]))
        size += len(pieces[-1])
        check_characters(size)
    if used < len(arguments):
        raise Fault(f"the format uses {used} of the {len(arguments)} arguments")
    return "".join(pieces) + template[end:]


def _formatted(verb: re.Match[str], value: Value) -> str:
    letter, flags, width = verb["verb"], verb["flags"], int(verb["width"] or 0)
    precision = None if verb["precision"] is None else int(verb["precision"] or 0)
    sign = ""
    if letter == "v":
        plain = isinstance(value, str | Decimal) and "#" not in flags
        text = jsonencode(value) if not plain else value if isinstance(value, str) else _shortest(value)
    elif letter == "t":
        return to_string(values.to_bool(value))
    elif letter in ("s", "q"):
        text = to_string(value)[: precision or None]
        text = jsonencode(text) if letter == "q" else text
    elif letter and letter in "bdoxXeEfgG":
        number = values.to_number(value)
        sign = "-" if number < 0 else "+" if "+" in flags else " " if " " in flags else ""
        text = _digits(number.copy_abs(), letter, precision, prefixed="#" in flags)
    else:
        raise Fault(f'{quoted(verb[0])} is not a format verb; write "%%" for a percent sign')
    if "-" in flags:
        return (sign + text).ljust(width)
    return sign + text.rjust(width - len(sign), "0") if "0" in flags else (sign + text).rjust(width)


def _digits(number: Decimal, letter: str, precision: int | None, *, prefixed: bool) -> str:
    if letter in _PREFIXES:
        if number != number.to_integral_value():
            raise values.mismatch("a whole number", number)
        return (_PREFIXES[letter] if prefixed else "") + format(int(number), letter).zfill(precision or 0)
    if letter in "gG" and precision is None:
        return _shortest(number).replace("e", "E" if letter == "G" else "e")
    return format(number if letter == "f" else float(number), f".{6 if precision is None else precision}{letter}")


def _shortest(number: Decimal) -> str:
    exponent = number.adjusted()
    if not number or -4 <= exponent < 6:
        return to_string(number)
    return f"{to_string(number.scaleb(-exponent, values.ARITHMETIC))}e{exponent:+03d}"


def _formatlist(budget: Budget, template: str, *arguments: Value) -> List:
    lengths = {len(argument) for argument in arguments if isinstance(argument, list)}
    if len(lengths) > 1:
        raise Fault("the lists must be of one length")
    rows = lengths.pop() if lengths else 1
    budget.spend(rows * (template.count("%") + len(arguments)))
    lines = List()
    for row in range(rows):
        lines.append(_format(template, *(each[row] if isinstance(each, list) else each for each in arguments)))
        budget.spend_on(lines[-1])
    return lines


FUNCTIONS = {
    "format": Function(_format, [to_string], rest=unchanged, effort=8),
    "formatlist": Function(_formatlist, [to_string], rest=unchanged, effort=8, metered=True),
}
