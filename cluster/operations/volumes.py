"""Registering and deregistering volumes."""

from collections.abc import Sequence

from cluster import models
from cluster.models.stored import to_text
from cluster.operations.write import writing
from cluster.spec.allocation import Allocation
from cluster.spec.errors import Invalid
from cluster.spec.volume import Volume, VolumeKey
from cluster.spec.writes import nodes
from cluster.spec.writes import volumes as rules


def register_volumes(volumes: Sequence[Volume], *, field_by_field: bool = False) -> int:
    """As in Nomad, a volume keeps its plugin and its topologies, unless someone has edited it `field_by_field`."""
    with writing() as write:
        effects = rules.put(write, volumes)
        for volume in [] if field_by_field else effects.volumes:
            known = write.volume(volume.key) or volume
            if known.plugin_id != volume.plugin_id:
                raise Invalid(f"unable to update volume {volume.source}: volume plugin ID cannot be updated")
            if known.topologies != volume.topologies:
                raise Invalid(f"unable to update volume {volume.source}: its topologies can't change")
        write.store(effects)
        return write.index


def users_of(volume: Volume) -> list[Allocation]:
    """The allocations that mount it and have not ended, whether or not they have started."""
    rows = models.Allocation.where(namespace=volume.namespace, holding__contains=to_text(volume.source))
    return [
        allocation
        for allocation in rows
        if volume.node_id in ("", allocation.node_id)
        and any((mount.type, mount.source) == (volume.type, volume.source) for mount in allocation.mounts)
    ]


def deregister_volume(key: VolumeKey) -> int:
    with writing() as write:
        volume = rules.stored_volume(write, key)
        if user := next((allocation for allocation in users_of(volume) if allocation.client_status != "pending"), None):
            raise Invalid(f"volume in use: {volume.id} is claimed by {user.name} on {user.node_name}")
        if node := write.nodes([volume.node_id]).get(volume.node_id):
            write.store(nodes.changed(write, [(node, rules.without(node, volume))]))
        write.delete(models.Volume.objects.filter(namespace=key[0], volume_id=key[1]))
        return write.index
