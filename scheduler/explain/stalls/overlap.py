"""A periodic job that skips its launches, for a child that has not ended."""

from collections.abc import Iterator

from cluster.spec.cron import next_launch
from scheduler.core.status import is_blocked
from scheduler.explain.answers import Stall
from scheduler.explain.stalls import actions
from scheduler.explain.stalls.base import Kind, Scene


def _find(scene: Scene) -> Iterator[Stall]:
    world, job = scene.world, scene.job
    if not (job.periodic and job.periodic.prohibit_overlap):
        return
    child = max(world.source.unfinished_children(job.key), key=lambda child: child.submit_time, default=None)
    skipped = next_launch(job.periodic, max(child.submit_time, job.submit_time)) if child else 0
    if child is None or not 0 < skipped <= world.now:
        return
    live = [allocation for allocation in world.state(child.key).allocations if allocation.live]
    blocked = is_blocked(world, child.key)
    why = f"is blocked. {world.outcome(child.key).summary}".strip() if blocked else "has not ended."
    yield scene.stall(
        "overlap",
        f"{job.id} skips its launches, since it prohibits overlap and {child.id} {why}",
        since=skipped,
        allocations=live,
        actions=[actions.stop(child)],
        blocked_job=child.id if blocked else "",
    )


KIND = Kind("overlap", "Skips launches", _find)
