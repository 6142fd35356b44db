"""The answers to "what if?": each runs a copy of the cluster until nothing moves."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from cluster.spec.admission import not_modelled
from cluster.spec.change import Change
from cluster.spec.errors import OutOfSight
from cluster.spec.job import Job
from cluster.spec.sight import is_confined, sees, veiled
from cluster.spec.writes.nodes import stored_node
from cluster.transactions import reading
from scheduler.core.world import World
from scheduler.explain import what_if as previews
from scheduler.explain.account import Account
from scheduler.explain.answers import Explanation, GroupExplanation, Remedy, WhatIf
from scheduler.explain.funnel import NodeQuery
from scheduler.queries.asking import PREVIEW_WORK, world_for
from scheduler.queries.explanations import FIRST_PAGE, groups_of, with_remedies
from scheduler.store.jobs import current_evaluation

_TAKES_ROOM = "It may take room from the jobs that come after it."


class JobPreview(NamedTuple):
    explanation: Explanation
    accounts: list[Account]  # the masks behind it
    outcome: WhatIf


def preview_job(job: Job, query: NodeQuery = FIRST_PAGE, *, remedies: bool = True) -> JobPreview:
    """For a job from `admit`, were it registered now."""
    return preview_jobs([job], query, remedies=remedies)[0]


@reading()
def preview_jobs(jobs: Sequence[Job], query: NodeQuery = FIRST_PAGE, *, remedies: bool = True) -> list[JobPreview]:
    """Were they registered now, in this order."""
    world, found = world_for(PREVIEW_WORK), []
    for job, draft in zip(jobs, previews.preview_drafts(world, jobs), strict=True):
        groups = groups_of(draft.accounts, query)
        if remedies and groups:
            groups = _with_remedies_among(world, jobs, job, groups, draft.rerun)
        found.append(_preview(world, job, draft, groups))
    return found


def _with_remedies_among(
    world: World, jobs: Sequence[Job], job: Job, groups: dict[str, GroupExplanation], rerun: Job | None
) -> dict[str, GroupExplanation]:
    """Those that hold with all the others in place. Then more, which count only those ahead of it in the queue."""
    in_turn = sorted(jobs, key=lambda other: -other.priority)
    ahead, others = in_turn[: in_turn.index(job)], [other for other in jobs if other is not job]
    if beside := previews.world_with(world, others):
        groups = with_remedies(beside, job, groups, rerun)
    if len(ahead) == len(others) or not (beside := previews.world_with(world, ahead)):
        return groups

    def joined(group: GroupExplanation, more: list[Remedy]) -> GroupExplanation:
        known = {remedy.text for remedy in group.remedies}
        new = [replace(remedy, cost=f"{remedy.cost} {_TAKES_ROOM}") for remedy in more if remedy.text not in known]
        return replace(group, remedies=group.remedies + new, notes=[] if new else group.notes)

    return {
        name: joined(groups[name], more.remedies) for name, more in with_remedies(beside, job, groups, rerun).items()
    }


def _preview(world: World, job: Job, draft: previews.DraftPreview, groups: dict[str, GroupExplanation]) -> JobPreview:
    outcome = veiled(draft.preview)
    explanation = Explanation(
        draft.summary,
        groups,
        job.id,
        job.namespace,
        draft.state,
        current_evaluation(job.key),
        time=world.now,
        warnings=not_modelled(job) + draft.warnings,
        jobs=outcome.jobs,
        stalls=outcome.stalls,
        assumes=outcome.assumes,
        cut_short=outcome.cut_short,
    )
    return JobPreview(explanation, draft.accounts, outcome)


@reading()
def what_if(change: Change, *, remedies: bool = False, quick: bool = False) -> WhatIf:
    """For a change from `admit_change`. A `quick` one is cut short after about a second."""
    world = world_for(PREVIEW_WORK)
    for quota in change.quotas if is_confined() else ():
        if not any(map(sees, world.snapshot.namespaces_under(quota.name))):
            raise OutOfSight(f"Permission denied: no quota {quota.name!r:.140} limits a namespace of yours")
    return veiled(previews.what_if(world, change, remedies=remedies, quick=quick))


@reading()
def preview_drain(node_id: str) -> WhatIf:
    """With Nomad's default deadline, unless the node is draining already."""
    world = world_for(PREVIEW_WORK)
    change = Change(nodes=[replace(stored_node(world, node_id), drain=True)])
    return veiled(previews.what_if(world, change, remedies=True))
