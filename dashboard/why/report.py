"""An explanation, laid out for a terminal: the cause, the fixes, and then the evidence."""

from collections.abc import Iterator

from msgspec.structs import replace
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from cluster.spec.sight import A_STRANGER
from dashboard.why.carrying_out import snippets_for
from dashboard.why.local import LocalJob
from dashboard.why.stalls import STALLS_SHOWN, span, timing
from scheduler.explain.answers import Explanation, GroupExplanation, JobImpact, Remedy

FIXES_SHOWN, _JOBS_SHOWN, _LINES_SHOWN = 4, 10, 10
_BAR_WIDTH = 20
_LINE_STYLES = {"- ": "red", "+ ": "green", "# ": "dim"}
_COLOURS = {"placed": "green", "pending": "yellow", "stopped": "yellow"}


def printable(text: str) -> str:
    """Control characters are spelled out, so that no name can steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _text(text: str, style: str = "") -> Text:
    """Unlike a plain string, this is never read as markup."""
    return Text(printable(text), style)


def without_repeats(explanations: list[Explanation]) -> list[Explanation]:
    """Files that are judged together share one preview. It is told after the last, less the files' own jobs."""
    *others, last = explanations
    own = {(explanation.namespace, explanation.job_id) for explanation in explanations}
    bare = [replace(explanation, jobs=None, stalls=[], assumes=None) for explanation in others]
    return [*bare, replace(last, jobs=[job for job in last.jobs or [] if job.key not in own])]


def report(explanation: Explanation, local: LocalJob | None, *, link: str) -> RenderableType:
    parts: list[RenderableType] = [_headline(explanation, draft=bool(local)), _text(explanation.summary)]
    parts += [] if local else _stalled(explanation)
    for name, group in explanation.groups.items():
        if len(explanation.groups) > 1:
            parts += ["", _text(f"Group {name}: {group.missing} missing", "bold underline")]
        title = "Fixes, each checked by a dry run" if group.remedies else "Fixes"
        parts += ["", Text(title, "bold"), _fixes(group, local)]
        for title, body in _evidence(group):
            parts += ["", Text(title, "bold"), _indented(body)]
    for title, lines in besides(explanation) if local else ():
        parts += ["", Text(title, "bold"), _indented(Group(*map(_text, lines)))] if lines else []
    if explanation.warnings:
        parts += ["", *(Text.assemble(("Warning: ", "yellow"), _text(warning)) for warning in explanation.warnings)]
    if explanation.assumes:
        parts += ["", _text(f"Assumes: {' '.join(explanation.assumes)}", "dim")]
    if link and (explanation.groups or explanation.stalls):
        parts += ["", _text(f"More: {link}", "dim")]
    return Group(*parts)


def besides(explanation: Explanation) -> Iterator[tuple[str, list[str]]]:
    """What a file would do besides placing its own job."""
    others = [job for job in explanation.jobs or [] if not job.anyway]
    more = [f"--json has {len(others) - _JOBS_SHOWN} more."] if len(others) > _JOBS_SHOWN else []
    yield "Other jobs", [*map(_effect_on, others[:_JOBS_SHOWN]), *more]
    yield "Left waiting", [stall.text for stall in explanation.stalls]


def _effect_on(job: JobImpact) -> str:
    amounts = {
        "left without a node": job.stranded,
        "more waiting": job.waiting,
        "evicted": job.evicted,
        "moved": job.moved,
        "placed": job.placed,
    }
    amounts |= {"replaced": job.replaced, "stopped": job.stopped}
    effects = [f"{amount} {fate}" for fate, amount in amounts.items() if amount] + ["interrupted"] * job.interrupted
    return f"{job.id or A_STRANGER}: {', '.join(effects) or f'{job.missing_after} missing'}"


def verdict_of(explanation: Explanation, *, draft: bool) -> str:
    if not draft:
        if explanation.state == "placed" and explanation.rollout and explanation.rollout.status == "failed":
            return "placed, but its deployment has failed"
        return f"{explanation.state}, and stalled" if explanation.stalls else explanation.state
    return "fits" if explanation.state == "placed" else "not proven" if explanation.cut_short else "does not fit"


