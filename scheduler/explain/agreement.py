"""Holds Placewise's account of a failure against Nomad's own metrics, where the two must be the same.

Before Nomad gives up on a group it has looked at every node, so its sampling plays no part. What does is the state:
only what has not changed since Nomad's snapshot is compared.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import Literal, NamedTuple

from cluster.spec.allocation import Allocation
from cluster.spec.evaluation import Evaluation
from cluster.spec.job import Job, TaskGroup
from cluster.spec.metrics import Metrics
from cluster.spec.standing import counted
from cluster.spec.volume import UNREAD
from scheduler.core.world import World
from scheduler.engine.ask import Ask
from scheduler.engine.checks import distinct
from scheduler.engine.moment import Moment
from scheduler.engine.plan import Plan, plan_job
from scheduler.engine.runs import runs_of
from scheduler.engine.snapshot import Snapshot
from scheduler.engine.survey import Survey

# `partly`: which nodes are of the right kind agrees, and their room has changed since.
Result = Literal["agrees", "partly", "differs", "skipped"]
RESULTS: tuple[Result, ...] = ("agrees", "partly", "differs", "skipped")
CACHED = "computed class ineligible"  # Nomad's stand-in for a reason that it already gave for a like node


class Comparison(NamedTuple):
    result: Result
    differences: Sequence[str] = ()  # sentences


SKIPPED = Comparison("skipped")


def is_comparable(world: World, failed: Evaluation) -> bool:
    """Whether the job, the nodes and the settings are as Nomad saw them."""
    snapshot, job = world.snapshot, world.job(failed.job_key)
    if job is None or any(metrics.quota_exhausted for metrics in failed.failed_tg_allocs.values()):
        return False
    fleet = snapshot.fleet
    of_nodes = fleet.once("last change", lambda: max((node.modify_index for node in fleet.nodes), default=0))
    settings = (snapshot.config, snapshot.pools.get(job.node_pool), snapshot.quota_of(job.namespace))
    changed = max(job.job_modify_index, of_nodes, *(setting.modify_index for setting in settings if setting))
    if sources := {request.source for group in job.task_groups for request in group.volumes.values()}:
        volumes = [volume for volume in snapshot.storage.volumes.values() if volume.namespace == job.namespace]
        if any(volume.type == UNREAD for volume in volumes) and job.uses_csi:
            return False
        asked = (volume for volume in volumes if {volume.source, volume.source.rpartition("[")[0]} & sources)
        changed = max([changed, *(volume.modify_index for volume in asked)])
    return changed <= failed.snapshot_index


def _csi_volumes(group: TaskGroup | None) -> int:
    return sum(request.type == "csi" for request in group.volumes.values()) if group else 0


def compare(world: World, failed: Evaluation, changed: Sequence[Allocation]) -> Comparison:
    """`changed` are all allocations that were written after the evaluation's snapshot. Later ones are taken back."""
    later = [allocation for allocation in changed if allocation.create_index > failed.modify_index]
    state = world.state(failed.job_key)
    if state.job is None or any(allocation.job_key == failed.job_key for allocation in later):
        return SKIPPED
    held = (world.snapshot.usage.find(allocation.node_id, allocation.id) for allocation in later)
    snapshot = world.snapshot.with_stored(removed=[holding for holding in held if holding])
    plan = plan_job(snapshot, state, Moment(world.now, Random(0)))
    if plan.placed.keys() - failed.failed_tg_allocs.keys() or any(some.stops for some in plan.changes.values()):
        return SKIPPED  # the job has moved on to its next step
    meanwhile = [allocation for allocation in changed if allocation.create_index <= failed.modify_index]
    groups = [_Group(snapshot, plan, state.job, failed, name, meanwhile).compare() for name in failed.failed_tg_allocs]
    results = {group.result for group in groups}
    if "differs" in results:
        return Comparison("differs", [sentence for group in groups for sentence in group.differences])
    return Comparison(results.pop() if len(results) == 1 else "partly")


