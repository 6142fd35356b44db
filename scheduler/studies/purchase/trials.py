"""One mix of new nodes, tried as the what-if that it would be."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from cluster.spec.base import JobKey
from cluster.spec.change import Change
from cluster.spec.node import Node
from scheduler.core.budget import work_of
from scheduler.core.simulation import Simulation
from scheduler.core.status import missing
from scheduler.core.world import World
from scheduler.explain.previews import WORK
from scheduler.studies.effort import Effort
from scheduler.studies.purchase.catalogue import Catalogue, Mix
from scheduler.studies.purchase.wants import Want, wants_in
from scheduler.studies.surviving import Domains, domains_to_lose, lose


def with_nodes(world: World, coming: Change, nodes: Sequence[Node], effort: Effort) -> tuple[Change, World]:
    """The change that adds them, and where it comes to rest. Raises `OverBudget` where a what-if is cut off."""
    change = replace(coming, nodes=[*coming.nodes, *nodes])
    with effort.dry_run(world, WORK) as budget:
        simulation = Simulation(world, budget, [job.key for job in change.all_jobs])
        simulation.change(change)
        simulation.run()
    return change, simulation.world


@dataclass(frozen=True)
class Setting:
    world: World
    coming: Change
    catalogue: Catalogue
    effort: Effort
    suspects: list[str] = field(default_factory=list)  # the domains whose loss some mix has not survived


@dataclass(frozen=True)
class Shortfall:
    """What has no node, as things are or once a domain is lost."""

    world: World
    lost: str
    missing: dict[JobKey, int]
    wants: list[Want]  # the part that more nodes would place

    @property
    def wanted(self) -> int:
        return sum(want.wanted for want in self.wants)


class Trial:
    def __init__(self, setting: Setting, mix: Mix, draw: int = 0) -> None:
        self.setting, self.mix, self.draw = setting, mix, draw
        self.price, self.nodes = setting.catalogue.price(mix), setting.catalogue.nodes(mix, draw)
        added = [node for some in self.nodes for node in some]
        self.change, self.world = with_nodes(setting.world, setting.coming, added, setting.effort)
        keys = dict.fromkeys(entry.key for entry in sorted(self.world.queue.blocked.values()))
        self.missing = {key: number for key in keys if (number := missing(self.world, key))}
        self.losses: dict[str, Shortfall | None] = {}  # those tried so far; None where nothing is stranded

    @cached_property
    def waiting(self) -> Shortfall:
        return self._shortfall(self.world, "", self.missing)

    @cached_property
    def domains(self) -> Domains:
        by = self.setting.catalogue.by
        return domains_to_lose(self.world, by, self.setting.suspects) if by else Domains([], [])

    def after_losing(self, value: str) -> Shortfall | None:
        if value not in self.losses:
            loss = lose(self.world, self.setting.catalogue.by, value, self.setting.effort)
            stranded = {job.key: job.stranded for job in loss.jobs if job.stranded}
            found = self.losses[value] = self._shortfall(loss.simulation.world, value, stranded) if stranded else None
            if found and found.wants:
                self.setting.suspects[:] = dict.fromkeys([value, *self.setting.suspects])
        return self.losses[value]

    def failed_losses(self) -> Iterator[Shortfall]:
        """Those that more nodes would soften, of the sample and of any others that were tried."""
        found = map(self.after_losing, dict.fromkeys([*self.losses, *self.domains.sample]))
        return (shortfall for shortfall in found if shortfall and shortfall.wants)

    def shortfalls(self) -> list[Shortfall]:
        """What to buy more for. While work waits, a loss would tell little."""
        return [self.waiting] if self.waiting.wants else list(self.failed_losses())

    def beats(self, other: "Trial") -> bool:
        """Fewer are missing; or else fewer are stranded by a loss; or else it is cheaper."""
        if (mine := sum(self.missing.values())) != (theirs := sum(other.missing.values())):
            return mine < theirs
        cheaper = (self.price, sum(self.mix)) < (other.price, sum(other.mix))
        lead = other.waiting.wanted - self.waiting.wanted
        lead += sum(shortfall.wanted for shortfall in other.failed_losses()) + cheaper
        losses = self.failed_losses()
        while lead > 0 and (shortfall := next(losses, None)):
            lead -= shortfall.wanted
        return lead > 0

    @property
    def used(self) -> Mix:
        """Less the nodes that run nothing but system jobs."""
        system, on_node = {job.key for job in self.world.system_jobs()}, self.world.snapshot.usage.on_node
        return tuple(
            sum(any(holding.job_key not in system for holding in on_node[node.id]) for node in some)
            for some in self.nodes
        )

    def _shortfall(self, world: World, lost: str, lacking: dict[JobKey, int]) -> Shortfall:
        self.setting.effort.spend(work_of(world.snapshot, 2 * len(lacking)))
        return Shortfall(world, lost, lacking, wants_in(world, lacking, self.setting.catalogue, lost))
