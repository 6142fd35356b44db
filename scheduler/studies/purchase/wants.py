"""The waiting allocations that more nodes would place, and how many of them each type of node takes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from random import Random
from typing import NamedTuple

import numpy as np

from cluster.spec.base import JobKey
from scheduler.core.plans import plan_now
from scheduler.core.world import World
from scheduler.engine.ask import Ask
from scheduler.engine.fleet import UNLIMITED, Mask, Numbers, Positions
from scheduler.engine.grant import Granter
from scheduler.engine.placer import Failure
from scheduler.engine.plan import Plan
from scheduler.engine.quotas import Meter
from scheduler.engine.survey import Survey
from scheduler.studies.purchase.catalogue import Catalogue


class Fit(NamedTuple):
    """How many allocations of a group new nodes take."""

    each: Numbers  # by type: on one node
    together: Numbers  # by type: on any number of them
    in_all: int


class Want(NamedTuple):
    ask: Ask
    wanted: int
    sure: int  # how many of those every mix that works has to place
    fit: Fit


def room_on(survey: Survey, at: Positions) -> Numbers:
    room, fits = np.zeros(len(at), np.int64), survey.fits[at]
    room[fits] = survey.room(at[fits])
    return room


def fit_of(survey: Survey, catalogue: Catalogue, among: Mask) -> Fit:
    """`survey` is of a snapshot with the catalogue's samples."""
    at = catalogue.positions(survey.snapshot)
    each, together, in_all = room_on(survey, at) * among, np.full(len(at), UNLIMITED), UNLIMITED
    for finding in survey.findings:
        if finding.left is not None:
            codes = finding.have[at]
            left, shared = finding.left[codes].clip(0), codes == finding.have[at + 1]
            each, together = np.minimum(each, left), np.where(shared, np.minimum(together, left), together)
            if shared[each > 0].all():
                in_all = min(in_all, int(finding.left[np.unique(codes[each > 0])].sum()))
    return Fit(each, together, in_all if each.any() else 0)


def wants_in(world: World, keys: Iterable[JobKey], catalogue: Catalogue, lost: str = "") -> list[Want]:
    """Of these jobs, which get what is left of their quotas in this order. Nothing can be bought in a `lost` domain."""
    beside, among = cache(catalogue.beside), catalogue.outside(lost)
    meters: dict[str, Meter] = {}
    found: list[tuple[Want, str]] = []
    exceeded = set()
    for plan, failure in _failures(world, keys):
        snapshot, ask = failure.survey.snapshot, failure.survey.ask
        survey = Survey.of(beside(snapshot), ask)
        fit, meter = fit_of(survey, catalogue, among), Meter(snapshot, ask)
        wanted = within = min(_lacking(plan, failure), fit.in_all)
        if meter.limits and failure.slot.relation != "update":  # which gives back what the old one used
            meter, footprint = meters.setdefault(meter.name, meter), Granter(snapshot, ask, Random(0)).estimate(0)
            within = next((number for number in range(wanted) if meter.charge(footprint)), wanted)
        if wanted:
            found.append((Want(ask, within, min(within, _most_sure(plan, survey, meter)), fit), meter.name))
            exceeded |= {meter.name} if within < wanted else set()
    rivals = Counter(quota for _, quota in found)
    rivals.update(quota.name for job in world.system_jobs() if (quota := world.snapshot.quota_of(job.namespace)))
    return [
        want._replace(sure=0) if quota in exceeded and rivals[quota] > 1 else want
        for want, quota in found
        if want.wanted
    ]


def _failures(world: World, keys: Iterable[JobKey]) -> Iterator[tuple[Plan, Failure]]:
    """New nodes are no help where a quota is used up, nor to a job on every node."""
    for key in keys:
        state = world.state(key)
        if state.job and not state.job.on_every_node:
            plan = plan_now(world, state)
            yield from ((plan, failure) for failure in plan.failures.values() if failure.missing and not failure.quota)


def _lacking(plan: Plan, failure: Failure) -> int:
    """A rollout asks for a few at a time, and ends with all of them on the new version."""
    ask, version = failure.survey.ask, failure.slot.job.version
    if failure.slot.relation != "update" and not failure.slot.canary:
        return failure.missing
    current = sum(
        alloc.live and (alloc.task_group, alloc.job_version) == (ask.group, version) for alloc in plan.state.allocations
    )
    return max(failure.missing, ask.count - current)


def _most_sure(plan: Plan, survey: Survey, meter: Meter) -> int:
    """Where placing one allocation may rule out the next in a way that `Fit` does not count, only the first is."""
    ask, limits = survey.ask, sum(finding.left is not None for finding in survey.findings)
    if limits and len(plan.failures) > 1:
        return 0
    own_volumes = any(volume.per_alloc or volume.sticky or volume.type == "csi" for volume in ask.volumes)
    uncounted = meter.limits and (ask.cores or plan.failures[ask.group].slot.relation == "update")
    return 1 if own_volumes or uncounted or limits > 1 else UNLIMITED
