"""A trial, put into words for the person who must decide."""

from collections import Counter
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from cluster.spec.admission import admit
from cluster.spec.errors import Invalid
from cluster.spec.job import Job
from cluster.spec.job_updates import needs_replacing, same_spec
from cluster.spec.sight import job_name, sees, strangers
from cluster.spec.standing import counted
from scheduler.core.plans import as_stored
from scheduler.explain.answers import Audience, JobImpact
from scheduler.explain.previews import interruption_of
from scheduler.explain.remedies.drafts import Draft, Trial
from scheduler.explain.wording import jobs_listed, listed

_HARMS_TOLD = 4


def can_be_submitted(job: Job) -> bool:
    """An edit may break a rule, or touch something that admission would put back."""
    job = replace(job, parent_id="", dispatched=False, dispatch_idempotency_token="", payload=None)
    try:
        return same_spec(admit(msgspec.to_builtins(job)).job, job)
    except Invalid:
        return False


def text_of(draft: Draft, *, name_job: bool = False) -> str:
    *most, last = [*(step.text for step in draft.steps), *_rerun_step(draft)]
    text = f"{'; '.join(most)}; and {last}" if len(most) > 1 else ", and ".join([*most, last])
    return f"For {draft.job.id}: {text}" if name_job and draft.submitted else text[0].upper() + text[1:]


def _rerun_step(draft: Draft) -> list[str]:
    if draft.rerun is None or draft.edits_job:
        return []
    if same_spec(draft.rerun, draft.job):
        return ["run the job again"]
    return ["run the job again with a longer deadline, as only a new version is deployed"]


def audience_of(draft: Draft) -> Audience:
    if draft.submitted:
        return "both" if draft.cluster_change.touches_cluster else "owner"
    return "operator"


def restarts(trial: Trial, impacts: Sequence[JobImpact], asked: Job) -> bool:
    """Whether it stops running work, beyond what the job as it was `asked` for replaces in any case."""
    anyway = _to_replace(trial, asked)
    return _to_replace(trial, trial.draft.job) > anyway or any(
        job.replaced > anyway if job.key == asked.key else bool(job.evicted or job.moved or job.stranded or job.stopped)
        for job in impacts
        if not job.anyway
    )


def _to_replace(trial: Trial, job: Job) -> int:
    """The running allocations that this version can't update in place, whether or not its rollout gets that far."""
    world = trial.simulation.before
    state, job = world.state(job.key), as_stored(world, job)
    versions = {**state.versions, **({state.job.version: state.job} if state.job else {})}
    running = Counter((old.job_version, old.task_group) for old in state.allocations if old.live)
    return sum(
        number
        for (version, group), number in running.items()
        if job.group(group) and (version not in versions or needs_replacing(versions[version], job, group))
    )


def cost_of(trial: Trial, impacts: Sequence[JobImpact]) -> str:
    job = trial.draft.job
    others = [other for other in impacts if other.key != job.key and not other.anyway]
    sentences = [f"This weakens isolation. {' '.join(trial.draft.risks)}"] if trial.draft.risks else []
    sentences += harm_to(others)
    if waiting := [other.key for other in others if other.waiting]:
        sentences.append(f"More of {jobs_listed(waiting)} would then wait for room.")
    if gainers := [
        other for other in others if other.missing_after < other.missing_before and other.key not in trial.others
    ]:
        sentences.append(f"It also makes room for {listed(_gainers_named(gainers))}.")
    own = next(impact for impact in impacts if impact.key == job.key)
    if trial.group in trial.draft.nowhere and (full := trial.plan.missing_in(trial.group)):
        sentences.append(f"It would still wait for room on {counted(full, 'node')}.")
    if own.replaced:
        sentences.append(f"{counted(own.replaced, 'running allocation')} of this job will be replaced, and so restart.")
    if trial.draft.edits_job and (later := _to_replace(trial, job) - own.replaced) > 0:
        sentences.append(f"{counted(later, 'running allocation')} will restart later, once the rollout can go on.")
    stopped = {(name.namespace, name.id) for name in trial.draft.stop_jobs}
    sentences += [f"{id} stays stopped until it is run again." for _, id in sorted(stopped)]
    if dark := [impact.key for impact in (own, *others) if impact.interrupted and impact.key not in stopped]:
        sentences.append(interruption_of(dark))
    if job.key in trial.simulation.promoted:
        sentences.append("Its canaries must then be promoted.")
    if trial.draft.edits_job and job.parent_id:
        sentences.append(f"This job is a launch of {job.parent_id}: make the edit there, for the launches to come.")
    if trial.draft.submitted and trial.simulation.world.config.reject_job_registration:
        sentences.append("Job registration is switched off just now.")
    return " ".join(sentences)


def _gainers_named(jobs: Sequence[JobImpact]) -> list[str]:
    named = (f"part of {job.id}" if job.missing_after else job.id for job in jobs if sees(job.namespace))
    return [*filter(None, [strangers(job.key for job in jobs)]), *named]


def harm_to(others: Sequence[JobImpact]) -> list[str]:
    """In sentences."""
    harmed = [other for other in others if other.evicted or other.moved or other.stranded or other.stopped]
    sentences = [_cost_to(other) for other in harmed[:_HARMS_TOLD]] or ["No other job is disturbed."]
    if rest := harmed[_HARMS_TOLD:]:
        sentences.append(f"It also disturbs {jobs_listed((other.key for other in rest), 10)}.")
    return sentences


def _cost_to(job: JobImpact) -> str:
    if not (job.evicted or job.moved):
        return f"Leaves {job_name(job.key)} with {counted(job.stranded + job.stopped, 'allocation')} fewer."
    verb, number = ("Evicts", job.evicted) if job.evicted else ("Moves", job.moved + job.stranded)
    if job.stranded:
        fate = f", {'which' if job.stranded >= number else f'{job.stranded} of which'} would find no other node"
    else:
        fate = f", to restart on {listed(job.destinations)}" if job.destinations else ""
    return f"{verb} {counted(number, 'allocation')} of {job_name(job.key)}{fate}."
