"""The vocabulary of the tables that map blocks to Nomad's JSON."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property, partial
from typing import Any

from cluster.spec.base import Json
from cluster.spec.hcl import values
from cluster.spec.hcl.durations import parse_duration
from cluster.spec.hcl.values import Value


@dataclass(frozen=True)
class Setting:
    """An argument. Its `key` in the JSON is Nomad's spelling of its name, unless given."""

    convert: Callable[[Value], Any]
    key: str = ""
    nullable: bool = False
    required: bool = False

    def under(self, key: str) -> "Setting":
        return replace(self, key=key)


@dataclass(frozen=True)
class Entries:
    """A block whose argument names are the user's own, such as `meta`."""

    convert: Callable[[Value], Any]
    key: str = ""
    also_argument: bool = False  # `meta = {…}` as well as `meta {…}`
    holds_blocks: bool = False


class Count(Enum):
    ONE = auto()
    MANY = auto()
    BY_LABEL = auto()


@dataclass(frozen=True)
class Nested:
    shape: "Shape"
    count: Count
    key: str = ""


Fields = dict[str, Setting | Entries | Nested]


@dataclass(frozen=True)
class Shape:
    """What a block may hold. `finish` changes the JSON in place, where it doesn't mirror the block."""

    fields: Fields
    label: str = ""  # the key for the block's label, if it takes one
    defaults: Json = field(default_factory=dict)
    finish: Callable[[Json], None] | None = None

    @cached_property
    def argument_names(self) -> frozenset[str]:
        return frozenset(
            name
            for name, kind in self.fields.items()
            if isinstance(kind, Setting) or (isinstance(kind, Entries) and kind.also_argument)
        )

    @cached_property
    def block_names(self) -> frozenset[str]:
        return frozenset(name for name, kind in self.fields.items() if not isinstance(kind, Setting))

    @cached_property
    def required_names(self) -> list[str]:
        return [name for name, kind in self.fields.items() if isinstance(kind, Setting) and kind.required]


def one(shape: Shape, key: str = "") -> Nested:
    return Nested(shape, Count.ONE, key)


def many(shape: Shape, key: str) -> Nested:
    return Nested(shape, Count.MANY, key)


def by_label(shape: Shape, key: str) -> Nested:
    return Nested(shape, Count.BY_LABEL, key)


def nullable(setting: Setting) -> Setting:
    """Null counts as not set."""
    return replace(setting, nullable=True)


def mandatory(setting: Setting) -> Setting:
    return replace(setting, required=True)


def integer(lowest: int, highest: int = values.LARGEST_INTEGER) -> Setting:
    return Setting(partial(values.to_integer, lowest=lowest, highest=highest))


def _duration(value: Value) -> int:
    return parse_duration(value) if isinstance(value, str) else values.to_integer(value)


def _map_of(convert: Callable[[Value], Any]) -> Callable[[Value], Json]:
    return lambda value: {key: convert(item) for key, item in values.to_mapping(value).items()}


TEXT = Setting(values.to_string)
INTEGER = Setting(values.to_integer)
FLAG = Setting(values.to_bool)
DURATION = Setting(_duration)
TEXTS = Setting(values.to_strings, nullable=True)
TEXT_MAP = Setting(_map_of(values.to_string), nullable=True)
TEXT_ENTRIES = Entries(values.to_string)
TEXT_ENTRIES_OR_MAP = Entries(values.to_string, also_argument=True)
LIST_ENTRIES = Entries(values.to_strings)
FREE_FORM = Entries(values.to_json, holds_blocks=True)
