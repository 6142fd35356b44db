"""A trial, put into words for the person who must decide."""

import msgspec
from msgspec.structs import replace

from cluster.spec.admission import admit
from cluster.spec.errors import Invalid
from cluster.spec.job import Job
from cluster.spec.job_updates import same_spec
from cluster.spec.standing import counted
from scheduler.explain.answers import Audience, JobImpact
from scheduler.explain.remedies.drafts import Draft, Trial
from scheduler.explain.what_if import impacts
from scheduler.explain.wording import listed


def can_be_submitted(job: Job) -> bool:
    """An edit may break a rule, or touch something that admission would put back."""
    job = replace(job, parent_id="", dispatched=False, dispatch_idempotency_token="", payload=None)
    try:
        return same_spec(admit(msgspec.to_builtins(job)).job, job)
    except Invalid:
        return False


def text_of(draft: Draft, *, name_job: bool = False) -> str:
    *most, last = (step.text for step in draft.steps)
    text = f"{'; '.join(most)}; and {last}" if len(most) > 1 else ", and ".join([*most, last])
    return f"For {draft.job.id}: {text}" if name_job and draft.edits_job else text[0].upper() + text[1:]


def audience_of(draft: Draft) -> Audience:
    if draft.edits_job:
        return "both" if draft.cluster_change.touches_cluster else "owner"
    return "operator"


def cost_of(trial: Trial) -> str:
    own = trial.draft.job.key
    others = [one for one in impacts(trial.simulation) if (one.namespace, one.id) != own]
    sentences = [_cost_to(one) for one in others if one.evicted or one.moved or one.missing_after > one.missing_before]
    if len(sentences) > 4:
        sentences[3:] = [f"{len(sentences) - 3} more jobs are evicted or moved."]
    sentences = sentences or ["No other job is disturbed."]
    bystanders = (one for one in others if (one.namespace, one.id) not in trial.company)
    if gainers := [one for one in bystanders if one.missing_after < one.missing_before]:
        names = (f"part of {one.id}" if one.missing_after else one.id for one in gainers)
        sentences.append(f"It also makes room for {listed(names)}.")
    if replaced := _replaced(trial):
        sentences.append(f"{counted(replaced, 'running allocation')} of this job will be replaced.")
    if trial.draft.edits_job and (parent := trial.draft.job.parent_id):
        sentences.append(f"This job is a launch of {parent}: make the edit there, for the launches to come.")
    return " ".join(sentences)


def _cost_to(job: JobImpact) -> str:
    stranded = job.missing_after - job.missing_before
    verb, number = ("Evicts", job.evicted) if job.evicted else ("Moves", job.moved + max(stranded, 0))
    if stranded > 0:
        fate = f", {'which' if stranded >= number else f'{stranded} of which'} would find no other node"
    else:
        fate = f", to restart on {listed(job.destinations)}" if job.destinations else ""
    return f"{verb} {counted(number, 'allocation')} of {job.id}{fate}."


def _replaced(trial: Trial) -> int:
    plan = trial.simulation.plans[trial.draft.job.key][0]
    if not trial.draft.edits_job or plan.state.job is None:
        return 0
    outdated = sum(one.live and one.job_version != plan.state.job.version for one in plan.state.allocations)
    return outdated - sum(len(changes.in_place) for changes in plan.changes.values())
