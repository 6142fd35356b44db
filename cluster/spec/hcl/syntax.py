"""The tree that the parser builds. `at` is a node's offset in the text."""

from collections.abc import Iterator
from decimal import Decimal

import msgspec


class Node(msgspec.Struct, frozen=True, gc=False):
    at: int


class Literal(Node, frozen=True):
    value: str | bool | Decimal | None


class Tuple(Node, frozen=True):
    items: list[Node]


class Object(Node, frozen=True):
    items: list[tuple[Node, Node]]


class Index(Node, frozen=True):
    """`.name`, `.0` or `[key]`."""

    key: Node
    by_name: bool = False


class Splat(Node, frozen=True):
    """`[*]` or `.*`, with the steps that it takes from each item."""

    steps: list["Index | Splat"]


class Reference(Node, frozen=True):
    """A name with its constant steps. `written` stands in for it when only a running task knows the name."""

    name: str
    steps: list[Index]
    written: str


class Traversal(Node, frozen=True):
    start: Node
    steps: list[Index | Splat]


class Call(Node, frozen=True):
    name: str
    arguments: list[Node]
    expands_last: bool


class Unary(Node, frozen=True):
    operator: str
    operand: Node


class Operation(Node, frozen=True):
    """Operators applied from left to right. It is flat, so a long sum is not a deep tree."""

    first: Node
    rest: list[tuple[str, Node]]


class Conditional(Node, frozen=True):
    condition: Node
    then: Node
    otherwise: Node


class Loop(Node, frozen=True):
    """The `for key, value in collection` of an expression or a template."""

    key_name: str | None
    value_name: str
    collection: Node


class For(Node, frozen=True):
    """Makes an object if it has a `key`, and otherwise a tuple."""

    loop: Loop
    key: Node | None
    value: Node
    condition: Node | None = None
    groups: bool = False


class Template(Node, frozen=True):
    parts: list[Node]


class TemplateFor(Node, frozen=True):
    loop: Loop
    body: Template


class Argument(Node, frozen=True):
    name: str
    value: Node
    end: int


class Block(Node, frozen=True):
    """A whole file is a block without a name."""

    name: str
    labels: list[str]
    arguments: dict[str, Argument]
    blocks: list["Block"]
    end: int = 0  # just after its "}"


def walk(tree: Node) -> Iterator[Node]:
    """An expression and all those within it."""
    waiting: list[object] = [tree]
    while waiting:
        part = waiting.pop()
        if isinstance(part, Node):
            yield part
            waiting.extend(msgspec.structs.astuple(part))
        elif isinstance(part, list | tuple):
            waiting.extend(part)
