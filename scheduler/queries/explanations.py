"""The answers to "why not?" and "what if?". Each reads one consistent state, and writes nothing."""

from collections.abc import Sequence

from msgspec.structs import replace

from cluster import models
from cluster.models import of_job
from cluster.operations.allocations import stored_allocations
from cluster.operations.jobs import stored_job
from cluster.operations.nodes import stored_node
from cluster.spec.admission import not_modelled
from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.change import Change
from cluster.spec.evaluation import Evaluation
from cluster.spec.job import Job
from cluster.spec.node import DrainStrategy
from cluster.spec.standing import counted
from cluster.transactions import reading
from scheduler.explain import what_if as simulated
from scheduler.explain.account import Account
from scheduler.explain.answers import (
    Attempt,
    Choice,
    Explanation,
    GroupExplanation,
    Headroom,
    Waiting,
    WhatIf,
)
from scheduler.explain.choice import choice_of
from scheduler.explain.diagnosis import WAITING_FOR, diagnose, summary_of
from scheduler.explain.funnel import NodeQuery, explain_group
from scheduler.explain.headroom import headroom_of
from scheduler.explain.outcome import accounts_of, plan_warnings, room_on_mirror
from scheduler.explain.remedies import advise
from scheduler.explain.world import World
from scheduler.store.records import accounts_in, record_for
from scheduler.store.worlds import draft_state, read_world

FIRST_PAGE = NodeQuery()
_ATTEMPTS_SHOWN = 21


@reading()
def explain_job(key: JobKey, query: NodeQuery = FIRST_PAGE, *, remedies: bool = True) -> Explanation:
    """Against the cluster now."""
    job, world = stored_job(key), read_world()
    placement = models.Job.objects.get(of_job(key)).placement
    plan = world.plan(world.state(key))
    accounts = accounts_of(plan)
    groups = _groups(accounts, query)
    summary = _summary(accounts) or placement.summary
    if placement.blocked_eval and not groups:
        mirror = models.Ledger.read().mirror_of
        summary = room_on_mirror(plan) if mirror else f"{job.id} fits now, and the scheduler's next pass will place it."
    return Explanation(
        summary,
        _with_remedies(world, job, groups) if remedies else groups,
        job.id,
        job.namespace,
        placement.state,
        current_evaluation(key),
        time=world.now,
        waiting=_waiting(placement.blocked_eval, groups),
        attempts=_attempts(key),
        warnings=not_modelled(job) + plan_warnings(plan),
    )


@reading()
def explain_draft(job: Job, query: NodeQuery = FIRST_PAGE, *, remedies: bool = True) -> Explanation:
    """For a job from `admit`, as if it were registered now."""
    world = read_world()
    state, warnings = draft_state(world, job)
    plan = world.plan(state)
    accounts = accounts_of(plan, unsubmitted=True)
    groups = _groups(accounts, query)
    return Explanation(
        _summary(accounts) or f"{job.id} fits: {counted(len(plan.placements), 'allocation')} would be placed.",
        _with_remedies(world, job, groups) if remedies else groups,
        job.id,
        job.namespace,
        "blocked" if groups else "placed",
        current_evaluation(job.key),
        time=world.now,
        warnings=warnings + not_modelled(job) + plan_warnings(plan),
    )


@reading()
def explain_evaluation(evaluation: Evaluation, query: NodeQuery = FIRST_PAGE) -> Explanation:
    """As recorded when it ran."""
    record, row = record_for(evaluation), models.Job.objects.filter(of_job(evaluation.job_key)).first()
    return Explanation(
        record.summary if record else _without_record(evaluation),
        _groups(accounts_in(record, read_world().snapshot.fleet), query) if record else {},
        evaluation.job_id,
        evaluation.namespace,
        row.state if row else "stopped",
        current_evaluation(evaluation.job_key),
        recorded_by=record.evaluation_id if record else "",
        time=record.time if record else evaluation.modify_time,
        attempts=_attempts(evaluation.job_key),
    )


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
    return accounts_of(world.plan(world.state(key)))


@reading()
def accounts_of_draft(job: Job) -> list[Account]:
    """The masks behind `explain_draft`."""
    world = read_world()
    return accounts_of(world.plan(world.proposed(job)), unsubmitted=True)


@reading()
def accounts_recorded(evaluation: Evaluation) -> list[Account]:
    """The masks behind `explain_evaluation`."""
    record = record_for(evaluation)
    return accounts_in(record, read_world().snapshot.fleet) if record else []


def current_evaluation(key: JobKey) -> str:
    """The one that speaks for the job: the blocked one, else the latest that was not canceled."""
    ids = models.Evaluation.objects.filter(of_job(key)).order_by("-create_index", "-pk").values_list("uuid", flat=True)
    return ids.filter(status="blocked").first() or ids.exclude(status="canceled").first() or ""


def _groups(accounts: Sequence[Account], query: NodeQuery) -> dict[str, GroupExplanation]:
    return {account.group: explain_group(account, query) for account in accounts if account.missing}


def _summary(accounts: Sequence[Account]) -> str:
    return summary_of([diagnose(account) for account in accounts])


def _with_remedies(world: World, job: Job, groups: dict[str, GroupExplanation]) -> dict[str, GroupExplanation]:
    advice = advise(world, job, list(groups)) if groups else {}
    return {name: replace(groups[name], remedies=one.remedies, notes=one.notes) for name, one in advice.items()}


def _waiting(blocked_eval: str, groups: dict[str, GroupExplanation]) -> Waiting | None:
    row = models.Evaluation.objects.filter(uuid=blocked_eval).first() if groups and blocked_eval else None
    if row is None:
        return None
    first = next(iter(groups.values()))
    return Waiting(
        WAITING_FOR[first.verdict] if first.node_count else "the cluster's first node",
        row.waiting_since,
        row.retries,
        row.tried_at or row.modify_time,
    )


def _attempts(key: JobKey) -> list[Attempt]:
    """Oldest first."""
    records = models.Record.objects.filter(evaluation__namespace=key[0], evaluation__job_id=key[1]).order_by("-pk")
    newest = records.defer("data")[:_ATTEMPTS_SHOWN]
    latest = [Attempt(one.time, str(one.evaluation_id), one.summary, one.cause) for one in newest][::-1]
    return [one for number, one in enumerate(latest) if not number or one.summary != latest[number - 1].summary]


@reading()
def explain_allocation(allocation: Allocation) -> Choice:
    return choice_of(allocation, read_world().snapshot.fleet)


@reading()
def headroom(key: JobKey) -> dict[str, Headroom]:
    """By group."""
    job, snapshot = stored_job(key), read_world().snapshot
    return {group.name: headroom_of(snapshot, job, group) for group in job.task_groups}


@reading()
def what_if(change: Change) -> WhatIf:
    """For a change from `admit_change`."""
    world = read_world()
    for id in change.remove_nodes:
        if not world.snapshot.fleet.node(id):
            stored_node(id)  # refuses by name
    stored_allocations(change.stop_allocs)
    if change.job:
        draft_state(world, change.job)
    return simulated.what_if(world, change)


@reading()
def preview_drain(node_id: str) -> WhatIf:
    return what_if(Change(nodes=[replace(stored_node(node_id), drain=True, drain_strategy=DrainStrategy())]))
