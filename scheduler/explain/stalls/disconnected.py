"""Allocations that are unknown. `engine/reconcile/disconnects.py` says what becomes of each."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cluster.spec.allocation import Allocation
from cluster.spec.node import Node
from cluster.spec.standing import counted
from scheduler.engine.ask import Ask
from scheduler.engine.reconcile.disconnects import (
    Unreplaced,
    block_of,
    lost_at,
    replacement_due,
    replacements_among,
    stopped_on_node_at,
)
from scheduler.engine.survey import Survey
from scheduler.explain.answers import Stall
from scheduler.explain.stalls import actions
from scheduler.explain.stalls.base import Kind, Scene
from scheduler.explain.wording import listed

_KEPT = {
    "keep_original": "the original",
    "keep_replacement": "the replacement",
    "longest_running": "the one that has run longer",
}


class _Fate(NamedTuple):
    text: str
    replaced: bool = False
    lacks_room: bool = False


def _find(scene: Scene) -> Iterator[Stall]:
    state = scene.state
    yield from _held_back(scene)
    unknown = [allocation for allocation in state.allocations if allocation.unknown and allocation.live]
    if not unknown:
        return
    nodes = scene.world.nodes({allocation.node_id for allocation in unknown})
    replacements = replacements_among(state.allocations)
    alike: dict[tuple[str, _Fate], list[Allocation]] = {}
    for allocation in unknown:
        if node := nodes.get(allocation.node_id):
            alike.setdefault((node.id, _fate(scene, allocation, node, replacements)), []).append(allocation)
    for (node_id, fate), some in alike.items():
        yield _stall(scene, nodes[node_id], fate, some)


def _held_back(scene: Scene) -> Iterator[Stall]:
    state = scene.state
    lost = (
        allocation
        for allocation in state.allocations
        if allocation.client_status == "lost" and not allocation.next_allocation
    )
    due = {
        allocation.id: (allocation, stopped_on_node_at(state, allocation, 0))
        for allocation in lost
        if block_of(state, allocation).stop_on_client_after
    }
    if waiting := [(allocation, time) for allocation, time in due.values() if not scene.has_come(time)]:
        some = [allocation for allocation, _ in waiting]
        nodes = listed(allocation.node_name for allocation in some)
        yield scene.stall(
            "disconnected",
            f"{scene.job.id} has lost {counted(len(some), 'allocation')} on {nodes}. "
            "No replacement is placed before stop_on_client_after has passed, as the node may still run the work.",
            since=min(allocation.finish_time or allocation.modify_time for allocation in some),
            until=max(time for _, time in waiting),
            then="a replacement is sought",
            allocations=some,
        )


def _suits_no_other(scene: Scene, allocation: Allocation) -> bool:
    group = scene.job.group(allocation.task_group)
    if group is None or scene.job.on_every_node:
        return False
    scene.rests_on.add("nodes")
    return not Survey.of(scene.world.snapshot, Ask.of(scene.job, group)).feasible.any()


def _fate(scene: Scene, allocation: Allocation, node: Node, replacements: Mapping[str, list[Allocation]]) -> _Fate:
    if not node.silent:
        return _Fate("")
    if allocation.id in replacements:
        kept = _KEPT.get(block_of(scene.state, allocation).reconcile, "the one with the better score")
        return _Fate(f"A replacement has been placed, and if {node.name} returns, {kept} is kept.", replaced=True)
    due = replacement_due(scene.state, allocation, scene.world.now)
    if isinstance(due, Unreplaced):
        return _Fate(f"No replacement is placed meanwhile: {due.value}.")
    if not scene.has_come(due):
        return _Fate("A replacement is placed once the reschedule delay has passed.")
    if scene.blocked:
        return _Fate(f"A replacement finds no node. {scene.why_blocked}".strip(), lacks_room=True)
    return _Fate("No replacement has been placed.")


def _stall(scene: Scene, node: Node, fate: _Fate, some: list[Allocation]) -> Stall:
    subject = f"{counted(len(some), 'allocation')} of {scene.job.id} {'is' if len(some) == 1 else 'are'} unknown"
    cause = f"{node.name} is {node.status}" if node.silent else f"{node.name} is back, but has not reported yet"
    blocks = [block_of(scene.state, allocation) for allocation in some]
    # Nomad sets no timer for a job on every node, which is lost only when its node goes down.
    timed = all(block.lost_after for block in blocks) and not (scene.job.on_every_node and scene.world.source.is_mirror)
    tied = not fate.replaced and _suits_no_other(scene, some[0])
    replaced_then = not (fate.replaced or scene.job.on_every_node or tied)
    only_way = f" No other node suits it, so bring {node.name} back." if tied and node.silent else ""
    return scene.stall(
        "disconnected",
        f"{subject}: {cause}. {fate.text}".strip() + only_way,
        since=min(allocation.unknown_since for allocation in some),
        until=max(map(lost_at, some, blocks)) if timed else 0,
        then="lost_after passes, and what is unknown is lost" + "; a replacement is then sought" * replaced_then,
        allocations=some,
        actions=[actions.purge(node)] if node.silent and not (fate.replaced or tied) else [],
        node_id=node.id,
        blocked_job=scene.job.id if fate.lacks_room else "",
    )


KIND = Kind("disconnected", "On a disconnected node", _find, steady=True)
