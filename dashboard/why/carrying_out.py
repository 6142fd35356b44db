"""What to write, and what to run, to carry out a remedy."""

from collections.abc import Iterator
from typing import NamedTuple

from cluster.spec.patches import patched
from cluster.spec.patches.lines import hunks as changed_lines
from dashboard.why.local import LocalJob
from scheduler.explain.answers import Remedy

_NAMES = {"diff": "the edits", "sh": "the commands", "hcl": "the client configuration"}


class Snippet(NamedTuple):
    language: str  # as a Markdown fence names it
    lines: list[str]


def snippets_for(remedy: Remedy, local: LocalJob | None, most_lines: int) -> list[Snippet]:
    """One that is too long is left out, since a part of it might be copied as the whole."""
    found = {"diff": list(_edit(remedy, local)), "sh": remedy.commands, "hcl": remedy.client_config.splitlines()}
    return [
        Snippet(
            language,
            lines if len(lines) <= most_lines else [f"# --format markdown and --json have {_NAMES[language]}."],
        )
        for language, lines in found.items()
        if lines
    ]


def _edit(remedy: Remedy, local: LocalJob | None) -> Iterator[str]:
    hunks, prefix, advice = remedy.edits, "", list[str]()
    if local and remedy.change.job:
        text, advice, _ = patched(local.file, remedy.change.job)
        hunks, prefix = (changed_lines(local.file.text, text), f"{local.name}, ") if text else (hunks, "")
    for hunk in hunks:
        yield f"# {prefix}{hunk.place}"
        yield from (f"- {line.expandtabs(4)}" for line in hunk.remove)
        yield from (f"+ {line.expandtabs(4)}" for line in hunk.add)
    yield from (f"# {line}" for line in advice)
