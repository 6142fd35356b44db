"""Functions on strings."""

import re
from decimal import Decimal

import re2

from cluster.spec.hcl.errors import Fault, quoted
from cluster.spec.hcl.functions.signature import Function
from cluster.spec.hcl.limits import CHARACTERS_PER_STEP, Budget, check_characters, check_items
from cluster.spec.hcl.values import List, to_integer, to_string, to_strings

_WORD_START = re.compile(r"(?<![0-9A-Za-z_\x80-\U0010ffff]).")
_GROUP_REFERENCE = re.compile(r"\$(?:\$|(\w++)|\{(\w++)\})")
_SCANNED_PER_STEP = 100  # pattern instructions times characters
_STEPS_FOR_BAD_PATTERN = 2000
_RE2_OPTIONS = re2.Options()
_RE2_OPTIONS.log_errors = False
_RE2_OPTIONS.max_mem = 2**18


def _upper(text: str) -> str:
    """One character for one, as in Go: "ß" stays."""
    return text.upper() if text.isascii() else "".join(up if len(up := char.upper()) == 1 else char for char in text)


def _lower(text: str) -> str:
    return text.lower() if text.isascii() else "".join(char.lower()[0] for char in text)


def _indent(spaces: int, text: str) -> str:
    if spaces < 0:
        raise Fault("the number of spaces must not be negative")
    check_characters(spaces)
    return _replace(text, "\n", "\n" + " " * spaces)


def _replace(text: str, old: str, new: str) -> str:
    check_characters(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _join(separator: str, *lists: list[str]) -> str:
    items = [item for items in lists for item in items]
    check_characters(len(separator) * len(items))
    return separator.join(items)


def _split(separator: str, text: str) -> List:
    check_items(text.count(separator))
    return List(text.split(separator) if separator else text)


def _substr(text: str, offset: int, length: int) -> str:
    return text[offset:] if length < 0 else text[offset:][:length]


def _trim(text: str, characters: str) -> str:
    unwanted = set(characters)
    kept = [index for index, char in enumerate(text) if char not in unwanted]
    return text[kept[0] : kept[-1] + 1] if kept else ""


def _regex_replace(budget: Budget, text: str, pattern: str, replacement: str) -> str:
    try:
        compiled = re2.compile(pattern, _RE2_OPTIONS)
    except re2.error as error:
        budget.spend(_STEPS_FOR_BAD_PATTERN)
        reason = error.args[0].decode(errors="replace").partition(":")[0]
        raise Fault(f"{quoted(pattern)} is not a regular expression: {reason}") from None
    budget.spend(compiled.programsize * (_SCANNED_PER_STEP + len(text)) // _SCANNED_PER_STEP)
    pieces: list[str] = []
    end = 0
    for match in compiled.finditer(text):
        # Each search may scan the rest of the text, and each "$" may stand for the whole match.
        longest = len(replacement) + replacement.count("$") * (CHARACTERS_PER_STEP + len(match.group()))
        scanned = compiled.programsize * (len(text) - match.start()) // _SCANNED_PER_STEP**2
        budget.spend(5 + compiled.groups + scanned + longest // CHARACTERS_PER_STEP)
        if pieces and match.end() == end:  # Go passes over an empty match that touches the one before
            continue
        groups = {str(number): group for number, group in enumerate((match.group(), *match.groups()))}
        pieces += [text[end : match.start()], _fill_in(replacement, groups | match.groupdict())]
        end = match.end()
    return "".join(pieces) + text[end:]


def _fill_in(replacement: str, groups: dict[str, str | None]) -> str:
    return _GROUP_REFERENCE.sub(lambda use: "$" if use[0] == "$$" else groups.get(use[1] or use[2]) or "", replacement)


FUNCTIONS = {
    "chomp": Function(lambda text: text.rstrip("\r\n"), [to_string]),
    "indent": Function(_indent, [to_integer, to_string]),
    "join": Function(_join, [to_string, to_strings], rest=to_strings),
    "lower": Function(_lower, [to_string], effort=4),
    "regex_replace": Function(_regex_replace, [to_string] * 3, effort=4, steps=20, metered=True),
    "replace": Function(_replace, [to_string] * 3),
    "reverse": Function(lambda text: text[::-1], [to_string]),
    "split": Function(_split, [to_string] * 2),
    "strlen": Function(lambda text: Decimal(len(text)), [to_string]),
    "strrev": Function(lambda text: text[::-1], [to_string]),
    "substr": Function(_substr, [to_string, to_integer, to_integer]),
    "title": Function(lambda text: _WORD_START.sub(lambda first: _upper(first[0]), text), [to_string], effort=16),
    "trim": Function(_trim, [to_string] * 2, effort=4),
    "trimprefix": Function(str.removeprefix, [to_string] * 2),
    "trimspace": Function(str.strip, [to_string]),
    "trimsuffix": Function(str.removesuffix, [to_string] * 2),
    "upper": Function(_upper, [to_string], effort=4),
}
