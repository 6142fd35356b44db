"""Finds the nodes that can go together, whether they are drained or just removed, with no job the worse for it."""

from collections.abc import Iterator

from msgspec.structs import replace

from cluster.spec.change import Change
from cluster.spec.commands import shell_command
from cluster.spec.errors import Invalid
from cluster.spec.node import Node
from scheduler.core.world import World
from scheduler.explain.wording import listed, quoted
from scheduler.studies.consolidation import wording
from scheduler.studies.consolidation.search import Search
from scheduler.studies.consolidation.staying import one_of_each, staying
from scheduler.studies.consolidation.trials import Judge
from scheduler.studies.effort import Effort
from scheduler.studies.losses import require_domains
from scheduler.studies.packing import Layout
from scheduler.studies.shapes.consolidation import Consolidation, ConsolidationQuestion, SpareNode, Staying
from scheduler.studies.start import at_rest
from scheduler.studies.study import Progress, in_one_part

_NAMED = 10


def check(world: World, question: ConsolidationQuestion) -> None:
    if question.survive:
        require_domains(world, question.survive)
    classes = sorted({node.node_class for node in world.all_nodes()})
    if question.prices and classes and question.prices.keys().isdisjoint(classes):
        raise Invalid(f"Prices names no class of this cluster: its nodes have {listed(map(quoted, classes), 8)}")


def run(world: World, question: ConsolidationQuestion, progress: Progress) -> Consolidation:
    start, effort = at_rest(world, progress), Effort(progress)
    layout, fixed = Layout(start.world, effort, question.survive, one_of_each(start.world)), staying(world, start.world)
    prices = [question.prices.get(node.node_class, 0.0) for node in layout.nodes]
    candidates = [at for at, node in enumerate(layout.nodes) if node.id not in fixed]
    search = Search(layout, Judge(world, start.world, question.survive, effort), prices, candidates)
    search.run()
    spare = [
        SpareNode(
            id=node.id, name=node.name, node_class=node.node_class, price=prices[at], allocations=len(layout.movers[at])
        )
        for at in search.best
        for node in [layout.nodes[at]]
    ]
    spare.sort(key=lambda node: (node.name, node.id))
    result = Consolidation(
        summary="",
        commands=list(_commands(spare)),
        change=Change(remove_nodes=[node.id for node in spare]),
        saving=float(f"{sum(node.price for node in spare):.12g}"),
        nodes=spare,
        moved=sum(node.allocations for node in spare),
        staying=_by_reason(layout.nodes, fixed),
        survives=search.confirmed.survives if search.confirmed and question.survive else None,
    )
    notes = [*wording.notes(result, question, search), *start.notes]
    return replace(result, summary=wording.summary(result, question, search), notes=notes)


def _commands(nodes: list[SpareNode]) -> Iterator[str]:
    """All are closed to work first, so that nothing moves twice."""
    for words in (("eligibility", "-disable"), ("drain", "-enable", "-no-deadline", "-detach", "-yes")):
        yield from (shell_command("nomad", "node", *words, names=[node.id]) for node in nodes)


def _by_reason(nodes: list[Node], reasons: dict[str, str]) -> list[Staying]:
    names: dict[str, list[str]] = {}
    for node in nodes:
        if node.id in reasons:
            names.setdefault(reasons[node.id], []).append(node.name)
    commonest_first = sorted(names.items(), key=lambda pair: (-len(pair[1]), pair[0]))
    return [Staying(reason=reason, nodes=len(some), names=sorted(some)[:_NAMED]) for reason, some in commonest_first]


CONSOLIDATION = in_one_part(run, Consolidation, check)
