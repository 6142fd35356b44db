"""The ways in which an edit might be made in an HCL file. Only reading the result tells which is right."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from cluster.spec.hcl import syntax, values
from cluster.spec.hcl.durations import parse_duration
from cluster.spec.hcl.errors import Fault, line_of
from cluster.spec.hcl.evaluate import Scope
from cluster.spec.hcl.expressions import ExpressionParser
from cluster.spec.hcl.lexer import Lexer
from cluster.spec.hcl.limits import Budget
from cluster.spec.hcl.parser import parse_file
from cluster.spec.hcl.syntax import Argument, Block, Node, Reference
from cluster.spec.hcl.writing import Duration, written
from cluster.spec.patches.edits import LABEL, WHOLE, Edit, Level

_WRITTEN_OUT = (syntax.Literal, syntax.Template, syntax.Tuple, syntax.Operation, Reference)  # if they are constant
_INHERITED = ("update",)  # by a group from its job
_LINE_END = re.compile(r"[ \t]*(?:(?:#|//)[^\n]*)?(?:\n|\Z)")
_COMMENTS = re.compile(r"(?:[ \t]|/\*.*?\*/|(?:#|//)[^\n]*)*+", re.DOTALL)
_OPENING = re.compile(r'(?:"(?:[^"\\]|\\.)*+"|/\*.*?\*/|[^"{])*+\{', re.DOTALL)


class HclFile:
    def __init__(self, text: str) -> None:
        self.text, self._file = text, parse_file(text)
        self._job = next(block for block in self._file.blocks if block.name == "job")

    def ways(self, edit: Edit) -> Iterator[str]:
        """The whole text, after each."""
        if edit.name in (WHOLE, LABEL):
            for block, _ in self._blocks(edit.place, whole=True):
                yield self._cut(block.at, block.end) if edit.name == WHOLE else self._relabelled(block, edit)
            return
        for argument in self._arguments(edit):
            if edit.new is None:
                yield self._cut(argument.at, argument.end)
            else:
                yield from filter(None, (self._changed(node, edit) for node in self._sources(argument.value)))
        if edit.new is not None:
            yield from self._additions(edit)

    def setter(self, edit: Edit) -> tuple[int, str, list[str]] | None:
        """The line and the text of the argument that computes the value, and the variables that it draws on."""
        computed = (found for found in self._arguments(edit) if not isinstance(found.value, syntax.Literal))
        for argument in sorted(computed, key=lambda argument: argument.name != edit.name):
            names = [_name_in(node, "var") for node in self._sources(argument.value)]
            text = " ".join(self.text[argument.at : argument.end].split())
            return line_of(self.text, argument.at), text, list(dict.fromkeys(filter(None, names)))
        return None

    # Finding.

    def _blocks(self, place: Sequence[Level], *, whole: bool = False) -> Iterator[tuple[Block, Sequence[Level]]]:
        """Each block that may be the one at this place, as far as the file has it, with the levels that it lacks."""

        def descend(block: Block, levels: Sequence[Level]) -> Iterator[tuple[Block, Sequence[Level]]]:
            inner = list(_children(block, levels[0], last=whole and len(levels) == 1)) if levels else []
            for child in inner:
                yield from descend(child, levels[1:])
            if not inner and not (whole and levels):
                yield block, levels

        yield from descend(self._job, place)
        if len(place) > 1 and place[1].name == "task":  # one that stands in the job is a group of its own
            yield from (found for found in descend(self._job, place[1:]) if found[0] is not self._job)

    def _arguments(self, edit: Edit) -> Iterator[Argument]:
        """A constraint's value may stand under a shorthand, such as `version`."""
        inherited = edit.place[1:] if edit.place and edit.place[-1].name in _INHERITED else ()
        for block, lacking in (*self._blocks(edit.place), *(self._blocks(inherited) if inherited else ())):
            if not lacking and edit.name in block.arguments:
                yield block.arguments[edit.name]
            elif not lacking and edit.key in ("LTarget", "RTarget"):
                yield from block.arguments.values()

    def _sources(self, value: Node) -> Iterator[Node]:
        """All that is written in an expression, and in the defaults, locals and `for_each`es that it draws on."""
        waiting, seen = [value], {value.at}
        for expression in waiting:
            for node in sorted(syntax.walk(expression), key=lambda node: node.at):
                yield node
                defined = list(self._definitions(node)) if isinstance(node, Reference) else []
                waiting += [argument.value for argument in defined if argument.value.at not in seen]
                seen.update(argument.value.at for argument in defined)

    def _definitions(self, reference: Reference) -> Iterator[Argument]:
        variable, local = _name_in(reference, "var"), _name_in(reference, "local")
        for block in self._file.blocks:
            name = {"variables": variable, "locals": local, "variable": "default" * (block.labels == [variable])}
            yield from filter(None, [block.arguments.get(name.get(block.name, ""))])
        blocks = [] if variable or local else [self._job]
        for block in blocks:
            blocks += [inner for inner in block.blocks if inner.at <= reference.at < inner.end]
            if block.name == "dynamic" and "for_each" in block.arguments:
                yield block.arguments["for_each"]

    # Changing.

    def _changed(self, node: Node, edit: Edit) -> str | None:
        """If this is the old value, written out."""
        if not isinstance(node, _WRITTEN_OUT) or not _equals(value := _constant(node), edit.old):
            return None
        if isinstance(node, syntax.Tuple) and node.items and edit.new[: len(edit.old)] == edit.old:
            start, end = self._span(node.items[-1])
            own_line = self.text[self._line_start(start) : start].isspace()
            gap = f"\n{self._indent(start)}" if own_line else " "
            more = "".join(f",{gap}{written(item)}" for item in edit.new[len(edit.old) :])
            return self._spliced(end, end, more)
        as_text = isinstance(value, str) and not isinstance(edit.new, str | tuple | Duration)
        return self._spliced(*self._span(node), written(written(edit.new) if as_text else edit.new))

    def _span(self, node: Node) -> tuple[int, int]:
        """The tree keeps no ends, so the value is read again. Of `"${x}"` it keeps only the `x`."""
        start = node.at - len('"${') if self.text.endswith('"${', 0, node.at) else node.at
        lexer = Lexer(self.text[start:])
        parser = ExpressionParser(lexer)
        (parser.expression if isinstance(node, syntax.Operation) else parser.term)()
        return start, start + lexer.position

    def _relabelled(self, block: Block, edit: Edit) -> str:
        end = self._body_start(block)
        return self._spliced(block.at, end, self.text[block.at : end].replace(written(edit.old), written(edit.new), 1))

    def _cut(self, start: int, end: int) -> str:
        text, line_start = self.text, self._line_start(start)
        if not text[line_start:start].strip() and (rest := _LINE_END.match(text, end)):
            before, after = text[:line_start], text[rest.end() :]
            if after.startswith("\n") and before.endswith(("\n\n", "{\n")):
                return before + after[1:]
            return (before[:-1] if before.endswith("\n\n") and after.lstrip(" \t").startswith("}") else before) + after
        return text[:start].rstrip(" \t") + text[end:].lstrip(" \t")

    def _additions(self, edit: Edit) -> Iterator[str]:
        for block, lacking in self._blocks(edit.place):
            if not any(level.label or level.many for level in lacking) and (
                lacking or edit.name not in block.arguments
            ):
                lines = [f"{edit.name} = {written(edit.new)}"]
                for level in reversed(lacking):
                    lines = [f"{level.name} {{", *(self._step + line for line in lines), "}"]
                yield self._with_lines(block, lines)

    def _with_lines(self, block: Block, lines: list[str]) -> str:
        """An argument follows the block's others, and a block comes last."""
        text, opened, outer = self.text, self._body_start(block), self._indent(block.at)
        items: list[Argument | Block] = [*block.arguments.values(), *block.blocks]
        if not _LINE_END.match(text, opened) and "\n" not in text[opened : block.end]:
            body = filter(None, [text[opened : block.end - 1].strip(), *lines])
            return self._spliced(
                opened, block.end, "".join(f"\n{outer}{self._step}{line}" for line in body) + f"\n{outer}}}"
            )
        indent = self._indent(items[0].at) if items else outer + self._step
        before = items if len(lines) > 1 else block.arguments.values()
        at = _after(_COMMENTS, text, max((item.end for item in before), default=opened))
        gap = "\n" * (len(lines) > 1 and bool(items))
        return self._spliced(at, at, gap + "".join(f"\n{indent}{line}" for line in lines))

    @property
    def _step(self) -> str:
        """One level of the file's indent."""
        return next(filter(None, (self._indent(block.at) for block in self._job.blocks)), "  ")

    def _body_start(self, block: Block) -> int:
        return _after(_OPENING, self.text, block.at)

    def _line_start(self, at: int) -> int:
        return self.text.rfind("\n", 0, at) + 1

    def _indent(self, at: int) -> str:
        start = self._line_start(at)
        return self.text[start:at].removesuffix(self.text[start:at].lstrip(" \t"))

    def _spliced(self, start: int, end: int, new: str) -> str:
        return self.text[:start] + new + self.text[end:]


