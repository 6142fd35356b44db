"""What running one evaluation yields. Nothing here reads or writes the database."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from cluster.models.stored import to_text
from cluster.spec.allocation import Allocation
from cluster.spec.base import MINUTE, JobKey
from cluster.spec.deployment import Deployment
from cluster.spec.evaluation import Evaluation, PlanAnnotations
from cluster.spec.standing import Outcome
from cluster.spec.times import rfc3339
from scheduler.engine.demand import demands_of
from scheduler.engine.enact import enact
from scheduler.engine.moment import Moment
from scheduler.engine.plan import Plan
from scheduler.explain.account import Account
from scheduler.explain.outcome import accounts_of, outcome_of, signature_of
from scheduler.store.queue import Turn

_FIRST_FOLLOW_UP, _LATER_FOLLOW_UPS = MINUTE, 10 * MINUTE


@dataclass
class Result:
    key: JobKey
    ran: Evaluation  # as it was before
    outcome: Outcome
    evaluations: list[Evaluation]  # new or changed
    allocations: list[Allocation] = field(default_factory=list)
    deployments: list[Deployment] = field(default_factory=list)
    evictions: dict[str, str] = field(default_factory=dict)  # each victim's ID, and that of its successor
    accounts: list[Account] = field(default_factory=list)
    signature: str = ""
    blocked_id: str = ""  # the evaluation that waits from now on, if any
    demand: str = ""
    retries: int = 0


def result_of(plan: Plan, turn: Turn, moment: Moment) -> Result:
    ran = turn.runs.evaluation
    enactment, accounts = enact(plan, ran, moment), accounts_of(plan)
    outcome = outcome_of(plan, accounts)
    done = replace(
        ran,
        status="complete",
        status_description="",
        deployment_id=enactment.deployment_id or ran.deployment_id,
        failed_tg_allocs={name: failure.metrics for name, failure in plan.failures.items()},
        queued_allocations=outcome.queued,
        quota_limit_reached=next((hit.quota for failure in plan.failures.values() for hit in failure.quota), ""),
        plan_annotations=PlanAnnotations(plan.updates()),
        snapshot_index=plan.index,
    )
    evaluations = _after_pending(plan, turn, done, moment) if turn.pending else _after_retry(plan, ran, done)
    result = Result(turn.key, ran, outcome, evaluations + enactment.followups)
    result.allocations, result.deployments = enactment.allocations, enactment.deployments
    result.evictions = {victim.id: one.holding.id for one in plan.placements for victim in one.victims}
    if accounts:
        result.accounts, result.signature = accounts, signature_of(plan)
    if plan.missing:
        result.blocked_id = evaluations[-1].id if turn.pending else ran.id
        result.demand = to_text(demands_of(plan))
        result.retries = 0 if turn.pending else turn.runs.retries + 1
    return result


def _after_retry(plan: Plan, blocked: Evaluation, done: Evaluation) -> list[Evaluation]:
    """A blocked evaluation keeps its ID, and shows its current reason."""
    if not plan.missing:
        return [done]
    again = replace(
        blocked,
        failed_tg_allocs=done.failed_tg_allocs,
        quota_limit_reached=done.quota_limit_reached,
        node_id=_first_full_node(plan),
    )
    return [] if again == blocked else [again]


def _after_pending(plan: Plan, turn: Turn, done: Evaluation, moment: Moment) -> list[Evaluation]:
    """A new blocked evaluation comes last."""
    newest, older = turn.pending[-1].evaluation, turn.blocked and turn.blocked.evaluation
    canceled = [
        _canceled(one.evaluation, "canceled after more recent eval was processed", newest) for one in turn.duplicates
    ]
    if not plan.missing:
        return [done, *canceled, *([_canceled(older, f'evaluation "{done.id}" successful', done)] if older else [])]
    blocked = replace(
        _successor(done, "queued-allocs", moment),
        status="blocked",
        status_description="created to place remaining allocations",
        node_id=_first_full_node(plan),
        failed_tg_allocs=done.failed_tg_allocs,
        quota_limit_reached=done.quota_limit_reached,
        waiting_since=older.waiting_since if older else done.create_time,
    )
    if plan.state.job:
        blocked = replace(blocked, priority=plan.state.job.priority)
    if older:
        canceled.append(_canceled(older, f'existing blocked evaluation exists for job "{done.job_id}"', blocked))
    # Nomad leaves this link out for a job on every node.
    return [done if blocked.node_id else replace(done, blocked_eval=blocked.id), *canceled, blocked]


def _first_full_node(plan: Plan) -> str:
    survey = next(failure.survey for failure in plan.failures.values() if failure.missing)
    if not survey.ask.on_every_node:
        return ""
    fleet = survey.snapshot.fleet
    return fleet.nodes[int(fleet.by_id[survey.feasible[fleet.by_id].argmax()])].id


def _canceled(evaluation: Evaluation, description: str, successor: Evaluation) -> Evaluation:
    return replace(evaluation, status="canceled", status_description=description, canceled_for=successor.id)


def _successor(cause: Evaluation, trigger: str, moment: Moment) -> Evaluation:
    return Evaluation(
        id=moment.new_id(),
        namespace=cause.namespace,
        job_id=cause.job_id,
        job_modify_index=cause.job_modify_index,
        type=cause.type,
        priority=cause.priority,
        triggered_by=trigger,
        status="pending",
        previous_eval=cause.id,
    )


def failure_of(turn: Turn, error: str, moment: Moment) -> Result:
    """The evaluation fails alone, visibly, and the job is tried again later."""
    ran = turn.runs.evaluation
    delay = _LATER_FOLLOW_UPS if ran.triggered_by == "failed-follow-up" else _FIRST_FOLLOW_UP
    follow_up = replace(_successor(ran, "failed-follow-up", moment), wait_until=rfc3339(moment.now + delay))
    evaluations = [replace(ran, status="failed", status_description=error, next_eval=follow_up.id), follow_up]
    if turn.pending and turn.blocked:
        evaluations.append(_canceled(turn.blocked.evaluation, f'evaluation "{ran.id}" failed', follow_up))
    return Result(turn.key, ran, Outcome(error=error), evaluations)
