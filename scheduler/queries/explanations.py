"""The answers to "why not?"."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from cluster.spec.admission import not_modelled
from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.evaluation import Evaluation
from cluster.spec.job import Job
from cluster.spec.writes.jobs import stored_job
from cluster.transactions import reading
from scheduler.core.plans import plan_now
from scheduler.core.status import placement_in
from scheduler.core.world import World
from scheduler.explain.account import Account
from scheduler.explain.answers import (
    Choice,
    Explanation,
    GroupExplanation,
    Headroom,
    Stall,
    Waiting,
)
from scheduler.explain.assessment import assess
from scheduler.explain.choice import choice_of
from scheduler.explain.diagnosis import WAITING_FOR
from scheduler.explain.funnel import NodeQuery, explain_group
from scheduler.explain.headroom import headroom_of
from scheduler.explain.outcome import plan_warnings, room_on_mirror
from scheduler.explain.progress import rollout_of
from scheduler.explain.remedies import advise, run_again
from scheduler.explain.remedies.drafts import Draft
from scheduler.queries.asking import REMEDIES_WORK, world_for
from scheduler.queries.stalls import stalls_of_job
from scheduler.store.comparisons import differences_of, latest_differences
from scheduler.store.jobs import attempts_of, current_evaluation, stored_placement, wait_of
from scheduler.store.records import accounts_in, record_for
from scheduler.store.source import read_world
from scheduler.store.wordings import sentence_of

FIRST_PAGE = NodeQuery()
_ROOTS_REMEDIED, _REMEDIES_A_GROUP = 5, 2


@reading()
def explain_job(key: JobKey, query: NodeQuery = FIRST_PAGE, *, remedies: bool = True) -> Explanation:
    """Against the cluster now."""
    world = world_for(REMEDIES_WORK)
    job = stored_job(world, key)
    placement = stored_placement(key) or placement_in(world, job)
    plan = plan_now(world, world.state(key))
    outcome, accounts, rerun = assess(world, plan)
    groups = groups_of(accounts, query)
    summary = outcome.summary or placement.summary
    if placement.state == "blocked" and not outcome.summary:
        fits = f"{job.id} fits now, and the scheduler's next pass will place it."
        summary = room_on_mirror(plan) if world.source.is_mirror else fits
    stalls = stalls_of_job(world, key)
    if stalls and not outcome.summary and placement.state != "blocked":
        summary = stalls[0].text
    groups = with_remedies(world, job, groups, rerun) if remedies else groups
    differences = latest_differences(job) if world.source.is_mirror and placement.state == "blocked" else ""
    return Explanation(
        summary,
        groups,
        job.id,
        job.namespace,
        placement.state,
        current_evaluation(key),
        time=world.now,
        waiting=_waiting(placement.blocked_eval, groups),
        attempts=attempts_of(key),
        remedies=run_again(world, Draft(job, rerun=rerun)) if remedies and rerun and not groups else [],
        warnings=_marked(differences) + not_modelled(job) + plan_warnings(plan),
        stalls=with_roots_remedied(world, stalls, {key: groups}) if remedies else stalls,
        rollout=rollout_of(plan.state),
    )


@reading()
def explain_evaluation(evaluation: Evaluation, query: NodeQuery = FIRST_PAGE) -> Explanation:
    """As recorded when it ran."""
    record, placement = record_for(evaluation), stored_placement(evaluation.job_key)
    groups = groups_of(accounts_in(record, read_world().snapshot.fleet), query) if record else {}
    if record and groups:  # a cause is a name that people look for, so it stays the one that was given then
        first = next(iter(groups))
        groups[first] = replace(groups[first], cause=record.cause)
    return Explanation(
        sentence_of(record) if record else _without_record(evaluation),
        groups,
        evaluation.job_id,
        evaluation.namespace,
        placement.state if placement else "stopped",
        current_evaluation(evaluation.job_key),
        recorded_by=record.evaluation_id if record else "",
        time=record.time if record else evaluation.modify_time,
        attempts=attempts_of(evaluation.job_key),
        warnings=_marked(differences_of(record.evaluation_id if record else evaluation.id)),
    )


def _marked(differences: str) -> list[str]:
    return [f"This explanation differs from Nomad's own metrics, so doubt it. {differences}"] if differences else []


def _without_record(evaluation: Evaluation) -> str:
    if evaluation.failed_tg_allocs:
        return "This evaluation could not place everything, but there is no record of each node from that time."
    return {
        "pending": "This evaluation has not run yet.",
        "complete": "This evaluation placed all that it had to.",
    }.get(evaluation.status, f"This evaluation is {evaluation.status}: {evaluation.status_description}.")


@reading()
def accounts_now(key: JobKey) -> list[Account]:
    """The masks behind `explain_job`, for a view of every node at once."""
    world = read_world()
    return assess(world, plan_now(world, world.state(key))).accounts


@reading()
def accounts_recorded(evaluation: Evaluation) -> list[Account]:
    """The masks behind `explain_evaluation`."""
    record = record_for(evaluation)
    return accounts_in(record, read_world().snapshot.fleet) if record else []


def groups_of(accounts: Sequence[Account], query: NodeQuery) -> dict[str, GroupExplanation]:
    return {account.group: explain_group(account, query) for account in accounts}


def with_remedies(
    world: World, job: Job, groups: dict[str, GroupExplanation], rerun: Job | None = None
) -> dict[str, GroupExplanation]:
    start = Draft(job, rerun=rerun, nowhere=frozenset(name for name in groups if groups[name].matches_no_node))
    advice = advise(world, start, {name: group.missing for name, group in groups.items()}) if groups else {}
    return {name: replace(groups[name], remedies=found.remedies, notes=found.notes) for name, found in advice.items()}


def with_roots_remedied(
    world: World, stalls: Sequence[Stall], known: Mapping[JobKey, dict[str, GroupExplanation]] | None = None
) -> list[Stall]:
    """Where a job's placement is the root, with that job's first remedies. `known` are those found already."""
    found = dict(known or {})
    roots = dict.fromkeys((stall.namespace, stall.blocked_job) for stall in stalls if stall.blocked_job)
    for key in [key for key in roots if key not in found][:_ROOTS_REMEDIED]:
        _, accounts, rerun = assess(world, plan_now(world, world.state(key)))
        found[key] = with_remedies(world, stored_job(world, key), groups_of(accounts, NodeQuery(limit=0)), rerun)

    def remedied(stall: Stall) -> Stall:
        groups = found.get((stall.namespace, stall.blocked_job), {}).values()
        apt = ([remedy for remedy in group.remedies if remedy.spares(stall.draining_node)] for group in groups)
        return replace(stall, remedies=[remedy for some in apt for remedy in some[:_REMEDIES_A_GROUP]])

    return list(map(remedied, stalls))


def _waiting(blocked_id: str, groups: dict[str, GroupExplanation]) -> Waiting | None:
    wait = wait_of(blocked_id) if groups and blocked_id else None
    if wait is None:
        return None
    first = next(iter(groups.values()))
    return Waiting(WAITING_FOR[first.verdict] if first.node_count else "the cluster's first node", *wait)


@reading()
def explain_allocation(allocation: Allocation) -> Choice:
    return choice_of(allocation, read_world().snapshot.fleet)


@reading()
def headroom(key: JobKey) -> dict[str, Headroom]:
    """By group."""
    world = read_world()
    job = stored_job(world, key)
    return {group.name: headroom_of(world.snapshot, job, group) for group in job.task_groups}
