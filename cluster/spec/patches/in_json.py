"""The ways in which an edit might be made in a JSON file. Only reading the result tells which is right."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from cluster.spec.patches.edits import WHOLE, Edit, Level

_BETWEEN = re.compile(r"[\s,:]*+")
_read = json.JSONDecoder(strict=False).raw_decode


class _Member(NamedTuple):
    """Of an object or a list."""

    key: str
    value: Any
    start: int  # of the value
    end: int


class JsonFile:
    def __init__(self, text: str) -> None:
        self.text = text
        start = text.index("{")
        top = _Member("", *self._value_at(start))
        self._job = next(self._under(top, "Job"), top)

    def ways(self, edit: Edit) -> Iterator[str]:
        """The whole text, after each."""
        for owner, lacking in self._objects(self._job, edit.place):
            if edit.name == WHOLE:
                yield from [] if lacking else [self._without(owner)]
            elif lacking or not (found := next(self._under(owner, edit.key), None)):
                yield from self._additions(owner, [*(level.key for level in lacking), edit.key], edit.new)
            else:
                items = [item for item in self._members(found) if item.value == edit.old]
                yield from (self._spliced(old.start, old.end, _json(edit.new)) for old in items or [found])

    def setter(self, edit: Edit) -> None:
        """JSON computes nothing."""

    def _value_at(self, start: int) -> tuple[Any, int, int]:
        value, end = _read(self.text, start)
        return value, start, end

    def _members(self, owner: _Member) -> Iterator[_Member]:
        at = owner.start + 1
        while isinstance(owner.value, dict | list) and (at := self._skipped(at)) < owner.end - 1:
            key = ""
            if isinstance(owner.value, dict):
                key, _, at = self._value_at(at)
            member = _Member(key, *self._value_at(self._skipped(at)))
            at = member.end
            yield member

    def _skipped(self, at: int) -> int:
        between = _BETWEEN.match(self.text, at)
        return between.end() if between else at

    def _under(self, owner: _Member, *keys: str) -> Iterator[_Member]:
        return (member for member in self._members(owner) if member.key.lower() in map(str.lower, keys))

    def _objects(self, owner: _Member, levels: Sequence[Level]) -> Iterator[tuple[_Member, Sequence[Level]]]:
        """Each object that may be the one at this place, as far as the file has it, with the levels that it lacks."""
        level = levels[0] if levels else None
        keys = () if level is None else ("ReservedPorts", "DynamicPorts") if level.key == "Ports" else (level.key,)
        found = [member for member in self._under(owner, *keys) if member.value is not None]
        if level and (level.many or level.label):
            found = [item for member in found for item in self._members(member) if _bears(item, level.label)]
        for inner in found:
            yield from self._objects(inner, levels[1:])
        if not found:
            yield owner, levels

    def _without(self, item: _Member) -> str:
        before, after = self.text[: item.start].rstrip(), self.text[item.end :]
        if before.endswith(","):
            return before[:-1] + after
        return self.text[: item.start] + self.text[self._skipped(item.end) :]

    def _additions(self, owner: _Member, keys: list[str], value: Any) -> Iterator[str]:
        for key in reversed(keys[1:]):
            value = {key: value}
        if unset := next(self._under(owner, keys[0]), None):
            yield self._spliced(unset.start, unset.end, _json(value))
            return
        first = self._skipped(owner.start + 1)
        after = f",{self.text[owner.start + 1 : first] or ' '}" if owner.value else ""
        yield self._spliced(first, first, f"{_json(keys[0])}: {_json(value)}{after}")

    def _spliced(self, start: int, end: int, new: str) -> str:
        return self.text[:start] + new + self.text[end:]


def _bears(item: _Member, label: str) -> bool:
    return isinstance(item.value, dict) and (not label or label in (item.key, *item.value.values()))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
