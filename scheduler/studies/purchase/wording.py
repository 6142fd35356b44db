"""A purchase in words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace as with_fields

from msgspec.structs import replace

from cluster.spec.base import JobKey
from cluster.spec.standing import counted
from scheduler.core.plans import plan_now
from scheduler.engine.placer import Failure
from scheduler.engine.survey import Survey
from scheduler.explain.account import account_of
from scheduler.explain.stalls.base import why_unplaced
from scheduler.explain.wording import listed
from scheduler.studies.purchase.catalogue import Catalogue
from scheduler.studies.purchase.search import CLOSE_ENOUGH, Search
from scheduler.studies.purchase.trials import Shortfall, Trial
from scheduler.studies.sampling import AT_RANDOM
from scheduler.studies.shapes.purchase import Purchase, are_priced, money
from scheduler.studies.surviving import any_one, domain_name, untried_note

_REASONS_TOLD = 3


def worded(
    result: Purchase, search: Search, left_out: dict[str, str], untried: int, overlooked: Sequence[JobKey]
) -> Purchase:
    notes = [
        *_on_price(result, search.best),
        *(f"{name} is left out: it has no room for the system job {job}." for name, job in left_out.items()),
        *_on_domains(result, search.catalogue),
        *([untried_note(search.catalogue.by, untried)] if untried else []),
        *_on_chance(result, search),
    ]
    if overlooked:
        names = listed(id for _, id in overlooked)
        notes.append(f"Nomad holds {names} blocked, but Placewise finds room with no new node: have that evaluated.")
    return replace(result, summary=" ".join(_summary(result, search.best)), notes=notes)


def _summary(result: Purchase, best: Trial) -> Iterator[str]:
    by, waiting = best.setting.catalogue.by, sum(best.missing.values())
    survived = f"losing {any_one(by)} strands nothing"
    if result.buy:
        gains = [f"{counted(result.placed, 'more allocation')} would be placed"] if result.placed else []
        gains += [survived] if result.survives else []
        bought = listed((f"{some.count} × {some.name}" for some in result.buy), 6)
        gained = ", and ".join(gains) or f"less would be stranded by losing {any_one(by)}"
        if are_priced(type.offer for type in best.setting.catalogue.types):
            bought += f", for {money(result.price)}"
        elif len(result.buy) > 1:
            bought = f"{counted(sum(some.count for some in result.buy), 'node')} ({bought})"
        yield f"Buy {bought}: {gained}."
    elif waiting or result.survives is False:
        yield "Buying these offers would not help."
    else:
        fits = "the coming work fits" if best.change.all_jobs else "no allocation lacks a node"
        yield f"Nothing needs to be bought: {fits}{f', and {survived}' if result.survives else ''}."
    if waiting:
        yield f"{counted(waiting, 'allocation')} of {listed(id for _, id in best.missing)} would still wait."
    if failed := [shortfall for shortfall in best.losses.values() if shortfall]:
        domains = listed((domain_name(best.world, by, shortfall.lost) for shortfall in failed), joiner="or")
        yield f"Losing {domains} would still strand some of {listed(id for it in failed for _, id in it.missing)}."


def _on_price(result: Purchase, best: Trial) -> Iterator[str]:
    if best.shortfalls():
        yield "More nodes should place more, but the search found no mix with which the scheduler does so."
    elif result.buy and result.cheapest:
        yield "No cheaper mix of these offers works."
    elif result.buy and result.lower_bound:
        over = math.ceil(round(100 * (result.price / result.lower_bound - 1), 6))
        why = " That bound takes a perfect packing, which the scheduler seldom reaches."
        yield (
            f"No mix under {money(result.lower_bound)} has the room, so this one costs at most {over}% more than the "
            f"cheapest.{why if result.price > CLOSE_ENOUGH * result.lower_bound else ''}"
        )
    elif result.buy:
        yield "A cheaper mix may work: none was found, but not all could be tried."


def _on_domains(result: Purchase, catalogue: Catalogue) -> Iterator[str]:
    chosen = {type.offer.node.name for type in catalogue.types if type.domains}
    for some in result.buy:
        if some.name in chosen:
            where = listed((f"{number} in {value}" for value, number in some.domains.items()), 8)
            yield f"Of {some.name}, put {where}, by {catalogue.by}."


def _on_chance(result: Purchase, search: Search) -> Iterator[str]:
    world = search.best.world
    if search.depends_on_ties():
        yield "The fit is tight: with other node IDs, which decide ties, something was left waiting. Allow a node more."
    if result.buy and world.source.is_mirror:
        race = " A service can also reach a new node before its system jobs, which then evict it or wait."
        tight = "The cheapest mix has little room to spare, so it may need more."
        yield f"{AT_RANDOM} {tight}{race if world.system_jobs() else ''}"


def why_unhelped(shortfall: Shortfall, key: JobKey, catalogue: Catalogue) -> str:
    world = shortfall.world
    plan = plan_now(world, world.state(key))
    failure = next((failure for failure in plan.failures.values() if failure.missing), None)
    if failure is None or any(want.ask.job_key == key for want in shortfall.wants):
        return why_unplaced(world, key)
    if failure.quota:
        return f"No node makes up for a quota. {why_unplaced(world, key)}"
    if failure.survey.ask.on_every_node:
        return f"It needs room on each node that suits it, and other nodes give it none. {why_unplaced(world, key)}"
    return _why_no_offer(failure, catalogue, shortfall.lost)


def _why_no_offer(failure: Failure, catalogue: Catalogue, lost: str) -> str:
    survey = Survey.of(catalogue.beside(failure.survey.snapshot), failure.survey.ask)
    checks = account_of(with_fields(failure, survey=survey), failure.slot.job, 0).checks
    reasons: dict[str, str] = {}
    for type, at in zip(catalogue.types, catalogue.positions(survey.snapshot).tolist(), strict=True):
        failed = next((check for check in checks if not check.passed[at]), None)
        reason = failed.shortfall(at) if failed else f"it would be lost with {lost}"
        reasons.setdefault(type.offer.node.name, reason.replace(survey.snapshot.fleet.nodes[at].name, "NEW-NODE"))
    offers: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        offers.setdefault(reason, []).append(name)
    told = [f"On {listed(names)}: {reason}." for reason, names in offers.items()]
    return " ".join(["No offer suits it.", *told[:_REASONS_TOLD]])
