"""Allocations that have a node and don't start. In a deployment that is under way, its own stall tells of them."""

from collections.abc import Iterator

from cluster.spec.allocation import Allocation
from cluster.spec.base import MINUTE
from cluster.spec.change import Detachment
from cluster.spec.instructions import detach_command
from cluster.spec.standing import counted
from cluster.spec.volume import Claim
from scheduler.explain.answers import Action, Stall
from scheduler.explain.stalls import actions
from scheduler.explain.stalls.base import Kind, Scene
from scheduler.explain.stalls.failing import failure_of
from scheduler.explain.wording import listed

PATIENCE = 5 * MINUTE  # Nomad's default healthy_deadline: a large image may take minutes
_TIME_TO_RELEASE = MINUTE // 2
# By the type of a task's last event.
_WAITS = {
    "Template": "for a template's data",
    "Driver": "for its driver, as when it pulls an image",
    "Downloading Artifacts": "for an artifact",
}


def _find(scene: Scene) -> Iterator[Stall]:
    deployment = scene.state.deployment
    watched = deployment.id if deployment and deployment.status != "successful" else None
    late = []
    for allocation in scene.state.allocations:
        if allocation.live and allocation.client_status == "pending":
            if (held := _claim_in_the_way(scene, allocation)) and scene.has_come(
                allocation.create_time + _TIME_TO_RELEASE
            ):
                yield _for_a_claim(scene, allocation, *held)
            elif allocation.deployment_id != watched and scene.has_come(allocation.create_time + PATIENCE):
                late.append(allocation)
    if late:
        first = min(late, key=lambda allocation: allocation.create_time)
        some = f"{counted(len(late), 'allocation')} of {scene.job.id} {'has' if len(late) == 1 else 'have'}"
        text = f"{some} not started, on {listed(allocation.node_name for allocation in late)}.{_reason(first)}"
        yield scene.stall("starting", text, since=first.create_time, allocations=late, actions=[actions.inspect(first)])


def _reason(allocation: Allocation) -> str:
    last = ((name, task.events[-1].type) for name, task in (allocation.task_states or {}).items() if task.events)
    waits = (f" Task {name} waits {_WAITS[kind]}." for name, kind in last if kind in _WAITS)
    return failure_of([allocation]) or next(waits, "")


def _claim_in_the_way(scene: Scene, allocation: Allocation) -> tuple[str, Claim] | None:
    """A node that is silent can't release a claim, and the volume then serves no other node."""
    snapshot = scene.world.snapshot
    for mount in (mount for mount in allocation.mounts if mount.type == "csi"):
        scene.rests_on.add("claims")
        for claim in snapshot.storage.claims_on((allocation.namespace, mount.source)):
            mode, node = claim.capability.access_mode, snapshot.fleet.node(claim.node_id)
            alone = mode.startswith("single-node") or (
                mode.endswith("single-writer") and claim.writes and not mount.read_only
            )
            if alone and claim.node_id != allocation.node_id and (node is None or node.silent):
                return mount.source, claim
    return None


def _for_a_claim(scene: Scene, allocation: Allocation, volume: str, claim: Claim) -> Stall:
    node = scene.world.snapshot.fleet.node(claim.node_id)
    holder = f"{node.name}, which is {node.status}" if node else "a node that is gone"
    text = f"{allocation.name} can't start on {allocation.node_name}: CSI volume {volume} is claimed on {holder}."
    command = detach_command(Detachment(volume, claim.node_id, allocation.namespace))
    release = Action("detach", volume, "Release the claim, if nothing there still writes", command)
    return scene.stall("starting", text, since=allocation.create_time, allocations=[allocation], actions=[release])


KIND = Kind("starting", "Not starting", _find, steady=True)
