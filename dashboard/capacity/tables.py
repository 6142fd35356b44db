"""A study's result as one table, for the terminal and for CSV."""

from collections.abc import Iterable
from typing import NamedTuple

from scheduler.explain.answers import JobImpact, NamedJob
from scheduler.studies.shapes import Result
from scheduler.studies.shapes.consolidation import Consolidation
from scheduler.studies.shapes.purchase import Purchase, Unhelped
from scheduler.studies.shapes.rebalance import Rebalance
from scheduler.studies.shapes.survival import Survival
from scheduler.studies.shapes.waves import Waves

Cell = str | int | float


class ResultTable(NamedTuple):
    columns: str  # their headings, with ", " between
    rows: list[tuple[Cell, ...]]

    @property
    def headings(self) -> list[str]:
        return self.columns.split(", ")


def price(number: float) -> int | float:
    """Without the noise of adding fractions."""
    return int(number) if number % 1 == 0 else float(f"{number:.12g}")


def name_of(job: NamedJob | JobImpact | Unhelped) -> str:
    return job.id if job.namespace == "default" else f"{job.namespace}/{job.id}"


def _names(jobs: Iterable[NamedJob | JobImpact]) -> str:
    return ", ".join(map(name_of, jobs))


def table_of(result: Result) -> ResultTable:
    match result:
        case Survival():
            return ResultTable(
                "Lost, Outcome, Nodes, Allocations, Stranded, Moved, Interrupted",
                [
                    (it.name, it.fate, it.nodes, it.allocations, it.stranded, it.moved, _names(it.interrupted))
                    for it in result.domains
                ],
            )
        case Purchase():
            return ResultTable(
                "Offer, Count, Price of one, Price",
                [(it.name, it.count, price(it.price), price(it.price * it.count)) for it in result.buy],
            )
        case Consolidation():
            return ResultTable(
                "Node, ID, Class, Allocations to move, Saving",
                [(it.name, it.id, it.node_class, it.allocations, price(it.price)) for it in result.nodes],
            )
        case Waves():
            return _of_waves(result)
        case Rebalance():
            return ResultTable(
                "Job, Namespace, Allocation, ID, From, To",
                [
                    (group.id, group.namespace, move.name, move.alloc_id, move.from_, move.to)
                    for group in result.groups
                    for move in group.moves
                ],
            )


def _of_waves(result: Waves) -> ResultTable:
    rows: list[tuple[Cell, ...]] = [
        (number, name, id, "")
        for number, wave in enumerate(result.waves, 1)
        for id, name in zip(wave.nodes, wave.names, strict=True)
    ]
    return ResultTable(
        "Wave, Node, ID, Why it can't be drained", rows + [("", it.name, it.id, it.reason) for it in result.undrainable]
    )
