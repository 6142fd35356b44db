"""Turns a block into Nomad's JSON, as its shape directs."""

from collections.abc import Collection, Iterator
from typing import Any

from msgspec.structs import replace

from cluster.spec.base import Json, nomad_name
from cluster.spec.hcl import values
from cluster.spec.hcl.errors import Fault, UnknownName, placed, quoted
from cluster.spec.hcl.evaluate import Scope
from cluster.spec.hcl.shapes import Count, Entries, Nested, Setting, Shape
from cluster.spec.hcl.syntax import Argument, Block, Object, Reference
from cluster.spec.hcl.values import Value

_STEPS_PER_BLOCK = 4


def decode(block: Block, shape: Shape, scope: Scope) -> Json:
    with placed(block.at, block.name):
        scope.budget.spend(_STEPS_PER_BLOCK + len(block.blocks))
        scope.budget.spend_on(block.labels)
    check_labels(block, 1 if shape.label else 0)
    check_names(block, shape.argument_names, shape.block_names, dynamic=True)
    for name in shape.required_names:
        required(block, name)
    result = {**shape.defaults, shape.label: block.labels[0]} if shape.label else {**shape.defaults}
    for argument in block.arguments.values():
        _set_argument(result, argument, shape, scope)
    seen = set(block.arguments)
    for inner, inner_scope in _expanded(block, scope):
        kind = shape.fields[inner.name]
        assert not isinstance(kind, Setting)  # check_names has refused that
        if inner.name in seen and (isinstance(kind, Entries) or kind.count is Count.ONE):
            raise Fault(f"{_title(block)} may hold only one {quoted(inner.name)}", inner.at)
        seen.add(inner.name)
        _add_block(result, inner, kind, inner_scope)
    if shape.finish:
        with placed(block.at, block.name):
            shape.finish(result)
    return result


def _set_argument(result: Json, argument: Argument, shape: Shape, scope: Scope) -> None:
    kind = shape.fields[argument.name]
    assert not isinstance(kind, Nested)  # check_names has refused that

    def convert(value: Value) -> Any:
        if value is None and (isinstance(kind, Entries) or kind.nullable):
            return None
        if isinstance(kind, Entries):
            return {key: kind.convert(item) for key, item in values.to_mapping(value).items()}
        return kind.convert(value)

    if (value := scope.value_as(convert, argument.value, argument.name)) is not None:
        result[kind.key or nomad_name(argument.name)] = value


def _add_block(result: Json, block: Block, kind: Entries | Nested, scope: Scope) -> None:
    key = kind.key or nomad_name(block.name)
    if isinstance(kind, Entries):
        check_labels(block, 0)
        result[key] = _entries(block, kind, scope)
        return
    decoded = decode(block, kind.shape, scope)
    if kind.count is Count.ONE:
        result[key] = decoded
    elif kind.count is Count.MANY:
        result.setdefault(key, []).append(decoded)
    else:
        result.setdefault(key, {})[block.labels[0]] = decoded


def _entries(block: Block, kind: Entries, scope: Scope) -> Json:
    """A block within is a list of maps, one for each time it is written, and each label is one more level."""
    with placed(block.at):
        scope.budget.spend_on([*block.arguments, *([inner.name, *inner.labels] for inner in block.blocks)])
    found: Json = {}
    blocks: dict[str, list[Json]] = {}
    for name, argument in block.arguments.items():
        value = scope.value_as(kind.convert, argument.value, quoted(name))
        # A map that is written out counts as a block; a computed one does not.
        found[name] = [value] if isinstance(argument.value, Object) else value
    for inner in block.blocks:
        if not kind.holds_blocks:
            raise Fault(f"{_title(block)} holds only arguments, and {quoted(inner.name)} is a block", inner.at)
        content = _entries(inner, kind, scope)
        for label in reversed(inner.labels):
            content = {label: [content]}
        blocks.setdefault(inner.name, []).append(content)
    return {name: value for name, value in (found | blocks).items() if value is not None}


def _expanded(block: Block, scope: Scope) -> Iterator[tuple[Block, Scope]]:
    for inner in block.blocks:
        if inner.name == "dynamic":
            yield from _generated(inner, scope)
        else:
            yield inner, scope


def _generated(dynamic: Block, scope: Scope) -> Iterator[tuple[Block, Scope]]:
    check_names(dynamic, ("for_each", "iterator", "labels"), ("content",))
    if len(dynamic.blocks) != 1:
        raise Fault('a dynamic block holds exactly one "content" block', dynamic.at)
    content, name = dynamic.blocks[0], dynamic.labels[0]
    check_labels(content, 0)
    iterator, labels = name, dynamic.arguments.get("labels")
    if named := dynamic.arguments.get("iterator"):
        if not isinstance(named.value, Reference) or named.value.steps:
            raise Fault("an iterator is one name, without quotes", named.value.at)
        iterator = named.value.name
    for key, item in scope.value_as(values.pairs, required(dynamic, "for_each").value, "for_each"):
        turn = scope.including({iterator: {"key": key, "value": item}})
        written = turn.value_as(values.to_strings, labels.value, "labels") if labels else []
        yield replace(content, at=dynamic.at, name=name, labels=written), turn


def _title(block: Block) -> str:
    return f"the {quoted(block.name)} block" if block.name else "the file"


def required(block: Block, name: str) -> Argument:
    if name not in block.arguments:
        raise Fault(f"{_title(block)} needs the argument {quoted(name)}", block.at)
    return block.arguments[name]


def check_labels(block: Block, count: int) -> None:
    if len(block.labels) != count:
        wanted = f'one label, as in {block.name} "name" {{' if count else "no label"
        raise Fault(f"{_title(block)} takes {wanted}", block.at)


def check_names(block: Block, arguments: Collection[str], blocks: Collection[str], *, dynamic: bool = False) -> None:
    for name, argument in block.arguments.items():
        if name in blocks and name not in arguments:
            raise Fault(f'{quoted(name)} is a block, so write it without "="', argument.at)
        if name not in arguments:
            cause = f"{_title(block)} has no argument {quoted(name)}"
            raise UnknownName(cause, name, [*arguments, *blocks], argument.at)
    for inner in block.blocks:
        name = inner.name
        if dynamic and name == "dynamic":
            check_labels(inner, 1)
            name = inner.labels[0]
        if name in arguments and name not in blocks:
            raise Fault(f'{quoted(name)} is an argument, so write it with "="', inner.at)
        if name not in blocks:
            raise UnknownName(f"{_title(block)} has no block {quoted(name)}", name, [*blocks, *arguments], inner.at)
