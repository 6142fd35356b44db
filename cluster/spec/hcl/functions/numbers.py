"""Functions on numbers."""

import math
import re
from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

from cluster.spec.hcl.errors import Fault, quoted
from cluster.spec.hcl.functions.signature import Function
from cluster.spec.hcl.limits import MAX_EXPONENT
from cluster.spec.hcl.values import exact, to_integer, to_number, to_string, too_large

_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"


def _in_floats(calculate: Callable[[float, float], float]) -> Function:
    def body(first: Decimal, second: Decimal) -> Decimal:
        try:
            result = calculate(float(first), float(second))
        except OverflowError:
            raise too_large() from None
        except (ValueError, ZeroDivisionError):
            result = math.nan
        if not math.isfinite(result):
            raise Fault("the result is not a number")
        return exact(repr(result))

    return Function(body, [to_number, to_number])


def _parseint(text: str, base: int) -> Decimal:
    if not 2 <= base <= len(_DIGITS):
        raise Fault(f"the base must be from 2 to {len(_DIGITS)}")
    written = text.lower() if base <= 36 else text
    if not re.fullmatch(f"[+-]?[{_DIGITS[:base]}]+", written):
        raise Fault(f"{quoted(text)} is not a whole number in base {base}")
    if len(written) * math.log10(base) > MAX_EXPONENT:
        raise too_large()
    number = 0
    for digit in written.lstrip("+-"):
        number = number * base + _DIGITS.index(digit)
    return exact(-number if text.startswith("-") else number)


FUNCTIONS = {
    "abs": Function(Decimal.copy_abs, [to_number]),
    "ceil": Function(lambda number: exact(int(number.to_integral_value(ROUND_CEILING))), [to_number]),
    "floor": Function(lambda number: exact(int(number.to_integral_value(ROUND_FLOOR))), [to_number]),
    "log": _in_floats(math.log),
    "max": Function(lambda *numbers: max(numbers), [to_number], rest=to_number),
    "min": Function(lambda *numbers: min(numbers), [to_number], rest=to_number),
    "parseint": Function(_parseint, [to_string, to_integer], effort=8),
    "pow": _in_floats(math.pow),
    "signum": Function(lambda number: Decimal((number > 0) - (number < 0)), [to_integer]),
}
