"""Values as HCL that reads back as the same value."""

import re

from cluster.spec.admission.wording import duration

# Nomad keeps these as they are written, for a node or a task to fill in.
_RUNTIME = re.compile(r"\$\{(?:attr|meta|node|device|env)(?:\.[A-Za-z_][\w-]*)+\}(?!\s*\})")
_SPECIAL = re.compile(rf'(?P<kept>(?<!\$){_RUNTIME.pattern})|[$%]\{{|["\\]|[^ -~]')
_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t", '"': r"\"", "\\": "\\\\", "${": "$${", "%{": "%%{"}


class Duration(int):
    """Nanoseconds, which a file spells as `"10m"`."""


def written(value: object) -> str:
    """On one line, and safe to print."""
    if isinstance(value, Duration):
        return written(duration(value))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(written, value))}]"
    return f'"{_SPECIAL.sub(_escaped, value)}"' if isinstance(value, str) else str(value).lower()


def _escaped(found: re.Match[str]) -> str:
    text = found[0]
    if text in _ESCAPES:
        return _ESCAPES[text]
    if found["kept"] or text.isprintable():
        return text
    return f"\\u{ord(text):04x}" if ord(text) <= 0xFFFF else f"\\U{ord(text):08x}"
