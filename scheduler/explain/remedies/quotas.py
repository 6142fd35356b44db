"""Raises a quota to exactly what the placements need."""

from collections.abc import Mapping
from dataclasses import replace

from msgspec import structs

from cluster.spec.amounts import amount_of
from cluster.spec.quota import DIMENSIONS, REGION, Quota, by_dimension
from cluster.spec.scope_rules import admit_quota
from scheduler.explain.checks.fixes import Weight
from scheduler.explain.remedies.drafts import Draft, DryRuns, Step, Trial
from scheduler.explain.wording import listed


def lifted(runs: DryRuns, draft: Draft) -> Draft:
    """With no limit at all: a stage on the way to `tightened`."""
    quota = runs.world.snapshot.quota_of(draft.job.namespace)
    return replace(draft, quota=Quota(quota.name)) if quota else draft


def tightened(runs: DryRuns, trial: Trial) -> Trial:
    """For the trial of a lifted draft: the old limits, raised only where it passed them."""
    draft, before = trial.draft, runs.world.snapshot
    quota = before.quota_of(draft.job.namespace)
    if quota is None:
        return trial
    amounts = quota.limit_in(draft.job.region)
    limits = by_dimension(amounts)
    was = by_dimension(before.use_of(quota.name).against(amounts))
    uses = [by_dimension(use.against(amounts)) for use in trial.simulation.quota_uses]
    # A canary counts while it lasts.
    now = {name: max((use[name] for use in uses), default=was[name]) for name in limits}
    raised = {
        name: now[name]
        for name, limit in limits.items()
        if limit and now[name] > max(limit, 0) and now[name] != was[name]
    }
    if not raised:
        return runs.run(replace(draft, quota=None))
    words = listed(f"from {max(limits[name], 0)} to {amount_of(name, new)}" for name, new in raised.items())
    step = Step(f"raise quota {quota.name} {words}", Weight.SETTING, "quota")
    return runs.run(replace(draft, quota=_with_limits(quota, draft.job.region, raised)).then(step))


def raise_quota(runs: DryRuns, trial: Trial) -> Trial:
    """The same trial, unless a quota stopped it and some node is of the right kind."""
    if trial.failure is None or not trial.failure.quota or not trial.failure.survey.feasible.any():
        return trial
    free = runs.run(lifted(runs, trial.draft))
    return tightened(runs, free) if free.missing < trial.missing else trial


def _with_limits(quota: Quota, region: str, raised: Mapping[str, int]) -> Quota:
    region = region if any(limit.region == region for limit in quota.limits) else REGION
    old = quota.limit_in(region)
    devices = [structs.replace(limit, count=raised.get(f"device {limit.name}", limit.count)) for limit in old.devices]
    new = structs.replace(
        old, devices=devices, **{field: raised[name] for name, field in DIMENSIONS.items() if name in raised}
    )
    limits = [structs.replace(limit, region_limit=new) if limit.region == region else limit for limit in quota.limits]
    return admit_quota(structs.replace(quota, limits=limits))
