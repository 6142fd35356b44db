"""Finds the cheapest mix of the offered nodes with which the scheduler places all that new nodes can help."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from cluster.spec.base import JobKey
from cluster.spec.change import Change
from cluster.spec.errors import Invalid
from cluster.spec.instructions import client_config, job_command
from cluster.spec.scopes import NodePool
from cluster.spec.targets import resolver
from cluster.spec.writes.state import Effects
from scheduler.core.budget import Budget, OverBudget
from scheduler.core.simulation import Simulation
from scheduler.core.world import World
from scheduler.studies.effort import Effort
from scheduler.studies.losses import require_domains
from scheduler.studies.purchase import wording
from scheduler.studies.purchase.catalogue import Catalogue, types_of
from scheduler.studies.purchase.search import Search
from scheduler.studies.purchase.trials import Setting, Trial, with_nodes
from scheduler.studies.purchase.wants import wants_in
from scheduler.studies.shapes.purchase import Bought, Purchase, PurchaseQuestion, Unhelped
from scheduler.studies.study import Progress, in_one_part
from scheduler.studies.surviving import domain_name

_UNHELPED_LISTED, _REASONS_GIVEN = 200, 30
_TOO_MUCH = "This is too much work for one study: ask about the coming work in parts"


def check(world: World, question: PurchaseQuestion) -> None:
    if question.survive and not any(resolver(question.survive)(offer.node) for offer in question.offers):
        require_domains(world, question.survive)
    if question.change:
        Simulation(_prepared(world, question), Budget()).change(question.change)


def run(world: World, question: PurchaseQuestion, progress: Progress) -> Purchase:
    world, coming, effort = _prepared(world, question), question.change or Change(), Effort(progress)
    try:
        catalogue, left_out = _catalogue(with_nodes(world, coming, [], effort)[1], question)
        search = Search(Setting(world, coming, catalogue, effort))
        search.run()
    except OverBudget:
        raise Invalid(_TOO_MUCH) from None
    best, bound = search.best, min(search.bound, search.best.price)
    untried = len({*best.domains.sample, *best.domains.rest} - best.losses.keys())
    added = [node for some in best.nodes for node in some]
    # Nomad has not tried these again, and no new node will make it.
    overlooked = [] if added else sorted({entry.key for entry in world.queue.blocked.values()} - best.missing.keys())
    overlooked = overlooked if world.source.is_mirror and not question.change else []
    result = Purchase(
        summary="",
        commands=[job_command("eval", key) for key in overlooked],
        buy=_bought(best),
        price=best.price,
        lower_bound=bound,
        change=best.change,
        cheapest=search.exhaustive or best.price <= bound * (1 + 1e-6),
        placed=sum(max(_live(best.world, key) - _live(search.bare.world, key), 0) for key in search.bare.missing),
        unhelped=list(islice(_unhelped(best), _UNHELPED_LISTED)),
        survives=False if any(best.losses.values()) else None if untried or not question.survive else True,
        client_config=client_config([(None, node) for node in added], [question.survive.removeprefix("${attr.")[:-1]]),
    )
    return wording.worded(result, search, left_out, untried, overlooked)


def _prepared(world: World, question: PurchaseQuestion) -> World:
    """Blocked jobs are tried again, as new nodes would have them, and coming work may name an offer's pool."""
    world = world.fork()
    pools = sorted({offer.node.node_pool for offer in question.offers})
    world.store(Effects(pools=[NodePool(name) for name in pools if not world.pool(name)], room=True))
    return world


def _catalogue(bare: World, question: PurchaseQuestion) -> tuple[Catalogue, dict[str, str]]:
    """Less the offers that are too small for a system job, unless some work needs them. Names those, with that job."""
    whole = Catalogue(bare, types_of(bare, question.offers, question.survive), question.survive)
    fine = np.array([position not in whole.too_small for position in range(len(whole.types))])
    if fine.all() or not fine.any():
        return whole, {}
    for want in wants_in(bare, sorted({entry.key for entry in bare.queue.blocked.values()}), whole):
        if not want.fit.each[fine].any():
            fine |= want.fit.each > 0
    left_out = {whole.types[at].offer.node.name: job for at, job in sorted(whole.too_small.items()) if not fine[at]}
    return Catalogue(bare, [whole.types[at] for at in np.flatnonzero(fine).tolist()], question.survive), left_out


def _live(world: World, key: JobKey) -> int:
    state = world.state(key)
    if not state.job or state.job.on_every_node:
        return 0
    return sum(allocation.live and allocation.job_version == state.job.version for allocation in state.allocations)


def _bought(trial: Trial) -> list[Bought]:
    catalogue = trial.setting.catalogue
    offers = {type.offer.node.name: type.offer for type in catalogue.types}
    domains = {name: Counter[str]() for name in offers}
    for type, nodes in zip(catalogue.types, trial.nodes, strict=True):
        domains[type.offer.node.name].update(resolver(catalogue.by)(node) or "" for node in nodes)
    return [
        Bought(
            name=name,
            count=domains[name].total(),
            price=offer.price,
            domains={}
            if "unique." in catalogue.by
            else {value: n for value, n in sorted(domains[name].items()) if value},
        )
        for name, offer in offers.items()
        if domains[name]
    ]


def _unhelped(trial: Trial) -> Iterator[Unhelped]:
    shortfalls = [trial.waiting, *filter(None, trial.losses.values())]
    lacking = ((shortfall, key) for shortfall in shortfalls for key in shortfall.missing)
    for position, (shortfall, key) in enumerate(lacking):
        reason = wording.why_unhelped(shortfall, key, trial.setting.catalogue) if position < _REASONS_GIVEN else ""
        lost = domain_name(trial.world, trial.setting.catalogue.by, shortfall.lost)
        yield Unhelped(id=key[1], namespace=key[0], missing=shortfall.missing[key], reason=reason, lost=lost)


PURCHASE = in_one_part(run, Purchase, check)