class _Group(NamedTuple):
    snapshot: Snapshot
    plan: Plan
    job: Job
    failed: Evaluation
    name: str
    meanwhile: Sequence[Allocation]

    def compare(self) -> Comparison:
        if (ask := self._ask()) is None:
            return SKIPPED
        survey, unsure = Survey.of(self.snapshot, ask), self._unsure()
        counts_its_own = any(distinct.hosts(self.snapshot, ask)) or any(distinct.properties(self.snapshot, ask))
        if counts_its_own and any(allocation.job_key == self.job.key for allocation in unsure):
            return SKIPPED
        if _csi_volumes(self.job.group(self.name)) and self._attachments_moved():
            return SKIPPED
        position = self.snapshot.fleet.position
        same_room = not any(survey.feasible[position[alloc.node_id]] for alloc in unsure if alloc.node_id in position)
        found = self._differences(survey, same_room)
        if found and same_room and _hands_over_a_port(survey):
            same_room, found = False, self._differences(survey, same_room=False)
        if found:
            return Comparison("differs", [f'Group "{self.name}": {sentence}' for sentence in found])
        return Comparison("agrees" if same_room else "skipped" if self.job.on_every_node else "partly")

    def _attachments_moved(self) -> bool:
        """Nomad counted a node's volumes as they were before the evaluation, without those that it placed."""
        index = self.failed.snapshot_index
        return any(alloc.mounts and (alloc.create_index > index or alloc.ended) for alloc in self.meanwhile)

    def _differences(self, survey: Survey, same_room: bool) -> list[str]:
        if self.job.on_every_node:
            return list(self._of_every_node()) if same_room else []
        return list(self._of_counted(survey, same_room))

    def _ask(self) -> Ask | None:
        """Of the next placement, unless there is none that can be taken for the one that Nomad tried."""
        group, changes = self.job.group(self.name), self.plan.changes.get(self.name)
        if group is None or changes is None:
            return None
        if self.job.on_every_node:
            return None if changes.by_node or changes.held_back else Ask.of(self.job, group)
        return next(runs_of(self.name, changes.slots)).ask if changes.slots else None

    def _unsure(self) -> list[Allocation]:
        """Those that may have held other room when Nomad gave up on the group."""
        preempts = self.snapshot.config.preempts(self.job.type)  # then a new priority counts too

        def is_as_it_was(allocation: Allocation) -> bool:
            if allocation.create_index > self.failed.snapshot_index:
                placed_first = allocation.eval_id == self.failed.id and allocation.task_group == self.name
                return allocation.live and placed_first
            return allocation.live and not preempts

        unsure = [allocation for allocation in self.meanwhile if not is_as_it_was(allocation)]
        # An update frees the room of the allocation that it replaces, and Nomad may have begun with any of them.
        if any(slot.relation == "update" for slot in self.plan.changes[self.name].slots):
            own = [alloc for alloc in self.plan.state.allocations if alloc.live and alloc.task_group == self.name]
            unsure += own if len(own) > 1 else []
        return unsure

    def _of_counted(self, survey: Survey, same_room: bool) -> Iterator[str]:
        theirs, placed = self.failed.failed_tg_allocs[self.name], self.plan.placed[self.name]
        failure = None if placed else self.plan.failures.get(self.name)
        if same_room and placed:
            yield f"Nomad found no node, and Placewise finds room for {counted(placed, 'allocation')}."
        ours = failure.metrics if failure else survey.metrics()
        if failure or not any(slot.relation for slot in self.plan.changes[self.name].slots):
            yield from _of_kinds(theirs, ours, in_order=_csi_volumes(self.job.group(self.name)) < 2)
        if same_room and failure:
            yield from _of_counts("exhausted on", _dimensions(theirs), _dimensions(ours))

    def _of_every_node(self) -> Iterator[str]:
        """Nomad's metrics tell of one node only, but it counts those that are full."""
        theirs, ours = self.failed.queued_allocations.get(self.name, 0), self.plan.missing_in(self.name)
        if placed := self.plan.placed[self.name]:
            yield f"Placewise finds room on {counted(placed, 'node')} that Nomad left out."
        elif theirs != ours:
            yield f"Nomad found {counted(theirs, 'node')} too full, and Placewise {ours}."


def _hands_over_a_port(survey: Survey) -> bool:
    """While an allocation that is stopping shares a port with its replacement, Nomad gives their node no other work."""
    for at in survey.snapshot.fleet.in_id_order(survey.feasible).tolist():
        holdings = survey.snapshot.holdings_at(at)
        holders = Counter(port for holding in holdings for port in holding.footprint.ports)
        if any(holders[port] > 1 for holding in holdings if holding.stopping for port in holding.footprint.ports):
            return True
    return False


def _of_kinds(theirs: Metrics, ours: Metrics, *, in_order: bool) -> Iterator[str]:
    """Nomad names a reason only for the first node of each computed class, so it may count fewer under it.

    Several CSI volumes are not checked `in_order`, so a node's first reason may be any of theirs.
    """
    yield from _of_counts("available in", theirs.nodes_available or {}, ours.nodes_available or {})
    named, own = (theirs.constraint_filtered or {}) if in_order else {}, ours.constraint_filtered or {}
    beyond = {reason: count for reason, count in named.items() if reason != CACHED and count > own.get(reason, 0)}
    yield from _of_counts("filtered by", beyond, {reason: own.get(reason, 0) for reason in beyond})
    if not beyond and theirs.nodes_filtered != ours.nodes_filtered:
        yield f"Nomad filtered {counted(theirs.nodes_filtered, 'node')}, and Placewise {ours.nodes_filtered}."


def _dimensions(metrics: Metrics) -> Counter[str]:
    """Nomad has several wordings for one taken port, and they vary by version, so only the resource counts."""
    counts: Counter[str] = Counter()
    for dimension, count in (metrics.dimension_exhausted or {}).items():
        counts[dimension.partition(":")[0]] += count
    return counts


def _of_counts(how: str, theirs: Mapping[str, int], ours: Mapping[str, int]) -> Iterator[str]:
    for key in sorted({*theirs, *ours}):
        if (reported := theirs.get(key, 0)) != (found := ours.get(key, 0)):
            yield f'Nomad counted {counted(reported, "node")} {how} "{key}", and Placewise {found}.'
