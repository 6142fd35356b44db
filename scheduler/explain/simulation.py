"""Passes on paper: a change is applied to a copy of the cluster, and jobs are planned in the order of the queue."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import msgspec

from cluster.spec.allocation import Allocation, Holding
from cluster.spec.base import JobKey
from cluster.spec.change import Change
from cluster.spec.evaluation import Evaluation
from cluster.spec.job import Job
from scheduler.engine.demand import Demand, demands_of, might_be_met
from scheduler.engine.enact import enact, evicted
from scheduler.engine.plan import Plan
from scheduler.engine.reconcile.changes import JobState
from scheduler.engine.snapshot import Snapshot
from scheduler.explain.world import Waiter, World


class OverBudget(Exception):
    """A search or a what-if has done all the work that it may."""


@dataclass
class Budget:
    """Counts work and not time, so that a busy machine gives the same answer. A unit is about a millisecond.

    Past 10,000 nodes it is longer, or a larger cluster would get too few dry runs to find a remedy.
    """

    left: float

    def spend(self, snapshot: Snapshot, surveys: float, allocations: int = 0) -> None:
        self.left -= surveys * (0.3 + min(len(snapshot.fleet) / 10_000, 1)) + allocations / 100
        if self.left < 0:
            raise OverBudget


def applied(snapshot: Snapshot, change: Change) -> Snapshot:
    """The result is where things come to rest, so whatever is stopped on paper ends at once."""
    return replace(
        snapshot.without_nodes(change.remove_nodes).with_nodes(
            [one for one in change.nodes if one.id not in change.remove_nodes]
        ),
        quotas={**snapshot.quotas, **{quota.name: quota for quota in change.quotas}},
        config=change.scheduler_config or snapshot.config,
        wait_for_reports=False,
    )


class Simulation:
    def __init__(self, world: World, change: Change, budget: Budget) -> None:
        self.world, self._budget = world, budget
        self.snapshot = applied(world.snapshot, change)
        self.plans: dict[JobKey, list[Plan]] = {}
        self.victims: list[Holding] = []
        self._states: dict[JobKey, JobState] = {}  # where they differ from the world's
        self._unenacted: dict[JobKey, Plan] = {}
        self._pending: dict[JobKey, Waiter] = {}
        self._blocked: dict[JobKey, Waiter] = {}
        self._retries: set[JobKey] = set()
        self._change_ids = [*(node.id for node in change.nodes), *change.remove_nodes]
        self._missing_elsewhere: dict[JobKey, int] = {}  # of a system job that was planned on the changed nodes alone
        if change.touches_cluster:
            budget.spend(self.snapshot, 2 * bool(change.nodes), 3 * len(change.nodes))
            self._room_grew()
            self._displace(change)
        if change.job:
            self.submit(world.proposed(change.job))

    def submit(self, state: JobState) -> None:
        if state.key in self._states:
            state = replace(state, allocations=self._states[state.key].allocations)
        self._states[state.key] = state
        self._evaluate(state)

    def run(self, until: Collection[JobKey] = ()) -> None:
        """Until nothing is due or, with `until`, no further than it takes to know those jobs' fates."""
        while self._run_queue(until):
            self._room_grew()

    def missing(self, key: JobKey) -> int:
        if key not in self.plans:
            return self.world.waiters[key].missing if key in self.world.waiters else 0
        plan = self.plans[key][-1]
        waited = key in self.world.waiters and self.world.waiters[key].missing
        return (
            plan.missing
            + self._missing_elsewhere.get(key, 0)
            + (sum(one.held_back for one in plan.changes.values()) if waited else 0)
        )

    def _room_grew(self) -> None:
        self._blocked = {
            **{key: one for key, one in self.world.waiters.items() if one.missing and key not in self.plans},
            **self._blocked,
        }
        self._retries = set(self._blocked)

    def _run_queue(self, until: Collection[JobKey]) -> bool:
        """Says whether a plan made room, after which the queue is ordered anew."""
        queue = [*self._pending.values(), *(self._blocked[key] for key in self._retries)]
        met: dict[bytes, bool] = {}
        for waiter in sorted(queue, key=lambda one: (-one.priority, not one.on_every_node, one.since, one.key)):
            key = waiter.key
            if until and not self._pending and self._retries.isdisjoint(until):
                break
            if self._pending.get(key) is not waiter:
                if key not in self._retries:
                    continue
                self._retries.discard(key)
                if (
                    waiter.demands
                    and not waiter.job
                    and not any(self._might_be_met(one, met) for one in waiter.demands)
                ):
                    continue
            if self._plan(waiter).placer.released:
                return True
            met = {demand: False for demand, possible in met.items() if not possible}
        return False

    def _might_be_met(self, demand: Demand, known: dict[bytes, bool]) -> bool:
        key = msgspec.msgpack.encode(demand)
        if key not in known:
            self._budget.spend(self.snapshot, 0.05)
            known[key] = might_be_met(self.snapshot, demand)
        return known[key]

    def _plan(self, waiter: Waiter) -> Plan:
        key = waiter.key
        plan = self._unenacted[key] = self._plan_bystander(waiter) or self._plan_in_full(key)
        self.plans.setdefault(key, []).append(plan)
        self._budget.spend(plan.placer.snapshot, len(plan.changes), len(plan.placements) + len(plan.state.allocations))
        self._pending.pop(key, None)
        self._retries.discard(key)
        older = self._blocked.pop(key, waiter)
        if missing := plan.missing + self._missing_elsewhere.get(key, 0):
            self._blocked[key] = waiter._replace(since=older.since, missing=missing, demands=demands_of(plan))
        self.victims += plan.victims
        for placement in plan.placements:
            for victim in placement.victims:
                self._evict(victim, placement.holding.id)
        return plan

    def _plan_in_full(self, key: JobKey) -> Plan:
        self._missing_elsewhere.pop(key, None)
        plan = self.world.plan(self._state(key), self.snapshot)
        self.snapshot = plan.after
        return plan

    def _plan_bystander(self, waiter: Waiter) -> Plan | None:
        """For a system job that the change leaves as it is: the snapshot tells which nodes it has."""
        job, key = waiter.job, waiter.key
        if job is None or key in self._states or key in self.plans:
            return None
        state, snapshot = JobState(key, job), self.snapshot
        if not self._may_gain_elsewhere(job, waiter):
            snapshot = snapshot.narrowed(self._change_ids)
            before = (
                self.world.plan(state, self.world.snapshot.narrowed(self._change_ids)).missing if waiter.missing else 0
            )
            self._missing_elsewhere[key] = max(self.world.waiters[key].missing - before, 0)
        plan = self.world.plan(state, snapshot)
        self.snapshot = self.snapshot.with_holdings([one.holding for one in plan.placements], plan.placer.released)
        return plan

    def _may_gain_elsewhere(self, job: Job, waiter: Waiter) -> bool:
        """Whether it has business with other nodes than the changed ones."""
        constraints = [*job.constraints, *(one for group in job.task_groups for one in group.constraints)]
        if any(one.operand == "distinct_property" for one in constraints):
            return True
        before, now = self.world.snapshot, self.snapshot
        rules_changed = before.config is not now.config or before.quota_of(job.namespace) is not now.quota_of(
            job.namespace
        )
        released = any(plan.placer.released for plans in self.plans.values() for plan in plans)
        return bool(waiter.missing) and (rules_changed or released)

    def _state(self, key: JobKey) -> JobState:
        state = self._states.get(key) or self.world.state(key)
        if plan := self._unenacted.pop(key, None):
            enactment = enact(plan, Evaluation(), plan.placer.moment)
            deployment = enactment.deployments[-1] if enactment.deployments else state.deployment
            state = self._states[key] = replace(_with(state, enactment.allocations), deployment=deployment)
        return state

    def _evaluate(self, state: JobState) -> None:
        if job := state.job:
            self._pending[job.key] = Waiter(job.key, job.priority, job.on_every_node, self.world.now, 0, ())

    def _alter(self, key: JobKey, allocations: list[Allocation]) -> None:
        self._states[key] = _with(self._state(key), allocations)
        self._evaluate(self._states[key])

    def _evict(self, victim: Holding, by: str) -> None:
        found = [one for one in self._state(victim.job_key).allocations if one.id == victim.id]
        self._alter(victim.job_key, [evicted(one, by).as_if_reported(self.world.now) for one in found])

    def _displace(self, change: Change) -> None:
        usage = self.world.snapshot.usage
        if any(node.state == "ready" for node in change.nodes):
            system = (one for one in self.world.waiters.values() if one.job)
            self._pending |= {one.key: one._replace(since=self.world.now) for one in system}
        down = [*change.remove_nodes, *(node.id for node in change.nodes if node.status == "down")]
        drains = {node.id: node.drain_strategy for node in change.nodes if node.drain_strategy}
        stopped = set(change.stop_allocs)
        keys = [one.job_key for id in (*down, *drains) for one in usage.on_node[id]] + self.world.owners(stopped)
        for key, state in self.world.states(keys).items():
            moved = [one.migrating() for one in state.allocations if one.id in stopped]
            for one in state.allocations:
                drain = drains.get(one.node_id)
                if drain and one.live and not (drain.ignore_system_jobs and one.job_type == "system"):
                    moved.append(one.drained())
            self._alter(key, moved)


def _with(state: JobState, allocations: list[Allocation]) -> JobState:
    return replace(state, allocations=list({one.id: one for one in (*state.allocations, *allocations)}.values()))
