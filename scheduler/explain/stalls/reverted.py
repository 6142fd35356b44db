"""The version that was last submitted failed, and the job was rolled back."""

import re
from collections.abc import Iterator

from scheduler.explain.answers import Stall
from scheduler.explain.progress import last_changed
from scheduler.explain.stalls import actions
from scheduler.explain.stalls.base import Kind, Scene
from scheduler.explain.stalls.failing import failure_of
from scheduler.explain.wording import listed

ROLLED_BACK = " - rolling back to job version "  # in a deployment's description, which is all that Nomad keeps of it


def _find(scene: Scene) -> Iterator[Stall]:
    job = scene.job
    failed = scene.world.source.deployment_of(job.key, job.version - 1) if job.version else None
    found = failed and re.fullmatch(rf"(.*){ROLLED_BACK}(\d+)", failed.status_description)
    if not (failed and found and failed.status == "failed"):
        return
    members = scene.world.source.members_of(failed)
    unhealthy = [allocation for allocation in members if allocation.healthy is False]
    where = f", on {listed(allocation.node_name for allocation in unhealthy)}" if unhealthy else ""
    text = (
        f'Version {failed.job_version} of {job.id} failed ("{found[1]}"{where}), and was rolled back: '
        f"version {job.version} is a copy of version {found[2]}.{failure_of(unhealthy)}"
    )
    if all(allocation.healthy for allocation in members) and (shortfall := scene.world.source.last_shortfall(failed)):
        text += f" At the time: {shortfall}"
    again = actions.revert(job, failed.job_version, f"Try version {failed.job_version} again")
    offered = [*map(actions.inspect, unhealthy[:1]), again]
    yield scene.stall("reverted", text, since=last_changed(failed, members), allocations=unhealthy, actions=offered)


KIND = Kind("reverted", "Rolled back", _find, steady=True)
