"""What goes wrong in an HCL file: a `Fault` at an offset while it is read, an `HclError` at a line for the reader."""

import difflib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice

from cluster.spec.errors import Invalid

_LONGEST_QUOTE = 60
_MOST_CANDIDATES = 500


class HclError(Invalid):
    """`source` is empty for the job or quota file itself, and otherwise names the var file or value at fault."""

    def __init__(self, cause: str, line: int, column: int, source: str = "") -> None:
        self.cause, self.line, self.column, self.source = cause, line, column, source
        super().__init__(f"{source}{', ' if source else ''}line {line}, column {column}: {cause}")


class Fault(Exception):
    """Values and functions don't know where they are, so `at` may be left for `placed` to fill in."""

    def __init__(self, cause: str, at: int | None = None) -> None:
        self.cause, self.at = cause, at

    def __str__(self) -> str:
        return self.cause


class OverLimit(Fault):
    """Unlike other faults, `try` and `can` don't hide it."""


class UnknownName(Fault):
    """The nearest name is looked for only when the fault is shown, as `try` discards many."""

    def __init__(self, cause: str, name: str, known: Collection[str], at: int | None = None) -> None:
        super().__init__(cause, at)
        self.name, self.known = name, known

    def __str__(self) -> str:
        candidates = {name[:_LONGEST_QUOTE].lower(): name for name in islice(self.known, _MOST_CANDIDATES)}
        nearest = difflib.get_close_matches(self.name[:_LONGEST_QUOTE].lower(), candidates, n=1)
        return f"{self.cause}. Did you mean {quoted(candidates[nearest[0]])}?" if nearest else self.cause


def quoted(text: str) -> str:
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:_LONGEST_QUOTE])
    return f'"{shown}{"…" if len(text) > _LONGEST_QUOTE else ""}"'


def line_of(text: str, at: int) -> int:
    return text.count("\n", 0, at) + 1


@contextmanager
def placed(at: int, subject: str = "") -> Iterator[None]:
    """Gives a place, and what was being read there, to a fault that has none."""
    try:
        yield
    except Fault as fault:
        if fault.at is None:
            fault.at = at
            fault.cause = f"{subject}: {fault.cause}" if subject else fault.cause
        raise


@contextmanager
def reported(text: str, source: str = "") -> Iterator[None]:
    """Turns a fault in `text` into an error with a line and a column."""
    try:
        yield
    except Fault as fault:
        at = fault.at or 0
        raise HclError(str(fault), line_of(text, at), at - text.rfind("\n", 0, at), source) from None
