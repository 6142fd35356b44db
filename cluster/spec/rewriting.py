"""Replaces some kinds of struct, wherever in an answer they lie."""

from collections.abc import Callable
from functools import cache
from typing import Any, get_args

from msgspec import Struct, structs

Concerns = Callable[[type[Struct]], bool]  # a module's function, since what it says is cached
# Given a struct, and the means to go on inside it. What it turns into None leaves its list or dict.
Edit = Callable[[Any, Callable[[Any], Any]], Any]


def rewritten(answer: Any, concerns: Concerns, edit: Edit) -> Any:
    def whole(value: Any) -> Any:
        if isinstance(value, list):
            return [new for item in value if (new := whole(item)) is not None or item is None]
        if isinstance(value, dict):
            return {key: new for key, item in value.items() if (new := whole(item)) is not None or item is None}
        if not isinstance(value, Struct):
            return value
        return edit(value, inside) if concerns(type(value)) else inside(value)

    def inside(value: Struct) -> Struct:
        changes = {name: whole(getattr(value, name)) for name in _fields_on_the_way(type(value), concerns)}
        return structs.replace(value, **changes) if changes else value

    return whole(answer)


@cache
def _fields_on_the_way(kind: type[Struct], concerns: Concerns) -> list[str]:
    """So that a long list of nodes or allocations is not walked in vain."""
    return [field.name for field in structs.fields(kind) if _leads_to(field.type, concerns, (kind,))]


def _leads_to(kind: Any, concerns: Concerns, path: tuple[type, ...]) -> bool:
    if isinstance(kind, type) and issubclass(kind, Struct):
        below = (_leads_to(field.type, concerns, (*path, kind)) for field in structs.fields(kind))
        return concerns(kind) or (kind not in path and any(below))
    return any(_leads_to(argument, concerns, path) for argument in get_args(kind))
