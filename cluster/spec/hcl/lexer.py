"""Cuts text into tokens, one at a time, because strings and expressions nest in each other."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from cluster.spec.hcl.errors import Fault, OverLimit, quoted, reported
from cluster.spec.hcl.limits import MAX_TOKENS, check_characters, check_depth

_NAME = r"[^\W\d][\w-]*+"
_TOKEN = re.compile(
    rf"""(?:[ \t]++|(?:\#|//)[^\n]*+|/\*.*?\*/)*+
    (?: (?P<name>{_NAME})
      | (?P<newline>\n)
      | (?P<number>[0-9]++(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?)
      | (?P<heredoc><<-?{_NAME}\n)
      | (?P<end>\Z)
      | (?P<stray>/\*|<<)
      | (?P<symbol>==|!=|<=|>=|&&|\|\||=>|\.\.\.|~}}|[-+*/%<>!?:=.,"(){{}}\[\]])
      | (?P<other>.))""",
    re.VERBOSE | re.DOTALL,
)
OPENER = re.compile(r"([$%])\{(~?)")
QUOTED_TEXT = re.compile(r'(?:[^"\\$%\n]++|\\.|\$\$\{|%%\{|[$%](?!\{))++')
HEREDOC_TEXT = re.compile(r"(?:[^$%\n]++|\$\$\{|%%\{|[$%](?!\{))++\n?|\n")
MARKER_LINE = re.compile(r"[^\S\n]*+([\w-]++)[^\S\n]*+(?=\n|\Z)")
_QUOTED_PIECE = re.compile(rf'(?P<close>")|(?P<tag>{OPENER.pattern})|{QUOTED_TEXT.pattern}')
_HEREDOC_PIECE = re.compile(rf"(?P<tag>{OPENER.pattern})|{HEREDOC_TEXT.pattern}")
_CONSTANT_STEP = re.compile(r"""\.\s*+\w|\[\s*+(?:[0-9]++|"(?:[^"\\$%\n]|[$%](?!\{)|\\.)*+")\s*+\]""")
_STRAY_CAUSES = {
    "/*": 'this comment is never closed with "*/"',
    "<<": 'a heredoc starts with "<<NAME" or "<<-NAME", and nothing else may follow on that line, not even a space',
    ";": 'arguments are separated by new lines, not ";"',
    "$": '"${…}" belongs inside a quoted string; outside one, write the expression alone',
    "`": "a backtick is not HCL; write strings in double quotes, and remove any Markdown fence",
    "\0": "the file holds a NUL character; save it as UTF-8 text",
} | dict.fromkeys("'‘’“”", 'strings are written in straight double quotes (")')  # noqa: RUF001
# Normalising takes quadratic time on a long run of accents, so it is done in short pieces.
_ACCENTED = re.compile(r"[\0-\x7f]?[^\0-\x7f]{1,64}")
_SURROGATE = re.compile("[\ud800-\udfff]")


def clean(text: str, source: str = "") -> str:
    """The text without a byte order mark, with LF line ends and composed accents. Offsets refer to this."""
    with reported(text, source):
        check_characters(len(text))
        if surrogate := _SURROGATE.search(text):
            raise Fault("this is not a Unicode character; save the file as UTF-8 text", surrogate.start())
        if "\r" in text.strip() and "\n" not in text and not source:
            raise Fault("lines must end in LF or CRLF, not in CR alone", text.index("\r"))
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    return text if text.isascii() else _ACCENTED.sub(lambda run: unicodedata.normalize("NFC", run[0]), text)


def _check_length(text: str) -> None:
    """Refuses too many tokens before a tree is built of them, which takes several times as long."""
    if len(text) > MAX_TOKENS and (at := next(islice(_token_ends(text), MAX_TOKENS, None), None)):
        raise _too_long(at)


def _too_long(at: int) -> OverLimit:
    return OverLimit(f"the file is longer than the limit of {MAX_TOKENS:,} tokens", at)


def _token_ends(text: str) -> Iterator[int]:
    """As far as the text can be cut without parsing it."""
    at, closers = 0, ["}"]  # of what is open: a brace, a quote, or a heredoc's marker
    while closers and at < len(text):
        if closers[-1] == "}":
            for token in _TOKEN.finditer(text, at):
                kind = token.lastgroup
                if kind in ("stray", "other", "end"):
                    return
                yield (at := token.end())
                if kind == "heredoc":
                    closers.append(token[kind].strip().lstrip("<-"))
                    break
                if kind == "symbol" and (last := text[at - 1]) in '"{}':
                    if last == "}":
                        closers.pop()
                    else:
                        closers.append('"' if last == '"' else "}")
                    break
        elif (
            closers[-1] != '"'
            and text[at - 1] == "\n"
            and (line := MARKER_LINE.match(text, at))
            and line[1] == closers[-1]
        ):
            closers.pop()
            yield (at := line.end())
        elif piece := (_QUOTED_PIECE if closers[-1] == '"' else _HEREDOC_PIECE).match(text, at):
            if piece.lastgroup == "close":
                closers.pop()
            elif piece.lastgroup == "tag":
                closers.append("}")
            yield (at := piece.end())
        else:
            return


class Token(NamedTuple):
    kind: str  # "name", "number", "heredoc", "newline", "end", or the symbol itself
    text: str
    at: int
    end: int

    def __str__(self) -> str:
        return {"newline": "the end of the line", "end": "the end of the file", '"': "a string"}.get(
            self.kind, quoted(self.text.strip())
        )


class Lexer:
    """`position` is the end of what has been taken."""

    def __init__(self, text: str) -> None:
        _check_length(text)
        self.text = text
        self.position = 0
        self._ahead: Token | None = None
        self._tokens = 0
        self._depth = 0
        self._skips_newlines = False

    def peek(self) -> Token:
        token = self._ahead or self._read(self.position)
        while self._skips_newlines and token.kind == "newline":
            token = self._read(token.end)
        self._ahead = token
        return token

    def take(self) -> Token:
        token = self.peek()
        self.position, self._ahead = token.end, None
        return token

    def accept(self, text: str) -> bool:
        """Takes the next token if it is this symbol or keyword."""
        found = self.peek().text == text
        if found:
            self.take()
        return found

    def expect(self, text: str, wanted: str = "") -> None:
        if not self.accept(text):
            raise self.unexpected(wanted or quoted(text))

    def name(self, wanted: str) -> Token:
        if self.peek().kind != "name":
            raise self.unexpected(wanted)
        return self.take()

    def unexpected(self, wanted: str) -> Fault:
        return Fault(f"expected {wanted}, but found {self.peek()}", self.peek().at)

    def skip_newlines(self) -> None:
        while self.accept("\n"):
            pass

    def next_word(self) -> str:
        """The next token's text, past any line ends."""
        token = self.peek()
        while token.kind == "newline":
            token = self._read(token.end)
        return token.text

    def at_constant_step(self) -> bool:
        """Whether `.name`, `.0`, `[0]` or `["key"]` comes next."""
        return _CONSTANT_STEP.match(self.text, self.peek().at) is not None

    def raw(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Takes a piece of a string, where spaces and comments are text."""
        if found := pattern.match(self.text, self.position):
            self._count(self.position)
            self.position, self._ahead = found.end(), None
        return found

    @contextmanager
    def nested(self, *, skip_newlines: bool | None = None) -> Iterator[None]:
        """One level deeper. Line ends mean nothing within most brackets."""
        outer = self._skips_newlines
        self._skips_newlines = outer if skip_newlines is None else skip_newlines
        self._depth += 1
        check_depth(self._depth, self.position)
        yield
        self._depth -= 1
        self._skips_newlines = outer

    def _count(self, at: int) -> None:
        self._tokens += 1
        if self._tokens > MAX_TOKENS:
            raise _too_long(at)

    def _read(self, position: int) -> Token:
        self._count(position)
        found = _TOKEN.match(self.text, position)
        assert found and found.lastgroup  # the pattern takes any character, and the end
        kind = found.lastgroup
        text, at = found[kind], found.start(kind)
        if kind in ("stray", "other"):
            unexpected = f"the character {quoted(text)} is not allowed outside a string or a comment"
            raise Fault(_STRAY_CAUSES.get(text, unexpected), at)
        return Token(text if kind == "symbol" else kind, text, at, found.end())
