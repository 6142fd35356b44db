"""A study's result, for a terminal."""

from collections.abc import Iterator

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from cluster.spec.times import plain_time
from dashboard.capacity.tables import ResultTable, name_of, table_of
from dashboard.why.report import printable
from scheduler.studies.shapes import Result
from scheduler.studies.shapes.consolidation import Consolidation
from scheduler.studies.shapes.purchase import Purchase
from scheduler.studies.shapes.report import StudyReport
from scheduler.studies.shapes.survival import Survival
from scheduler.studies.shapes.waves import Waves

_MOST_ROWS, _MOST_COMMANDS = 40, 200
_COLOURS = {"stranded": "red", "unknown": "yellow", "dark": "yellow", "restarts": "green", "fine": "green"}


def _text(text: object, style: str = "") -> Text:
    """Unlike a plain string, this is never read as markup."""
    return Text(printable(str(text)), style)


def _command(command: str) -> Text:
    return Text(f"  {printable(command)}", no_wrap=True, overflow="ignore")


def paragraphs(report: StudyReport, result: Result, link: str) -> Iterator[RenderableType]:
    yield _text(result.summary, "bold")
    yield from (_text(f"Warning: {warning}", "yellow") for warning in report.warnings)
    yield from map(_text, result.notes)
    if isinstance(result, Waves):
        yield from _waves(result)
    elif (table := table_of(result)).rows:
        yield from _table(table, coloured=isinstance(result, Survival))
    if isinstance(result, Purchase):
        yield from _unhelped(result)
    if isinstance(result, Consolidation):
        yield from _staying(result)
    for prevention in result.preventions if isinstance(result, Survival) else ():
        yield from ("", _text(f"What would help: {prevention.text}", "green"))
        for hunk in prevention.edits:
            yield from (
                _command(f"{sign} {line}") for sign, side in (("-", hunk.remove), ("+", hunk.add)) for line in side
            )
        yield from map(_command, prevention.commands)
    if result.commands and not isinstance(result, Waves):
        yield from ("", "With Nomad's command:")
        yield from map(_command, result.commands[:_MOST_COMMANDS])
        yield from _more(len(result.commands) - _MOST_COMMANDS)
    yield from ("", _text(f"As of {plain_time(report.time)}, index {report.index}.", "dim"))
    yield Text(printable(link), "dim", no_wrap=True, overflow="ignore")


def _more(count: int) -> list[Text]:
    return [_text(f"and {count:,} more, which --json gives", "dim")] if count > 0 else []


def _table(result: ResultTable, *, coloured: bool) -> Iterator[RenderableType]:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading, cell in zip(result.headings, result.rows[0], strict=True):
        table.add_column(heading, justify="left" if isinstance(cell, str) else "right", overflow="fold")
    for row in result.rows[:_MOST_ROWS]:
        table.add_row(
            *(_text(cell, _COLOURS[str(cell)] if coloured and at == 1 else "") for at, cell in enumerate(row))
        )
    yield from ("", table)
    yield from _more(len(result.rows) - _MOST_ROWS)


def _unhelped(result: Purchase) -> Iterator[RenderableType]:
    if result.unhelped:
        yield from ("", _text("What these offers can't place:", "bold"))
    for job in result.unhelped[:_MOST_ROWS]:
        lost = f" after losing {job.lost}" if job.lost else ""
        yield _text(f"{name_of(job)} lacks {job.missing}{lost}. {job.reason}")
    yield from _more(len(result.unhelped) - _MOST_ROWS)


def _staying(result: Consolidation) -> Iterator[RenderableType]:
    if result.staying:
        yield from ("", _text("These stay, however much room there is:", "bold"))
    for some in result.staying:
        more = f" and {some.nodes - len(some.names):,} more" * (some.nodes > len(some.names))
        yield _text(f"{some.reason}: {', '.join(some.names)}{more}")


def _waves(result: Waves) -> Iterator[RenderableType]:
    for number, wave in enumerate(result.waves[:_MOST_ROWS], 1):
        yield from ("", _text(f"Wave {number}: {wave.summary}", "bold"), _text(", ".join(wave.names[:_MOST_ROWS])))
        yield from _more(len(wave.names) - _MOST_ROWS)
        if len(wave.names) <= _MOST_ROWS:
            yield from (*map(_command, wave.commands), _command("# once they are patched"))
            yield from map(_command, wave.commands_after)
    yield from _more(len(result.waves) - _MOST_ROWS)
    if result.undrainable:
        yield from ("", _text("These can't be drained:", "bold"))
        yield from (_text(f"{node.name}: {node.reason}") for node in result.undrainable[:_MOST_ROWS])
        yield from _more(len(result.undrainable) - _MOST_ROWS)
