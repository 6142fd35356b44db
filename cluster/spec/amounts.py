"""How amounts are written, in every sentence and page: in plain digits, as a job file has them, and with their unit."""

from typing import NamedTuple

_LONGEST_FIGURE = 99_999  # beyond it, a total is rounded to the larger unit


class _Measure(NamedTuple):
    noun: str
    unit: str = ""
    larger_unit: str = ""
    factor: int = 1


# By the dimension of a node's size or of a quota. Any other is a plain count.
_MEASURES = {
    "cpu": _Measure("of cpu", "MHz", "GHz", 1000),
    "memory": _Measure("of memory", "MB", "GB", 1024),
    "memory_max": _Measure("of memory_max", "MB", "GB", 1024),
    "disk": _Measure("of disk", "MB", "GB", 1024),
    "cores": _Measure("reserved cores"),
}


def _measure(dimension: str) -> _Measure:
    return _MEASURES.get(dimension) or _Measure(f"of {dimension}")


def unit_of(dimension: str) -> str:
    return _measure(dimension).unit


def amount(dimension: str, number: int | str) -> str:
    """`2048 MB`"""
    return f"{number} {_measure(dimension).unit}".rstrip()


def amount_of(dimension: str, number: int | str) -> str:
    """`2048 MB of memory`"""
    noun = _measure(dimension).noun
    return f"{amount(dimension, number)} {noun.removesuffix('s') if number == 1 and dimension == 'cores' else noun}"


def rounded(dimension: str, number: int) -> str:
    """For a total, which is read at a glance: `2048 MB`, but `117.2 GB`."""
    measure = _measure(dimension)
    if number <= _LONGEST_FIGURE or not measure.larger_unit:
        return amount(dimension, number)
    larger = number / measure.factor
    return f"{larger:.{1 if larger < 1000 else 0}f}".removesuffix(".0") + f" {measure.larger_unit}"


def use_of(dimension: str, used: int, limit: int, *, exact: bool = False) -> str:
    """`1450 of 2000 MHz`, or `1450 MHz of 100 GHz`. A negative limit allows nothing."""
    write = amount if exact else rounded
    if limit < 0:
        return f"{write(dimension, used)} in use, and none allowed" if used else "none allowed"
    part, whole = write(dimension, used), write(dimension, limit)
    if part == whole and used != limit:  # rounding must not hide what is free, or too much
        return use_of(dimension, used, limit, exact=True)
    figure, _, unit = part.partition(" ")
    return f"{figure if not used or whole.endswith(f' {unit}') else part} of {whole}"
