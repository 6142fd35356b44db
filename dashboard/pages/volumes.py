"""Volumes: who holds each, who waits for it, and where it can be attached."""

from collections import Counter
from typing import NamedTuple

from django.db.models import Q
from django.http import HttpRequest

from cluster import models
from cluster.models.stored import to_text
from cluster.operations.volumes import users_of
from cluster.spec.errors import NotFound
from cluster.spec.job import Job
from cluster.spec.node import Node
from cluster.spec.sight import sees
from cluster.spec.standing import counted
from cluster.spec.volume import UNREAD, Volume
from dashboard.pages.allocations import allocation_page
from dashboard.pages.jobs import job_page
from dashboard.pages.listing import asked, filters, menu, paged
from dashboard.pages.live import Context, current_snapshot, live
from scheduler.queries import Snapshot, listed, plugins_in, rival_of

_MOST_NODES, _MOST_USERS, _MOST_OF_A_JOB = 50, 500, 20


class Standing(NamedTuple):
    state: str
    tone: str
    sentence: str


def _reaching(snapshot: Snapshot, volume: Volume) -> list[Node]:
    """The nodes that have its plugin and are in its zone, whatever their state."""
    plugin = plugins_in(snapshot.fleet).get(volume.plugin_id)
    ids = [id for id, report in plugin.nodes.items() if volume.reachable_from(report.zone)] if plugin else []
    return [node for id in (ids if volume.type == "csi" else [volume.node_id]) if (node := snapshot.fleet.node(id))]


def _works_on(node: Node, volume: Volume) -> bool:
    return node.state == "ready" and (volume.type == "host" or node.csi_node_plugins[volume.plugin_id].healthy)


def _standing(snapshot: Snapshot, volume: Volume) -> Standing:
    name, plugin = volume.source, plugins_in(snapshot.fleet).get(volume.plugin_id)
    holders = [rival_of(snapshot, claim) for claim in snapshot.storage.claims_on(volume.key)]
    usable = [node for node in _reaching(snapshot, volume) if _works_on(node, volume)]
    if left := [holder for holder in holders if holder.state in ("ended", "forgotten")]:
        text = f"{name} is still claimed by allocation {left[0].alloc_id[:8]}, which has ended."
        return Standing("claim left behind", "warn", text)
    if volume.type == "host":
        if not usable or volume.state != "ready":
            return Standing("unavailable", "bad", f"{name} is not ready, or its node takes no work.")
        return Standing("ready", "good", f"{name} is ready on {usable[0].name}.")
    users = listed(f"{holder.job_id} on {holder.node_name}" for holder in holders)
    claimed = users and f"{name} is claimed by {users}. "
    if plugin and plugin.lacks_controller:
        return Standing("unavailable", "bad", f"{claimed}Plugin {plugin.id} has no healthy controller to attach it.")
    if not usable:
        where = volume.zones and f" in {volume.zones}"
        text = f"{claimed}No node{where} takes work and has a healthy plugin {volume.plugin_id}."
        return Standing("unavailable", "bad", text)
    if holders:
        return Standing("claimed", "good", claimed.strip())
    return Standing("free", "quiet", f"{name} is free, and {counted(len(usable), 'node')} can attach it.")


def _asks_for(job: Job, volume: Volume) -> bool:
    shared = volume.source.rpartition("[")[0]
    requests = (request for group in job.task_groups for request in group.volumes.values())
    return any(
        request.type == volume.type and request.source == (shared if request.per_alloc else volume.source)
        for request in requests
    )


def volumes_of(job: Job, snapshot: Snapshot) -> list[Volume]:
    """The first few of those that are registered."""
    if not any(group.volumes for group in job.task_groups):
        return []
    own = (volume for volume in snapshot.storage.volumes.values() if volume.namespace == job.namespace)
    return sorted((volume for volume in own if _asks_for(job, volume)), key=lambda volume: volume.source)[
        :_MOST_OF_A_JOB
    ]


@live("volumes")
def volume_list(request: HttpRequest) -> Context:
    snapshot, words = current_snapshot(), asked(request, "q").strip().casefold()
    every = [volume for volume in snapshot.storage.volumes.values() if volume.type != UNREAD and sees(volume.namespace)]
    wanted = filters(request, "namespace", "plugin_id").items()
    found = [
        volume
        for volume in every
        if words in volume.source.casefold() and all(getattr(volume, k) == v for k, v in wanted)
    ]
    page = paged(request, sorted(found, key=lambda volume: (volume.namespace, volume.source, volume.id)))
    counts = Counter(volume.plugin_id for volume in every if volume.type == "csi")
    return {
        "page": page,
        "any": bool(every),
        "rows": [(volume, _standing(snapshot, volume)) for volume in page],
        "plugins": [(plugin, counts[id]) for id, plugin in plugins_in(snapshot.fleet).items()],
        "menus": [
            menu(request, "namespace", "Any namespace", (volume.namespace for volume in every)),
            menu(request, "plugin_id", "Any plugin", counts),
        ],
    }


@live("volume")
def volume(request: HttpRequest, namespace: str, id: str) -> Context:
    row = models.Volume.objects.filter(namespace=namespace, volume_id=id).first()
    if row is None:
        raise NotFound(f'There is no volume "{id}" in namespace "{namespace}".')
    snapshot, found = current_snapshot(), row.spec
    claims, attached = snapshot.storage.claims_on(found.key), snapshot.storage.attached.get(found.plugin_id, Counter())
    users = [*(claim.alloc_id for claim in claims), *(user.id for user in users_of(found))][:_MOST_USERS]
    named = Q(document__contains=to_text(found.source.partition("[")[0])[:-1])
    stuck = models.Job.objects.filter(models.Job.STUCK, named, namespace=namespace)
    waiting = job_page(request, stuck.filter(pk__in=[job.pk for job in stuck if _asks_for(job.spec, found)]))
    vars(waiting)["table"] = None  # a page exports one list
    nodes = sorted(_reaching(snapshot, found), key=lambda node: node.name)
    return {
        "row": row,
        "volume": found,
        "standing": _standing(snapshot, found),
        "mode": claims[0].capability if claims else None,
        "page": allocation_page(request, Q(uuid__in=users)),
        "waiting": waiting,
        "nodes": [
            (node, node.csi_node_plugins.get(found.plugin_id), attached[node.id]) for node in nodes[:_MOST_NODES]
        ],
        "more_nodes": max(len(nodes) - _MOST_NODES, 0),
    }
