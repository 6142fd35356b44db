"""How much one file may ask of the reader. docs/job-files.md states these."""

from decimal import Decimal

from cluster.spec.hcl.errors import OverLimit

MAX_CHARACTERS = 4 * 2**20  # of a file, and of any string made from it
MAX_TOKENS = 500_000
MAX_DEPTH = 64
MAX_ITEMS = 100_000
MAX_STEPS = 500_000
MAX_EXPONENT = 308
CHARACTERS_PER_STEP = 32
_LEVELS_PER_STEP = 8  # converting a value may walk it once for each level


def check_characters(count: int) -> None:
    if count > MAX_CHARACTERS:
        raise OverLimit(f"the text is longer than the limit of {MAX_CHARACTERS:,} characters")


def check_items(count: int) -> None:
    if count > MAX_ITEMS:
        raise OverLimit(f"the collection is larger than the limit of {MAX_ITEMS:,} items")


def check_depth(depth: int, at: int | None = None) -> None:
    if depth > MAX_DEPTH:
        raise too_deep(at)


def too_deep(at: int | None = None) -> OverLimit:
    return OverLimit(f"this is nested deeper than the limit of {MAX_DEPTH} levels", at)


class Budget:
    """The work left for one file. Time and memory both follow the steps spent."""

    def __init__(self) -> None:
        self._left = MAX_STEPS

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < 0:
            raise OverLimit(f"the file expands past the limit of {MAX_STEPS:,} steps; make its loops or values smaller")

    def spend_on(self, value: object, effort: int = 1, depth: int = 0) -> None:
        """Counts a shared part each time it appears, so a value that doubles runs out before anything walks it."""
        if isinstance(value, str):
            self.spend(1 + len(value) * effort // CHARACTERS_PER_STEP)
            return
        digits = len(str(value)) + abs(value.adjusted()) if isinstance(value, Decimal) else 0
        self.spend(1 + digits // CHARACTERS_PER_STEP + depth // _LEVELS_PER_STEP)
        if isinstance(value, list | dict):
            check_depth(depth)
            for part in [*value, *value.values()] if isinstance(value, dict) else value:
                self.spend_on(part, effort, depth + 1)
