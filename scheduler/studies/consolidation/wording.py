"""A consolidation in words."""

from collections.abc import Iterator

from cluster.spec.standing import counted
from scheduler.explain.impacts import impacts
from scheduler.explain.wording import listed, quoted
from scheduler.studies.consolidation.search import Search
from scheduler.studies.consolidation.trials import Confirmed
from scheduler.studies.sampling import AT_RANDOM, short_of_room
from scheduler.studies.shapes.consolidation import Consolidation, ConsolidationQuestion
from scheduler.studies.shapes.purchase import money
from scheduler.studies.surviving import any_one, domain_name, untried_note


def summary(result: Consolidation, question: ConsolidationQuestion, search: Search) -> str:
    by, waiting = question.survive, {entry.key for entry in search.layout.world.queue.blocked.values()}
    if result.nodes:
        saving = f", saving {money(result.saving)}" if result.saving else ""
        moves = f"{counted(result.moved, 'allocation')} would move" if result.moved else "nothing would have to move"
        survived = f" Losing {any_one(by)} would then strand nothing." if result.survives else ""
        total = counted(len(search.layout.nodes), "node")
        told = f"{len(result.nodes)} of {total} can go{saving}: {moves}, and no job would be worse off.{survived}"
    else:
        lost = f", now or after losing {any_one(by)}" if by else ""
        told = f"No node was found that can go without leaving some job worse off{lost}."
    if waiting:
        told += f" {counted(len(waiting), 'job')} {'waits' if len(waiting) == 1 else 'wait'} to be placed already."
    return told


def notes(result: Consolidation, question: ConsolidationQuestion, search: Search) -> Iterator[str]:
    nodes = search.layout.nodes
    if search.cut_short:
        yield "More nodes may be spare, but one study can't try more moves. Run it again once these are gone."
    classes = {node.node_class for node in nodes}
    if question.prices and (unpriced := sorted(classes - question.prices.keys())):
        yield f"No price was given for the class {listed(map(quoted, unpriced))}, so those nodes count as free."
    if unknown := sorted(question.prices.keys() - classes):
        yield f"No node has the class {listed(map(quoted, unknown), joiner='or')}."
    if search.confirmed:
        yield from _on_the_losses(search.confirmed, question.survive)
    if search.confirmed and result.nodes:
        gone = set(result.change.remove_nodes)
        left = {node.node_pool for node in nodes if node.id not in gone and node.state == "ready"}
        if emptied := sorted({node.node_pool for node in nodes if node.id in gone} - left):
            yield f"No node would be left in the pool {listed(emptied)}."
        yield from _on_the_moves(search.confirmed)


def _on_the_losses(confirmed: Confirmed, by: str) -> Iterator[str]:
    world = confirmed.drained.world
    if confirmed.unsurvived:
        domains = listed(sorted(domain_name(world, by, value) for value in confirmed.unsurvived), joiner="or")
        yield f"Losing {domains} strands some work already. It would strand no more of any job."
    if confirmed.untried:
        yield untried_note(by, len(confirmed.untried))


def _on_the_moves(confirmed: Confirmed) -> Iterator[str]:
    world, jobs = confirmed.drained.world, impacts(confirmed.drained)
    if paused := [job.id for job in jobs if job.interrupted and job.moved]:
        yield f"{listed(paused)} would have nothing running for a moment, while moving."
    yield "Only what runs now is counted. Periodic and dispatched jobs, canaries and growth need room too."
    if world.source.is_mirror:
        tight = listed(job.id for job in short_of_room(world, jobs))
        yield AT_RANDOM + (f" Then {tight} could find no room: drain a few nodes at a time." if tight else "")
