"""Running a job's next evaluation: its plan, its evictions, and what becomes of its other evaluations."""

from dataclasses import dataclass

from msgspec.structs import replace

from cluster.spec.base import MINUTE, JobKey
from cluster.spec.evaluation import Evaluation, PlanAnnotations
from cluster.spec.standing import Outcome
from cluster.spec.times import rfc3339, unix_ns
from cluster.spec.writes.state import Effects, evaluations
from cluster.spec.writes.volumes import released
from scheduler.core.decision import Decision, Run
from scheduler.core.demand import demands_of
from scheduler.core.plans import unmatched
from scheduler.core.world import World
from scheduler.engine.enact import enact, evicted
from scheduler.engine.plan import Plan, plan_job

_FIRST_FOLLOW_UP, _LATER_FOLLOW_UPS = MINUTE, 10 * MINUTE
_UNFINISHED = "did as much as one evaluation may, and left the rest to the next"


@dataclass(frozen=True)
class OpenEvaluations:
    """One job's, less those that wait out a delay."""

    pending: list[Evaluation]  # oldest first
    blocked: Evaluation | None

    @classmethod
    def of(cls, world: World, key: JobKey) -> "OpenEvaluations":
        found = world.queue.of_job(key)
        pending = [
            evaluation
            for evaluation in found
            if evaluation.status == "pending" and unix_ns(evaluation.wait_until) <= world.now
        ]
        # A mirrored job may have several that are blocked.
        return cls(pending, next((evaluation for evaluation in found if evaluation.status == "blocked"), None))

    @property
    def next(self) -> Evaluation:
        return self.pending[0] if self.pending or self.blocked is None else self.blocked


def evaluate(world: World, key: JobKey, *, detailed: bool) -> Decision:
    """`detailed` keeps each placement's scores, which a preview has no use for."""
    waiting, moment = OpenEvaluations.of(world, key), world.moment
    ran, plan = waiting.next, plan_job(world.snapshot, world.state(key), moment, detailed=detailed)
    if plan.error:
        return give_up(world, key, plan.error)
    enactment, outcome = enact(plan, ran, moment), counts_of(plan)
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
        unreplaced=sum(plan.unreplaced().values()),
    )
    rest = [_successor(world, ran, "queued-allocs")] if plan.unfinished else []
    if rest:
        done = replace(done, next_eval=rest[0].id, status_description=_UNFINISHED)
    closed = _after_pending(world, plan, waiting, done) if waiting.pending else _after_retry(plan, ran, done)
    effects = Effects(
        allocations=enactment.allocations,
        deployments=enactment.deployments,
        to_watch=[
            deployment.id
            for deployment in enactment.deployments
            if deployment.active and not (deployment.awaits_health and world.snapshot.wait_for_reports)
        ],
        evaluations=closed + enactment.followups + rest,
        room=_changes_priority(plan),
    )
    if plan.victims:
        effects += _evictions(world, plan, ran)
    effects.evaluations += released(world, effects.allocations)
    if not plan.missing:
        return Decision(effects, Run(ran, outcome, plan))
    return Decision(effects, Run(ran, outcome, plan, closed[-1].id if waiting.pending else ran.id, demands_of(plan)))


def counts_of(plan: Plan) -> Outcome:
    """The outcome, still without its words."""
    job = plan.state.job
    return Outcome(
        queued={group.name: plan.missing_in(group.name) for group in (job.task_groups if job and not job.stop else [])},
        nodes_wanted=plan.nodes_wanted() if job and job.on_every_node else {},
        unmatched=list(unmatched(plan)),
    )


def _changes_priority(plan: Plan) -> bool:
    """That may make room: it decides who may evict whom."""
    job = plan.state.job
    updated = (allocation for changes in plan.changes.values() for allocation in changes.in_place)
    return any(job and allocation.job_priority != job.priority for allocation in updated)


def _evictions(world: World, plan: Plan, cause: Evaluation) -> Effects:
    evictors = {victim.id: new.holding.id for new in plan.placements for victim in new.victims}
    found = world.allocations(evictors)
    victims = [evicted(found[id], evictor) for id, evictor in evictors.items()]
    if not world.snapshot.wait_for_reports:
        victims = [victim.as_if_reported(world.now) for victim in victims]
    made = evaluations(world, world.jobs({victim.job_key for victim in victims}), "preemption")
    return Effects(allocations=victims, evaluations=[replace(new, previous_eval=cause.id) for new in made])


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


def _after_pending(world: World, plan: Plan, waiting: OpenEvaluations, done: Evaluation) -> list[Evaluation]:
    """As in Nomad, of those behind the one that ran, only the newest is kept. A new blocked one comes last."""
    newest, older = waiting.pending[-1], waiting.blocked
    canceled = [
        _canceled(between, "canceled after more recent eval was processed", newest) for between in waiting.pending[1:-1]
    ]
    if not plan.missing:
        return [done, *canceled, *([_canceled(older, f'evaluation "{done.id}" successful', done)] if older else [])]
    blocked = replace(
        _successor(world, done, "queued-allocs"),
        status="blocked",
        status_description="created to place remaining allocations",
        node_id=_first_full_node(plan),
        failed_tg_allocs=done.failed_tg_allocs,
        quota_limit_reached=done.quota_limit_reached,
        waiting_since=(older.waiting_since or older.create_time) if older else done.create_time,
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


def _successor(world: World, cause: Evaluation, trigger: str) -> Evaluation:
    return Evaluation(
        id=world.new_id(),
        namespace=cause.namespace,
        job_id=cause.job_id,
        job_modify_index=cause.job_modify_index,
        type=cause.type,
        priority=cause.priority,
        triggered_by=trigger,
        status="pending",
        previous_eval=cause.id,
    )


def give_up(world: World, key: JobKey, error: str) -> Decision:
    """The job's next evaluation fails alone, visibly, and the job is tried again later."""
    waiting = OpenEvaluations.of(world, key)
    ran = waiting.next
    delay = _LATER_FOLLOW_UPS if ran.triggered_by == "failed-follow-up" else _FIRST_FOLLOW_UP
    follow_up = replace(_successor(world, ran, "failed-follow-up"), wait_until=rfc3339(world.now + delay))
    closed = [replace(ran, status="failed", status_description=error, next_eval=follow_up.id), follow_up]
    if waiting.pending and waiting.blocked:
        closed.append(_canceled(waiting.blocked, f'evaluation "{ran.id}" failed', follow_up))
    return Decision(Effects(evaluations=closed), Run(ran, Outcome(error=error)))
