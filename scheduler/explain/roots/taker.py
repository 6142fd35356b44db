"""A large job that came, or grew, just before others began to wait for the room that it holds."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from cluster.spec.base import MINUTE, JobKey
from cluster.spec.change import Change
from cluster.spec.commands import shell_command
from cluster.spec.job import Job
from cluster.spec.sight import A_STRANGER, sees
from scheduler.core.world import World
from scheduler.engine.ask import Ask
from scheduler.engine.fleet import Mask, Row
from scheduler.engine.placer import quota_hits
from scheduler.engine.snapshot import Snapshot
from scheduler.engine.survey import Survey
from scheduler.explain.roots.base import TAKEN, Blocked, Root, Undoing

JUST_BEFORE = 30 * MINUTE
_GROWTH = 1.5  # of what a version asks for, over the one before it. With less, it is only a rollout
_MOST_OF = 0.75
_MOST_SUSPECTS, _MOST_JOBS, _MOST_SURVEYS = 3, 500, 20
_ROWS = [Row.CPU, Row.MEMORY]


def takers(world: World, recent: Collection[JobKey], blocked: Sequence[Blocked]) -> Iterator[Root]:
    """Of the `recent` jobs that hold at least half as much as the largest of them, the latest first."""
    snapshot = world.snapshot
    whole = np.maximum(snapshot.fleet.capacity[_ROWS].sum(axis=1), 1).tolist()

    def share(key: JobKey) -> float:
        held = [holding.footprint for holding in snapshot.usage.of_job[key] if not holding.stopping]
        cpu, memory_mb = sum(each.cpu for each in held), sum(each.memory_mb for each in held)
        return float(max(cpu / whole[0], memory_mb / whole[1]))

    shares = {key: share(key) for key in recent}
    least = max(shares.values(), default=0) / 2
    large = world.jobs([key for key, part in shares.items() if part and part >= least])
    for job in sorted(large, key=lambda job: -job.submit_time)[:_MOST_SUSPECTS]:
        after = [
            other for other in blocked if other.key != job.key and 0 <= other.since - job.submit_time <= JUST_BEFORE
        ]
        if len(after) > 1 and not job.stop and (root := _root(world, job, after)):
            yield root


def _root(world: World, job: Job, after: Sequence[Blocked]) -> Root | None:
    before = next((old for old in world.versions(job.key) if old.version < job.version), None)
    before = None if before is None or before.stop else before
    if before and all(now < _GROWTH * then for now, then in zip(_size(job), _size(before), strict=True)):
        return None
    freed = set(_fitting_without(world, job, after))
    causes = {blocked.cause for blocked in after if blocked.key in freed}
    if len(freed) < _MOST_OF * sum(blocked.cause in causes for blocked in after):
        return None  # the cluster would be too small without it too
    took = f"{'grew and ' if before else ''}took the room"
    if not sees(job.namespace):  # an undoing would show the job, and is not this reader's to make
        return Root(TAKEN, f"{A_STRANGER.capitalize()} {took}", job.submit_time, freed, [], taker=job)
    stop = shell_command("nomad", "job", "stop", f"-namespace={job.namespace}", names=[job.id])
    undoings = [Undoing(f"Stop {job.id}", Change(jobs=[replace(job, stop=True)]), [stop])]
    if before:
        names = [job.id, str(before.version)]
        revert = shell_command("nomad", "job", "revert", f"-namespace={job.namespace}", names=names)
        undoings.insert(0, Undoing(f"Revert {job.id} to version {before.version}", Change(jobs=[before]), [revert]))
    where = "" if {blocked.key[0] for blocked in after} == {job.namespace} else f" in {job.namespace}"
    return Root(TAKEN, f"Job {job.id}{where} {took}", job.submit_time, freed, undoings, taker=job)


def _size(job: Job) -> list[int]:
    asks = [(group.count, Ask.of(job, group)) for group in job.task_groups]
    return [sum(count * ask.cpu(0) for count, ask in asks), sum(count * ask.memory_mb for count, ask in asks)]


def _fitting_without(world: World, taker: Job, blocked: Sequence[Blocked]) -> Iterator[JobKey]:
    """An estimate: each in turn is packed by its cpu and memory, on the nodes that would suit it."""
    without = world.snapshot.with_holdings(removed=list(world.snapshot.usage.of_job[taker.key]))
    free, suited, surveys = (without.fleet.capacity - without.usage.used)[_ROWS], dict[str, Mask](), 0
    jobs = {job.key: job for job in world.jobs([other.key for other in blocked[:_MOST_JOBS]])}
    for key, _, cause in blocked[:_MOST_JOBS]:
        lacking = _lacking(world.snapshot, jobs[key])
        if lacking is None:
            continue
        ask, missing = lacking
        needs = np.maximum([[ask.cpu(0)], [ask.memory_mb]], 1)
        if not (free >= needs).all(axis=0).any():
            continue
        if (surveys := surveys + 1) <= _MOST_SURVEYS:  # after that, another job with its cause stands for it
            survey = Survey.of(without, ask)
            suited[cause] = survey.fits & (not quota_hits(survey))
        room = np.maximum((free // needs).min(axis=0), 0) * suited.get(cause, False)
        if room.sum() >= missing:
            free -= needs * np.clip(missing - (room.cumsum() - room), 0, room)
            yield key


def _lacking(snapshot: Snapshot, job: Job) -> tuple[Ask, int] | None:
    """Its first group that is short, and by how many."""
    running = [holding.group for holding in snapshot.usage.of_job[job.key] if not holding.stopping]
    counts = ((group, group.count - running.count(group.name)) for group in job.task_groups if not job.on_every_node)
    return next(((Ask.of(job, group), count) for group, count in counts if count > 0), None)