def _headline(explanation: Explanation, *, draft: bool) -> Text:
    state, word = explanation.state, verdict_of(explanation, draft=draft)
    colour = "yellow" if state == "placed" and explanation.stalls and not draft else _COLOURS.get(state, "red")
    facts = [] if explanation.namespace == "default" else [f"in {explanation.namespace}"]
    if waiting := explanation.waiting:
        facts.append(f"waiting {span(explanation.time - waiting.since)}, now for {waiting.for_}")
    return Text("  ").join(
        [
            Text(word.upper(), f"bold {colour}"),
            _text(explanation.job_id, "bold"),
            _text(", ".join(facts), "dim"),
        ]
    )


def _stalled(explanation: Explanation) -> Iterator[RenderableType]:
    for stall in explanation.stalls[:STALLS_SHOWN]:
        yield from ("", _text(stall.text)) if stall.text != explanation.summary else ()
        yield _text(timing(stall, explanation.time), "dim")
        for remedy in stall.remedies if stall.blocked_job != explanation.job_id else ():
            yield _indented(_text(f"For {stall.blocked_job}: {remedy.text}", "green"))
        for action in stall.actions:
            yield _indented(_text(action.label, "green"))
            yield Text(printable(f"    {action.command}"), "cyan", no_wrap=True, overflow="ignore")


def _indented(body: RenderableType) -> Padding:
    return Padding(body, (0, 0, 0, 2), expand=False)


def _evidence(group: GroupExplanation) -> Iterator[tuple[str, RenderableType]]:
    if group.quota:
        yield "Quota", Group(*(_text(shortfall.text) for shortfall in group.quota))
    if group.node_count:
        yield "Nodes left after each need", _funnel(group)
    if any(node.reasons for node in group.nodes):
        yield "Nearest nodes", _nearest(group)


def _columns(count: int) -> Table:
    table = Table.grid(padding=(0, 2))
    for _ in range(count):
        table.add_column(overflow="fold")
    return table


def _fixes(group: GroupExplanation, local: LocalJob | None) -> RenderableType:
    parts: list[RenderableType] = []
    for number, remedy in enumerate(group.remedies[:FIXES_SHOWN], 1):
        complete = remedy.places >= group.missing and not remedy.drastic
        effect = effect_of(remedy, group)
        table = _columns(2)
        table.add_row(str(number), _text(remedy.text, "green" if complete else "yellow"))
        table.add_row("", _text(effect, "dim"))
        parts += [_indented(table), *_snippets(remedy, local)]
    notes = list(group.notes)
    if len(group.remedies) > FIXES_SHOWN:
        notes.append(f"--json has {len(group.remedies) - FIXES_SHOWN} more.")
    return Group(*parts, *(_indented(_text(note, "dim")) for note in notes))


def effect_of(remedy: Remedy, group: GroupExplanation) -> str:
    return f"Places {remedy.places}{'' if group.matches_no_node else f' of {group.missing}'}. {remedy.cost}"


def _snippets(remedy: Remedy, local: LocalJob | None) -> Iterator[Text]:
    for line in (line for snippet in snippets_for(remedy, local, _LINES_SHOWN) for line in snippet.lines):
        style = _LINE_STYLES.get(line[:2], "cyan")
        yield Text(printable(f"       {line}"), style, no_wrap=True, overflow="ignore")  # so that it can be copied


def _funnel(group: GroupExplanation) -> Table:
    table, digits = _columns(3), len(str(group.node_count))
    table.columns[0].no_wrap = table.columns[1].no_wrap = True
    for left, need in ((group.node_count, "in the cluster"), *((step.left, step.text) for step in group.funnel)):
        bar = Text("━" * -(-left * _BAR_WIDTH // group.node_count), "blue")
        style = "" if left else "bold red"
        table.add_row(Text(f"{left:>{digits}}", style), bar, _text(need, style))
    return table


def _nearest(group: GroupExplanation) -> Table:
    table = _columns(2)
    for node in group.nodes:
        reasons = [_text(reason.text) for reason in node.reasons] or [Text("has room")]
        table.add_row(_text(node.name, "cyan"), Group(*reasons))
    return table
