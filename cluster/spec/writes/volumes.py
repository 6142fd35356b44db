"""Registering volumes, and releasing the claims that a mirrored Nomad has left behind."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.errors import Invalid, NotFound
from cluster.spec.evaluation import Evaluation
from cluster.spec.node import HostVolume, Node
from cluster.spec.plugins import plugins_of
from cluster.spec.volume import Volume, VolumeKey
from cluster.spec.volume_rules import admit_volume
from cluster.spec.writes import nodes
from cluster.spec.writes.state import Effects, State, evaluations


def stored_volume(state: State, key: VolumeKey) -> Volume:
    if volume := state.volume(key):
        return volume
    raise NotFound(f"volume not found: {key[1]}")


def put(state: State, volumes: Sequence[Volume]) -> Effects:
    """Adds or replaces volumes. A host volume also appears among those of its node."""
    admitted = [admit_volume(volume) for volume in volumes]
    if twice := [key for key, count in Counter(volume.key for volume in admitted).items() if count > 1]:
        raise Invalid(f'two of the Volumes have the same ID: "{twice[0][1]}"')
    plugins = plugins_of(state.all_nodes()) if any(volume.type == "csi" for volume in admitted) else {}
    stored = []
    for volume in admitted:
        known = state.volume(volume.key)
        if not state.namespace(volume.namespace):
            raise Invalid(f"volume {volume.source} is in nonexistent namespace {volume.namespace}")
        if known and (known.type, known.source, known.node_id) != (volume.type, volume.source, volume.node_id):
            raise Invalid(
                f"volume {known.source} exists, and can't change its type, its node or the name that jobs use"
            )
        if volume.type == "csi" and volume.plugin_id not in {*plugins, known and known.plugin_id}:
            raise Invalid(f"no CSI plugin named: {volume.plugin_id} could be found")
        old = known or Volume()
        stored.append(replace(volume, create_index=old.create_index, reported_claims=old.reported_claims))
    effects = _on_their_nodes(state, [volume for volume in stored if volume.type == "host"])
    effects.volumes = stored
    if any(volume.type == "csi" for volume in stored):
        effects.evaluations += _retries(state, {evaluation.job_key for evaluation in effects.evaluations})
    return effects


def released(state: State, allocations: Iterable[Allocation]) -> list[Evaluation]:
    """For those of the allocations that have ended, and so give up their CSI volumes."""
    gone = [
        alloc
        for alloc in allocations
        if alloc.mounts and alloc.ended and any(mount.type == "csi" for mount in alloc.mounts)
    ]
    return _retries(state, {allocation.job_key for allocation in gone}) if gone else []


def _retries(state: State, spared: Collection[JobKey] = ()) -> list[Evaluation]:
    """A system job queues nothing for the nodes that a volume filters, so it has no blocked evaluation to retry."""
    jobs = [job for job in state.system_jobs() if job.uses_csi and job.key not in spared]
    return evaluations(state, jobs, "node-update")


def _on_their_nodes(state: State, volumes: Sequence[Volume]) -> Effects:
    before = {volume.node_id: nodes.stored_node(state, volume.node_id) for volume in volumes}
    after = dict(before)
    for volume in volumes:
        node = after[volume.node_id]
        if volume.name in node.host_volumes and node.host_volumes[volume.name].id != volume.id:
            raise Invalid(f"node {node.name} has another host volume named {volume.name}")
        entry = HostVolume(volume.name, volume.host_path, id=volume.id)
        after[node.id] = replace(node, host_volumes={**node.host_volumes, volume.name: entry})
    return nodes.changed(state, [(before[id], after[id]) for id in before]) if volumes else Effects()


def without(node: Node, volume: Volume) -> Node:
    return replace(
        node, host_volumes={name: other for name, other in node.host_volumes.items() if other.id != volume.id}
    )


def detach(state: State, key: VolumeKey, node_id: str) -> Effects:
    volume = stored_volume(state, key)
    kept = [claim for claim in volume.reported_claims if claim.node_id != node_id]
    return Effects(volumes=[replace(volume, reported_claims=kept)], evaluations=_retries(state))
