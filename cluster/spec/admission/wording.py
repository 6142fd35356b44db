"""How validation phrases its problems."""

from collections.abc import Iterable, Iterator

from cluster.spec.base import HOUR, MINUTE, SECOND


def within(place: str, problems: Iterable[str]) -> Iterator[str]:
    return (f"{place} validation failed: {problem}" for problem in problems)


def repeats(names: Iterable[str]) -> Iterator[tuple[int, str, int]]:
    """Each repeated name, between its position and that of its first use, counting from 1."""
    first: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        if first.setdefault(name, position) != position:
            yield position, name, first[name]


def duration(nanoseconds: int) -> str:
    """As a job file spells it: `1h30m0s`."""
    if nanoseconds < 0:
        return f"-{duration(-nanoseconds)}"
    if 0 < nanoseconds < SECOND:
        return f"{nanoseconds // 10**6}ms" if nanoseconds % 10**6 == 0 else f"{nanoseconds}ns"
    hours, minutes, seconds = nanoseconds // HOUR, nanoseconds % HOUR // MINUTE, nanoseconds % MINUTE / SECOND
    return f"{hours}h" * bool(hours) + f"{minutes}m" * bool(hours or minutes) + f"{seconds:g}s"
