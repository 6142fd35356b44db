"""Explanations as a comment on a pull request: the verdicts, the fixes, and the evidence folded away."""

import re
from collections.abc import Iterator, Sequence

from dashboard.why.carrying_out import Snippet, snippets_for
from dashboard.why.local import LocalJob
from dashboard.why.report import FIXES_SHOWN, besides, effect_of, printable, verdict_of
from dashboard.why.stalls import STALLS_SHOWN, timing
from scheduler.explain.answers import Explanation, GroupExplanation

_MOST_LINES = 60  # of one snippet
_MARKUP = re.compile(r"[\\`*_{}\[\]<>|~$&!^]|^[-+=]|(?<=\d)[.)](?= )")
_LINKED = re.compile(r"[@#]|(?<=:)//|(?<=www)\.")  # a forge would mention someone, or make a link


def markdown(answers: Sequence[tuple[Explanation, LocalJob | None]], link: str) -> str:
    parts = [part for explanation, local in answers for part in _of_job(explanation, local)]
    if assumes := answers[-1][0].assumes:
        parts.append(f"<sub>Assumes: {as_text(' '.join(assumes))}</sub>")
    return "\n\n".join([*parts, *([f"[More in Placewise](<{link}>)"] if link else [])])


def as_text(text: str) -> str:
    """Nothing in it is markup. A zero-width space keeps a name from becoming a mention or a link."""
    return _LINKED.sub(lambda found: f"{found[0][0]}&#8203;{found[0][1:]}", _MARKUP.sub(r"\\\g<0>", printable(text)))


def _of_job(explanation: Explanation, local: LocalJob | None) -> Iterator[str]:
    mark = "❌" if explanation.state != "placed" else "⚠️" if explanation.stalls and not local else "✅"
    where = f" ({as_text(local.name)})" if local else ""
    yield f"### {mark} {as_text(explanation.job_id)}{where}: {verdict_of(explanation, draft=bool(local))}"
    yield as_text(explanation.summary)
    yield from (f"> **Warning:** {as_text(warning)}" for warning in explanation.warnings)
    yield from () if local else _stalled(explanation)
    for name, group in explanation.groups.items():
        yield f"**Fixes{f' for group {as_text(name)}' if len(explanation.groups) > 1 else ''}**"
        for number, remedy in enumerate(group.remedies[:FIXES_SHOWN], 1):
            yield f"{number}. **{as_text(remedy.text)}.** {as_text(effect_of(remedy, group))}"
            yield from map(_fenced, snippets_for(remedy, local, _MOST_LINES))
        yield from map(as_text, group.notes)
        yield from _funnel(group) if group.node_count else ()
    for title, lines in besides(explanation) if local else ():
        yield from (f"**{title}**", "\n".join(f"- {as_text(line)}" for line in lines)) if lines else ()


def _stalled(explanation: Explanation) -> Iterator[str]:
    for stall in explanation.stalls[:STALLS_SHOWN]:
        said = "" if stall.text == explanation.summary else f"{stall.text} "
        yield f"**Stalled:** {as_text(said + timing(stall, explanation.time))}"
        for remedy in stall.remedies if stall.blocked_job != explanation.job_id else ():
            yield f"- {as_text(f'For {stall.blocked_job}: {remedy.text}')}"
        for action in stall.actions:
            yield from (f"-  {as_text(action.label)}", _fenced(Snippet("sh", [action.command])))


def _fenced(snippet: Snippet) -> str:
    """Within a list's item, and longer than any fence in the text."""
    fence = "`" * max([3, *(len(run) + 1 for line in snippet.lines for run in re.findall("`+", line))])
    return "\n".join(f"   {line}" for line in (fence + snippet.language, *map(printable, snippet.lines), fence))


def _funnel(group: GroupExplanation) -> Iterator[str]:
    steps = ((group.node_count, "in the cluster"), *((step.left, step.text) for step in group.funnel))
    yield "<details><summary>Nodes left after each need</summary>"
    yield "\n".join(["| nodes | need |", "| ---: | --- |", *(f"| {left} | {as_text(need)} |" for left, need in steps)])
    yield "</details>"
