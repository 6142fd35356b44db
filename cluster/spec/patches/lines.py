"""Files line by line: keeping their bytes, and showing what changed."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice, takewhile

from cluster.spec.hcl.lexer import clean
from cluster.spec.patches.edits import Hunk

_BOM = "\ufeff"
_CONTEXT = 3


def _lines(text: str) -> list[str]:
    """With their ends. Only LF ends one, as for `patch`."""
    *whole, rest = text.split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])


def as_saved(original: str, edited: str) -> str:
    """`edited` was made from the cleaned `original`. Lines get back their ends and accents, and the file its mark."""
    saved = _lines(original.removeprefix(_BOM))
    old, new, result = _lines(clean(original)), _lines(edited), []
    for kind, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        if kind == "equal":
            result += saved[start:end]
        else:
            nearest = next((line for line in (*saved[start : start + 1], *saved[:1]) if line.endswith("\n")), "")
            result += [line.replace("\n", "\r\n") if nearest.endswith("\r\n") else line for line in new[first:last]]
    return _BOM * original.startswith(_BOM) + "".join(result)


def hunks(old: str, new: str) -> list[Hunk]:
    """Only the lines that change, under their numbers."""
    before, after = ([line.rstrip() for line in _lines(clean(text))] for text in (old, new))
    found = []
    for kind, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes():
        # Of the equal ways to add or cut a block, take the one that ends with its brace.
        shift = {"delete": _braces(before, start, end), "insert": _braces(after, first, last)}.get(kind, 0)
        if kind != "equal":
            sides = before[start + shift : end + shift], after[first + shift : last + shift]
            found.append(Hunk(f"line {start + shift + 1}", *([line for line in side if line] for side in sides)))
    return [hunk for hunk in found if hunk.remove or hunk.add]


def _braces(lines: list[str], start: int, end: int) -> int:
    """How many closing braces begin this stretch, and follow it too."""
    pairs = zip(lines[start:end], islice(lines, end, None), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1] and pair[0].strip() == "}", pairs)))


def unified_diff(path: str, old: str, new: str) -> str:
    """For `patch -p1` and `git apply`."""
    before, after = _lines(old), _lines(new)
    lines = [f"--- {_named(f'a/{path}')}\n", f"+++ {_named(f'b/{path}')}\n"]
    for group in SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT):
        (_, start, _, first, _), (_, _, end, _, last) = group[0], group[-1]
        lines.append(f"@@ -{start + 1},{end - start} +{first + 1},{last - first} @@\n")
        for kind, start, end, first, last in group:
            lines += _signed(" " if kind == "equal" else "-", before[start:end])
            lines += _signed("+", [] if kind == "equal" else after[first:last])
    return "".join(lines)


def _signed(sign: str, lines: list[str]) -> Iterator[str]:
    return (sign + (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n") for line in lines)


def _named(path: str) -> str:
    """Quoted as in C, where it must be."""
    if path.isprintable() and not any(char in path for char in ' "\\'):
        return path
    octets = path.encode(errors="surrogateescape")
    return '"' + "".join(chr(c) if 32 <= c < 127 and chr(c) not in '"\\' else f"\\{c:03o}" for c in octets) + '"'
