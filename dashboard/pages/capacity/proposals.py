"""The changes that a study's result speaks of. Each opens as a what-if, and some can be applied."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from cluster.spec.change import Change
from cluster.spec.errors import NotFound
from cluster.spec.node import Node
from cluster.spec.node_rules import admit_node
from scheduler.explain.answers import Instructions, Remedy
from scheduler.queries import Snapshot, eligible
from scheduler.studies.shapes import Result
from scheduler.studies.shapes.consolidation import Consolidation
from scheduler.studies.shapes.purchase import Purchase
from scheduler.studies.shapes.rebalance import Rebalance
from scheduler.studies.shapes.survival import Survival
from scheduler.studies.shapes.waves import Waves

T = TypeVar("T")

_NO_SUCH = "This study proposes no such change."


class Proposal(NamedTuple):
    text: str
    change: Change
    how: Instructions = Instructions()
    may_apply: bool = True  # a loss is only to be looked at
    of_now: bool = False  # its nodes are from the present, and not from the study's moment

    @property
    def remedy(self) -> Remedy:
        """Without edits to show, a job is shown as any other part of the change."""
        how = self.how
        change = self.change if how.edits else replace(self.change, job=None, jobs=self.change.all_jobs)
        return Remedy(
            self.text,
            0,
            change,
            "operator",
            "",
            edits=how.edits,
            commands=how.commands,
            client_config=how.client_config,
        )


def proposal_in(result: Result | None, name: str, number: int, now: Snapshot) -> Proposal:
    match result, name:
        case Survival() as survival, "loss":
            domain = _item(survival.domains, number)
            return Proposal(f"Losing {domain.name}", domain.change, may_apply=False)
        case Survival() as survival, "prevention":
            prevention = _item(survival.preventions, number)
            return Proposal(prevention.text, prevention.change, prevention)
        case Purchase() as purchase, "change":
            bought = ", ".join(f"{some.count} × {some.name}" for some in purchase.buy)
            how = Instructions(commands=purchase.commands, client_config=purchase.client_config)
            return Proposal(f"Add {bought or 'no nodes'}", purchase.change, how)
        case Consolidation() as consolidation, "drain":
            leaving = [admit_node(replace(node, drain=True)) for node in _nodes(now, consolidation.change.remove_nodes)]
            how = Instructions(commands=consolidation.commands)
            return Proposal("Drain the nodes that can go", Change(nodes=leaving), how, of_now=True)
        case Consolidation() as consolidation, "change":
            return Proposal("Remove the nodes that can go", consolidation.change)
        case Rebalance() as rebalance, "change":
            return Proposal("Make the moves", rebalance.change, Instructions(commands=rebalance.commands))
        case Waves() as waves, _:
            return _of_waves(waves, name, number, now)
    raise NotFound(_NO_SUCH)


def _of_waves(waves: Waves, name: str, number: int, now: Snapshot) -> Proposal:
    if name == "undrainable":
        node = _item(waves.undrainable, number)
        return Proposal(f"Draining {node.name}", node.change, may_apply=False)
    wave = _item(waves.waves, number)
    if name == "wave":
        return Proposal(f"Drain wave {number + 1}", wave.change, Instructions(commands=wave.commands))
    if name == "back":
        change = Change(nodes=[eligible(node) for node in _nodes(now, wave.nodes)])
        how = Instructions(commands=wave.commands_after)
        return Proposal(f"Put wave {number + 1} back to work", change, how, of_now=True)
    raise NotFound(_NO_SUCH)


def _item(items: Sequence[T], number: int) -> T:
    if not 0 <= number < len(items):
        raise NotFound(_NO_SUCH)
    return items[number]


def _nodes(now: Snapshot, ids: Sequence[str]) -> list[Node]:
    return [node for id in ids if (node := now.fleet.node(id))]
