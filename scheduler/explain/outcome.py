"""What a plan means for its job, in the few words that lists and the placement status keep."""

import hashlib
from dataclasses import replace

import msgspec

from cluster.spec.sight import worded_twice
from cluster.spec.standing import Outcome
from cluster.spec.volume import UNREAD
from scheduler.core.evaluating import counts_of
from scheduler.core.plans import failures_of, unmatched
from scheduler.engine.checks.properties import matching, right_side
from scheduler.engine.findings import Finding
from scheduler.engine.plan import Plan
from scheduler.engine.preempt import would_evict
from scheduler.explain.account import Account, account_of
from scheduler.explain.diagnosis import diagnose, summary_of
from scheduler.explain.wording import ORDERINGS, pitfall, quoted

ROOM_FOUND = "Blocked in Nomad, though Placewise finds room"


def accounts_of(plan: Plan, *, unsubmitted: bool = False) -> list[Account]:
    """Of every failed group, those with something missing first."""
    job = plan.state.job
    failures = sorted(failures_of(plan).items(), key=lambda named: not named[1].missing)
    return [
        replace(
            account_of(failure, job, plan.live_in(name), plan.placer.released),
            would_evict=[victim.job_key for victim in would_evict(failure.survey)],
            unsubmitted=unsubmitted,
        )
        for name, failure in failures
        if job
    ]


def outcome_of(plan: Plan, accounts: list[Account]) -> Outcome:
    if not accounts:
        return counts_of(plan)
    diagnoses, confined = worded_twice(plan.state.key[0], lambda: [diagnose(account) for account in accounts])
    return counts_of(plan).saying(diagnoses[0].cause, summary_of(diagnoses), summary_of(confined))


def signature_of(plan: Plan) -> str:
    """Equal for two plans that fail for the same reasons, with as many missing."""
    reasons = [
        (name, failure.missing, [hit.dimension for hit in failure.quota], _failed(failure.survey.findings))
        for name, failure in plan.failures.items()
    ]
    return hashlib.sha256(msgspec.json.encode(reasons)).hexdigest()[:16]


def _failed(findings: list[Finding]) -> list[tuple[str, bool]]:
    return [(finding.need.reason, bool(finding.passed.any())) for finding in findings if not finding.passed.all()]


def plan_warnings(plan: Plan) -> list[str]:
    """What is placed, or not, otherwise than the job's author likely thinks."""
    job, fleet = plan.state.job, plan.placer.fleet
    if job is None or plan.error:
        return [f"It is not planned: {plan.error}."] if plan.error else []
    constraints = [*job.constraints]
    for group in job.task_groups:
        constraints += [*group.constraints, *(constraint for task in group.tasks for constraint in task.constraints)]
    warnings = []
    for constraint in dict.fromkeys(constraint for constraint in constraints if constraint.operand in ORDERINGS):
        found = matching(fleet, constraint)
        if textual := next((seen for seen in found.seen or () if pitfall(found.need, seen)), None):
            example = f"{quoted(textual.value)} and {quoted(right_side(found.need, textual))}"
            warnings.append(
                f"Constraint {constraint} compared {example} as text, not as numbers: the comparison is textual."
            )
    return warnings


def unmatched_warnings(plan: Plan) -> list[str]:
    """For an answer in Nomad's shape, which has no other place to say it."""
    return [f'Group "{name}" matches no node, so it runs nowhere.' for name in unmatched(plan)]


def _replacement_given_up(plan: Plan) -> bool:
    return any(alloc.unknown and alloc.live and alloc.found_no_replacement for alloc in plan.state.allocations)


def cause_on_mirror(plan: Plan) -> str:
    """To go with `room_on_mirror`."""
    return "No node for the replacement of an unknown allocation" if _replacement_given_up(plan) else ROOM_FOUND


def room_on_mirror(plan: Plan) -> str:
    """For a job that Nomad holds blocked, and whose plan here has nothing missing."""
    job = plan.state.key[1]
    if _replacement_given_up(plan):
        return (
            f"Nomad found no node to replace an unknown allocation of {job}. Room no longer helps: it tries again only "
            "once that allocation is lost."
        )
    if not plan.placements:
        return f"Nomad still has a blocked evaluation for {job}, but Placewise finds nothing left to place."
    if (
        plan.state.job
        and plan.state.job.uses_csi
        and not plan.placer.snapshot.storage.find(UNREAD, (plan.state.key[0], ""))
    ):
        return (
            f"{job} still waits in Nomad, but Placewise finds room for it. Nomad does not try a job again when its "
            "volume is registered or a claim is released: have it evaluated."
        )
    return (
        f"Nomad reports {job} as blocked, but Placewise finds room for it. Either Nomad has not tried it again, or "
        "the cause is one that Placewise does not model: NUMA or other regions."
    )
