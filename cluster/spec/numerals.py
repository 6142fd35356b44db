"""Numbers in text, read as Nomad reads them. Python's own `int` and `float` accept more."""

import math
import re

_INTEGER = re.compile(r"([+-]?)0*?([0-9]{1,19})")
_DIGITS, _HEX = r"[0-9]++(?:_[0-9]++)*+", r"[0-9a-f]++(?:_[0-9a-f]++)*+"
_DECIMAL = re.compile(rf"[+-]?(?:{_DIGITS}\.?(?:{_DIGITS})?|\.{_DIGITS})(?:e[+-]?{_DIGITS})?")
_HEXADECIMAL = re.compile(rf"[+-]?0x(?:_?{_HEX}\.?(?:{_HEX})?|\.{_HEX})p[+-]?{_DIGITS}")
_NOT_FINITE = re.compile(r"[+-]?inf(?:inity)?|nan")


def parse_integer(text: str) -> int | None:
    """A 64-bit integer as Go reads one: no spaces, underscores or other scripts' digits."""
    match = _INTEGER.fullmatch(text)
    return number if match and -(2**63) <= (number := int(match[1] + match[2])) < 2**63 else None


def parse_float(text: str) -> float | None:
    """A float as Go reads one: hexadecimal and `inf` count, and an overflow does not."""
    if not text.isascii():
        return None
    text = text.lower()
    if _NOT_FINITE.fullmatch(text):
        return float(text)
    if _DECIMAL.fullmatch(text):
        return number if math.isfinite(number := float(text)) else None
    try:
        return float.fromhex(text.replace("_", "")) if _HEXADECIMAL.fullmatch(text) else None
    except OverflowError:
        return None