def _after(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _children(block: Block, level: Level, *, last: bool) -> Iterator[Block]:
    """A dynamic block's labels are computed, so it may be any of its kind."""
    for inner in block.blocks:
        if inner.name == level.name and "".join(inner.labels) == level.label:
            yield inner
        elif inner.name == "dynamic" and inner.labels == [level.name]:
            yield inner if last else inner.blocks[0]


def _name_in(node: Node, scope: str) -> str:
    """The `size` of `var.size`."""
    match node:
        case Reference(name=name, steps=[syntax.Index(key=syntax.Literal(value=str(found))), *_]) if name == scope:
            return found
    return ""


def _constant(node: Node) -> Any:
    """None if it takes a variable or a function."""
    with suppress(Fault):
        return Scope(Budget(), {"var": {}, "local": {}}, {}).value(node)
    return None


def _equals(value: Any, old: Any) -> bool:
    """HCL turns numbers and flags into text and back, as they are needed."""
    if isinstance(old, tuple):
        return isinstance(value, list) and len(value) == len(old) and all(map(_equals, value, old))
    if isinstance(old, Duration) and isinstance(value, str):
        with suppress(Fault):
            return parse_duration(value) == old
    wanted = old if isinstance(old, str) else written(old)
    return isinstance(value, str | bool | Decimal) and values.to_string(value) == wanted
