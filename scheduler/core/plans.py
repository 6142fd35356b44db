"""One plan against a world as it stands, which stays as it is."""

from dataclasses import replace
from random import Random

import msgspec

from cluster.spec.job import Job
from cluster.spec.succession import as_registered
from scheduler.core.world import World
from scheduler.engine.ask import Ask
from scheduler.engine.effort import MOST_WORK
from scheduler.engine.moment import Moment
from scheduler.engine.placer import Failure
from scheduler.engine.plan import Plan, plan_job
from scheduler.engine.reconcile.changes import JobState, Slot
from scheduler.engine.survey import Survey


def plan_now(world: World, state: JobState) -> Plan:
    """The same question gets the same answer. It holds no lock, so it may do the work of several evaluations."""
    moment = Moment(world.now, Random(f"{state.key} {len(state.allocations)}"))
    return plan_job(world.snapshot, state, moment, most_work=MOST_WORK)


def proposed(world: World, job: Job) -> JobState:
    """The job's state, were it registered."""
    state = world.state(job.key)
    versions = {**state.versions, state.job.version: state.job} if state.job else {}
    job = as_registered(as_launched(as_stored(world, job)), state.job, world.index, world.now)
    return replace(state, job=job, versions=versions)


def as_stored(world: World, job: Job) -> Job:
    """A mirror keeps less of a job than is submitted, and only like can be compared with like."""
    return world.source.as_stored(job) if world.source.is_mirror and world.job(job.key) else job


def as_launched(job: Job) -> Job:
    """A periodic or parameterized job stands for one of its launches."""
    return msgspec.structs.replace(job, periodic=None, parameterized_job=None) if job.is_template else job


def unmatched(plan: Plan) -> dict[str, Failure]:
    """The groups of a job on every node that would run nowhere. Nomad queues nothing for them, and reports few."""
    job = plan.state.job
    if job is None or not job.on_every_node or job.stop or job.is_template or plan.unfinished:
        return {}
    wanted = plan.nodes_wanted()
    idle = (group for group in job.task_groups if group.count and not wanted[group.name])
    surveys = {group.name: Survey.of(plan.placer.snapshot, Ask.of(job, group)) for group in idle}
    return {name: Failure(survey, 0, [], Slot(0, job)) for name, survey in surveys.items() if not survey.feasible.any()}


def failures_of(plan: Plan) -> dict[str, Failure]:
    """All that is to be explained, by group."""
    return unmatched(plan) | plan.failures
