"""Form fields for amounts, and for `key=value` lines."""

import json
import re
from collections.abc import Mapping
from typing import Any

from django import forms

from cluster.spec.errors import Invalid
from cluster.spec.node_rules import MAX_AMOUNT
from cluster.spec.reading import load_json, require_storable

_PAIR = re.compile(r'("(?:[^"\\]|\\.)*+"|[^=]++)\s*+(?:=(.*))?')


class AmountField(forms.IntegerField):
    """A whole number. Left empty, it is 0."""

    def __init__(self, label: str, **options: Any) -> None:
        super().__init__(label=label, **{"required": False, "min_value": 0, "max_value": MAX_AMOUNT, **options})

    def clean(self, value: Any) -> int:
        return super().clean(value) or 0


class NamesField(forms.CharField):
    """A list of names, with commas or spaces between them."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, widget=forms.TextInput({"class": "long"}), **options)

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return list(dict.fromkeys(super().clean(value).replace(",", " ").split()))

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.prepare_value(initial), data)


class PairsField(forms.CharField):
    """A mapping, as `key=value` lines. Text that a line would not keep as it is stands in JSON's quotes."""

    def __init__(self, *, bare: str | None = None, rows: int = 3, **options: Any) -> None:
        """`bare` is the value of a key that stands alone, where that is allowed."""
        widget = forms.Textarea({"rows": rows, "class": "lines", "spellcheck": "false"})
        super().__init__(required=False, widget=widget, **options)
        self.bare = bare

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        return "\n".join(f"{_written(key, is_key=True)}={_written(text)}" for key, text in value.items())

    def to_python(self, value: Any) -> Any:
        pairs: dict[str, str] = {}
        for number, line in enumerate((value or "").removeprefix("\ufeff").splitlines(), 1):
            try:
                if line.strip():
                    self._add(line.strip(), pairs)
            except Invalid as error:
                raise forms.ValidationError(f"Line {number}: {error}") from None
        return pairs

    def _add(self, line: str, pairs: dict[str, str]) -> None:
        require_storable(line)
        found = _PAIR.fullmatch(line)
        value = found and (self.bare if found[2] is None else found[2])
        if not found or value is None:
            raise Invalid(f"{line!r:.80} is not of the form key=value")
        key = _read(found[1])
        if key in pairs:
            raise Invalid(f"{key!r:.80} is given twice")
        pairs[key] = _read(value)

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(initial or {}, data)


def _written(text: str, *, is_key: bool = False) -> str:
    plain = text.isprintable() and text == text.strip() and not text.startswith('"')
    return text if plain and not (is_key and (not text or "=" in text)) else json.dumps(text)


def _read(text: str) -> str:
    text = text.strip()
    if not text.startswith('"'):
        return text
    try:
        return str(load_json(text.encode()))
    except Invalid:
        raise Invalid(f'{text!r:.80} starts with a quote, so it must be one JSON string, such as "a b"') from None


def whole_number(name: str, text: str, lowest: int, highest: int) -> int:
    """For the value of one line."""
    if not re.fullmatch(r"-?[0-9]{1,18}", text) or not lowest <= int(text) <= highest:
        raise forms.ValidationError(f"{name}: {text!r:.40} is not a whole number from {lowest} to {highest}")
    return int(text)
