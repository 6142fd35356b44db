"""From the text of a filter to its tree. `not` binds more tightly than `and`, and that more tightly than `or`."""

import re
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from cluster.spec.errors import Invalid
from cluster.spec.operators import regexp_error
from cluster.spec.reading import require_storable

MOST_CHARACTERS = 32_768
MOST_LEVELS = 32
MOST_PATTERNS = 20

_SPACE = re.compile(r"[ \t\r\n]*")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_/]*")
_BINDING = re.compile(rf"{_NAME.pattern}|_")
_STEP = re.compile(rf"\.(?:{_NAME.pattern}|[0-9]+)")
_BARE_VALUE = re.compile(rf"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?![\w.])|{_NAME.pattern}(?:{_STEP.pattern})*")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*+"|`[^`]*`', re.DOTALL)
_ESCAPE = re.compile(r'\\([abfnrtv\\"]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-3][0-7]{2})?')
_QUANTIFIER = re.compile(r'(?:any|all)[ \t\r\n]+(?=[A-Za-z"])')
_OPERATORS = {  # each spelling's operator, and whether it is negated
    "==": ("==", False),
    "!=": ("==", True),
    "is empty": ("is empty", False),
    "is not empty": ("is empty", True),
    "is nil": ("is nil", False),
    "is not nil": ("is nil", True),
    "contains": ("contains", False),
    "not contains": ("contains", True),
    "matches": ("matches", False),
    "not matches": ("matches", True),
}
_WORDS = {
    words: re.compile(words.replace(" ", r"[ \t\r\n]+") + ("(?![A-Za-z0-9_/])" if words[-1].isalpha() else ""))
    for words in (*_OPERATORS, "and", "or", "not", "in", "not in", "as")
}


class Selector(NamedTuple):
    path: tuple[str, ...]
    at: int  # in the text


class Test(NamedTuple):
    selector: Selector
    operator: str
    value: str


class Not(NamedTuple):
    inner: "Expression"


class Joined(NamedTuple):
    needs_all: bool
    parts: list["Expression"]


class Each(NamedTuple):
    """`any` or `all`."""

    needs_all: bool
    selector: Selector
    names: tuple[str, ...]
    body: "Expression"


Expression = Test | Not | Joined | Each


def fault(text: str, at: int, problem: str) -> Invalid:
    line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
    near = f"at {text[at : at + 30]!r}" if at < len(text) else "at its end"
    return Invalid(f"Invalid filter expression: line {line}, column {column}, {near}: {problem}")


def parse(text: str) -> tuple[Expression, set[str]]:
    """With the names that its selectors start from."""
    if len(text) > MOST_CHARACTERS:
        raise Invalid(f"Invalid filter expression: it is longer than {MOST_CHARACTERS:,} characters")
    parser = _Parser(text)
    expression = parser.either(0)
    if parser.at < len(text):
        parser.fail("expected and, or, or the end. A value with other signs than letters and digits needs quotes")
    return expression, parser.roots


class _Parser:
    """`at` always stands past any space."""

    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0
        self.roots: set[str] = set()
        self._patterns: set[str] = set()
        self._take(_SPACE)

    def fail(self, problem: str, at: int | None = None) -> NoReturn:
        raise fault(self.text, self.at if at is None else at, problem)

    def either(self, level: int) -> Expression:
        return self._joined("or", lambda: self._joined("and", lambda: self._term(level)))

    def _joined(self, word: str, part: Callable[[], Expression]) -> Expression:
        parts = [part()]
        while self._take(_WORDS[word]):
            parts.append(part())
        return Joined(word == "and", parts) if len(parts) > 1 else parts[0]

    def _term(self, level: int) -> Expression:
        if level > MOST_LEVELS:
            self.fail(f"it is nested more than {MOST_LEVELS} levels deep")
        if self._take(_WORDS["not"]):
            return Not(self._term(level + 1))
        if self.text.startswith("(", self.at):
            return self._enclosed("()", level)
        start = self.at
        if self._take(_QUOTED) or self._take(_BARE_VALUE):
            is_membership = any(_WORDS[words].match(self.text, self.at) for words in ("in", "not in"))
            self.at = start
            if is_membership:
                return self._membership()
        if quantifier := self._take(_QUANTIFIER):
            return self._each(quantifier.startswith("all"), level)
        return self._comparison()

    def _enclosed(self, brackets: str, level: int) -> Expression:
        self._expect(brackets[0])
        inner = self.either(level + 1)
        self._expect(brackets[1])
        return inner

    def _each(self, needs_all: bool, level: int) -> Each:
        selector = self._selector()
        if not self._take(_WORDS["as"]):
            self.fail("expected as")
        names = [self._take(_BINDING) or self.fail("expected a name")]
        if self.text.startswith(",", self.at):
            self._expect(",")
            names.append(self._take(_BINDING) or self.fail("expected a name"))
        return Each(needs_all, selector, tuple(names), self._enclosed("{}", level))

    def _membership(self) -> Expression:
        value, negated = self._value(), self._take(_WORDS["not"])
        self._take(_WORDS["in"])
        test = Test(self._selector(), "contains", value)
        return Not(test) if negated else test

    def _comparison(self) -> Expression:
        selector = self._selector()
        spelling = next((words for words in _OPERATORS if self._take(_WORDS[words])), None)
        operator, negated = _OPERATORS[spelling or self.fail(f"expected one of {', '.join(_OPERATORS)}")]
        read = {"==": self._value, "contains": self._value, "matches": self._pattern}.get(operator, str)
        test = Test(selector, operator, read())
        return Not(test) if negated else test

    def _selector(self) -> Selector:
        start = self.at
        if self.text.startswith('"/', start):  # a JSON pointer
            path = [step.replace("~1", "/").replace("~0", "~") for step in self._string().split("/")[1:]]
        else:
            path = [self._take(_NAME) or self.fail("expected the name of a field, such as Status")]
            while (step := self._step()) is not None:
                path.append(step)
        self.roots.add(path[0])
        return Selector(tuple(path), start)

    def _step(self) -> str | None:
        if not self.text.startswith("[", self.at):
            return self._take(_STEP)[1:] or None
        self._expect("[")
        key = self._string()
        self._expect("]")
        return key

    def _pattern(self) -> str:
        start, pattern = self.at, self._value()
        self._patterns.add(pattern)
        if len(self._patterns) > MOST_PATTERNS:
            self.fail(f"it has more than {MOST_PATTERNS} regular expressions", start)
        if error := regexp_error(pattern):
            self.fail(f"invalid regular expression: {error:.200}", start)
        return pattern

    def _value(self) -> str:
        return self._take(_BARE_VALUE) or self._string()

    def _string(self) -> str:
        start = self.at
        quoted = self._take(_QUOTED) or self.fail("expected a value between double quotes or backticks")
        try:
            text = quoted[1:-1] if quoted[0] == "`" else _ESCAPE.sub(_unescaped, quoted[1:-1])
            require_storable(text)
        except (UnicodeError, Invalid):
            self.fail("it has an invalid escape. Between backticks, a backslash stands for itself", start)
        return text

    def _expect(self, sign: str) -> None:
        if not self._take(re.compile(re.escape(sign))):
            self.fail(f"expected {sign}")

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.at)
        if found is None:
            return ""
        space = _SPACE.match(self.text, found.end())
        self.at = space.end() if space else found.end()
        return found[0]


def _unescaped(escape: re.Match[str]) -> str:
    """A backslash that starts no escape is matched alone, and can't be decoded."""
    return escape[0].encode().decode("unicode_escape")
