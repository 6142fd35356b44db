"""Registering volumes, and releasing the claims that a mirrored Nomad has left behind."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from cluster.spec.errors import Invalid, NotFound
from cluster.spec.job import Job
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
    effects.evaluations += evaluations(state, _system_jobs_using(state, stored), "node-update")
    return effects


def _system_jobs_using(state: State, volumes: Sequence[Volume]) -> list[Job]:
    """A node that is filtered leaves such a job no blocked evaluation to retry."""
    names = {(volume.namespace, volume.source) for volume in volumes if volume.type == "csi"}

    def uses_one(job: Job) -> bool:
        requests = (request for group in job.task_groups for request in group.volumes.values())
        return any(request.type == "csi" and (job.namespace, request.source) in names for request in requests)

    return list(filter(uses_one, state.system_jobs())) if names else []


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
    return replace(node, host_volumes={name: one for name, one in node.host_volumes.items() if one.id != volume.id})


def detach(state: State, key: VolumeKey, node_id: str) -> Effects:
    volume = stored_volume(state, key)
    kept = [claim for claim in volume.reported_claims if claim.node_id != node_id]
    return Effects(volumes=[replace(volume, reported_claims=kept)])
