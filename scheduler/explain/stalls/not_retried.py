"""On a mirror: a job that would fit now, and that Nomad has not tried again."""

from collections.abc import Iterator

from scheduler.explain.answers import Stall
from scheduler.explain.outcome import ROOM_FOUND
from scheduler.explain.stalls import actions
from scheduler.explain.stalls.base import Kind, Scene


def _find(scene: Scene) -> Iterator[Stall]:
    world, job = scene.world, scene.job
    outcome = world.outcome(job.key) if world.source.is_mirror else None
    if outcome is None or outcome.cause != ROOM_FOUND or not any(outcome.queued.values()):
        return
    waiting = world.queue.of_job(job.key)
    if (waiting or outcome.unmatched) and all(evaluation.status == "blocked" for evaluation in waiting):
        text = f"{job.id} would fit now, as far as Placewise can tell, but Nomad has not tried it again."
        since = max((evaluation.modify_time for evaluation in waiting), default=job.submit_time)
        yield scene.stall("not-retried", text, since=since, actions=[actions.evaluate(job)])


KIND = Kind("not-retried", "Not tried again", _find)
