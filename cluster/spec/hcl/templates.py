"""Builds quoted strings and heredocs: text, `${…}` interpolations and `%{…}` directives."""

import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from cluster.spec.hcl.errors import Fault, quoted
from cluster.spec.hcl.lexer import HEREDOC_TEXT, MARKER_LINE, OPENER, QUOTED_TEXT, Lexer, Token
from cluster.spec.hcl.syntax import Conditional, Literal, Loop, Node, Reference, Template, TemplateFor

_CLOSERS = re.compile(r"[\s~]*+\}(?: *+\}){0,15}")
_QUOTE = re.compile('"')
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)|\$\$\{|%%\{")
_ESCAPES = {r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\"": '"', "\\\\": "\\", "$${": "${", "%%{": "%{"}
_FOR_ANOTHER_PROGRAM = 'If this is meant for a shell or another program, write "$${" in place of "${"'


@dataclass(slots=True)
class _Text:
    """At most one line."""

    at: int
    text: str


@dataclass(slots=True)
class _Tag:
    at: int
    keyword: str  # empty for an interpolation
    content: Node | None
    strips_before: bool
    strips_after: bool


class TemplateParser:
    def __init__(self, lexer: Lexer, expression: Callable[[], Node], loop: Callable[[], Loop]) -> None:
        self.lexer, self.expression, self.loop = lexer, expression, loop

    def parse(self, opener: Token) -> Node:
        pieces = list(self._quoted(opener) if opener.kind == '"' else self._heredoc(opener))
        _strip_beside_tags(pieces)
        if opener.text.startswith("<<-"):
            _dedent(pieces)
        texts = [piece.text for piece in pieces if isinstance(piece, _Text)]
        if len(texts) == len(pieces):
            return Literal(opener.at, "".join(texts))
        template, _ = self._assemble(iter(pieces), opener.at, ())
        # A lone interpolation keeps the type of its value.
        return template.parts[0] if len(pieces) == 1 else template

    def _quoted(self, opener: Token) -> Iterator[_Text | _Tag]:
        while not self.lexer.raw(_QUOTE):
            if text := self.lexer.raw(QUOTED_TEXT):
                yield _Text(text.start(), _unescape(text))
            elif tag := self.lexer.raw(OPENER):
                yield self._tag(tag)
            else:
                raise Fault("this string is not closed on its line; for several lines, use a heredoc", opener.at)

    def _heredoc(self, opener: Token) -> Iterator[_Text | _Tag]:
        lexer, marker = self.lexer, opener.text.strip().lstrip("<-")
        while True:
            line = lexer.text[lexer.position - 1] == "\n" and MARKER_LINE.match(lexer.text, lexer.position)
            if line and line[1] == marker:
                lexer.raw(MARKER_LINE)
                return
            if text := lexer.raw(HEREDOC_TEXT):
                yield _Text(text.start(), text[0].replace("$${", "${").replace("%%{", "%{"))
            elif tag := lexer.raw(OPENER):
                yield self._tag(tag)
            else:
                raise Fault(f"this heredoc is never closed by {quoted(marker)} on a line of its own", opener.at)

    def _tag(self, opener: re.Match[str]) -> _Tag:
        lexer = self.lexer
        with lexer.nested(skip_newlines=True):
            keyword, content = self._directive() if opener[1] == "%" else ("", self._interpolation())
            strips_after = lexer.accept("~}")
            if not strips_after:
                lexer.expect("}")
        if isinstance(content, Reference) and not keyword:
            content = replace(content, written=_as_nomad_keeps(content, opener))
        return _Tag(opener.start(), keyword, content, bool(opener[2]), strips_after)

    def _interpolation(self) -> Node:
        try:
            content = self.expression()
            if self.lexer.peek().kind not in ("}", "~}"):
                raise self.lexer.unexpected('"}"')
        except Fault as fault:
            if type(fault) is Fault and not fault.cause.endswith(_FOR_ANOTHER_PROGRAM):
                fault.cause += f". {_FOR_ANOTHER_PROGRAM}"
            raise
        return content

    def _directive(self) -> tuple[str, Node | None]:
        if self.lexer.peek().text not in ("if", "else", "endif", "for", "endfor"):
            raise self.lexer.unexpected('if, else, endif, for or endfor after "%{" (write "%%{" for the text itself)')
        keyword = self.lexer.take().text
        if keyword == "if":
            return keyword, self.expression()
        return keyword, self.loop() if keyword == "for" else None

    def _assemble(self, pieces: Iterator[_Text | _Tag], at: int, closers: tuple[str, ...]) -> tuple[Template, str]:
        """The parts up to one of the closing directives, and which one that was."""
        template = Template(at, [])
        for piece in pieces:
            if isinstance(piece, _Text):
                template.parts.append(Literal(piece.at, piece.text))
            elif piece.keyword in closers:
                return template, piece.keyword
            elif piece.content is None:
                raise Fault(f'this "%{{ {piece.keyword} }}" matches no open directive', piece.at)
            elif piece.keyword:
                with self.lexer.nested():
                    template.parts.append(self._section(pieces, piece.at, piece.content))
            else:
                template.parts.append(piece.content)
        if closers:
            raise Fault(f'this directive is never closed with "%{{ {closers[-1]} }}"', at)
        return template, ""

    def _section(self, pieces: Iterator[_Text | _Tag], at: int, head: Node) -> Node:
        if isinstance(head, Loop):
            return TemplateFor(at, head, self._assemble(pieces, at, ("endfor",))[0])
        then, closer = self._assemble(pieces, at, ("else", "endif"))
        otherwise = self._assemble(pieces, at, ("endif",))[0] if closer == "else" else Template(at, [])
        return Conditional(at, head, then, otherwise)


def _as_nomad_keeps(reference: Reference, opener: re.Match[str]) -> str:
    """The spaces within `${ name }` stay. Nomad also repeats any `}` that comes right after, in the job it stores."""
    text, end = opener.string, reference.at + len(reference.written) - len("${}")
    closers = _CLOSERS.match(text, end)
    if not closers or text[opener.start() + len("${") : reference.at].strip(" "):
        return reference.written
    repeated = "".join(closers[0][:index] for index, char in enumerate(closers[0]) if char == "}")
    return f"{text[opener.start() : end]}{repeated}}}"


def _unescape(text: re.Match[str]) -> str:
    def character(escape: re.Match[str]) -> str:
        if escape[0] in _ESCAPES:
            return _ESCAPES[escape[0]]
        code = int(escape[0][2:] or "-1", 16)
        if not 0 <= code <= sys.maxunicode or 0xD800 <= code <= 0xDFFF:
            cause = f'{quoted(escape[0])} is not an escape sequence; write "\\\\" for a backslash'
            raise Fault(cause, text.start() + escape.start())
        return chr(code)

    return _ESCAPE.sub(character, text[0])


def _strip_beside_tags(pieces: list[_Text | _Tag]) -> None:
    for index in range(1, len(pieces)):
        match pieces[index - 1], pieces[index]:
            case _Text() as before, _Tag(strips_before=True):
                before.text = before.text.rstrip()
            case _Tag(strips_after=True), _Text() as after:
                after.text = after.text.lstrip()


def _dedent(pieces: list[_Text | _Tag]) -> None:
    """Removes the indent that all lines share. Blank lines don't count and aren't changed."""
    lines, starts_line = [], True
    for piece in pieces:
        if starts_line:
            if isinstance(piece, _Tag):
                return
            if not (piece.text.isspace() and piece.text.endswith("\n")):
                lines.append(piece)
        starts_line = isinstance(piece, _Text) and piece.text.endswith("\n")
    indent = min((len(line.text) - len(line.text.lstrip()) for line in lines), default=0)
    for line in lines:
        line.text = line.text[indent:]
