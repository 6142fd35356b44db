"""Passes on paper: a change is made on a copy of the world, which then runs until nothing moves."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain

import msgspec

from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.change import Change
from cluster.spec.errors import Invalid
from cluster.spec.evaluation import DISCONNECT_TIMEOUT
from cluster.spec.job import Job
from cluster.spec.quota import Use
from cluster.spec.writes import allocations, deployments, jobs
from cluster.spec.writes.state import Effects
from cluster.spec.writes.whole_change import make_change
from scheduler.core.budget import Budget, OverBudget, work_of
from scheduler.core.demand import QuickTest
from scheduler.core.events import READ_AHEAD, Event, drain_deadline, evaluations_due, step, steps_due
from scheduler.core.plans import as_launched, as_stored
from scheduler.core.uptime import Uptime
from scheduler.core.world import World
from scheduler.engine.effort import WORK_OF_A_WRITE
from scheduler.engine.plan import Plan

_WORK_OF_OTHER_ROLLOUTS = 1000


class Simulation:
    """The scheduler's part is that of a pass. Nodes and people are assumed to do what they are waited for."""

    def __init__(self, before: World, budget: Budget, focus: Collection[JobKey] = ()) -> None:
        self.before, self.world = before, before.fork()
        self.budget, self.focus = budget, focus
        self.plans: dict[JobKey, Plan] = {}  # the last of each job in focus
        self.quota_uses: list[Use] = []  # each time that one of those was placed under a quota
        self.evaluated: set[JobKey] = set()
        self.at_rest = False
        self.can_run_on = False  # it was a glance, and did only what a run to rest begins with
        self.uptime = Uptime(before)
        self.launched: list[JobKey] = []
        self.held: set[JobKey] = set()  # rollouts under way that are left standing
        self.promoted: list[JobKey] = []
        self.forced: dict[str, int] = {}  # the drains that ran until their deadlines, by node
        self.postponed: set[JobKey] = set()  # their replacements for what was on a silent node waited out a delay
        self.rounds = 0  # times that the scheduler had nothing left to do
        self._test = QuickTest()
        self.followed: set[JobKey] = set()  # the jobs with a rollout or a drain, for which earlier reports matter too
        self._to_follow: set[JobKey] = set()
        self._unreported: dict[str, Allocation] = {}

    def change(self, change: Change) -> None:
        """Refuses what the real write would."""
        submitted = [as_stored(self.world, job) for job in change.all_jobs]
        make_change(self.world, msgspec.structs.replace(change, job=None, jobs=submitted))
        for job in submitted:
            if job.is_template:
                self.submit(job)
        self._spend(2 * bool(change.nodes), 3 * len(change.nodes))

    def submit(self, job: Job) -> None:
        """With no checks."""
        self.launched += [job.key] if job.is_template else []
        self.world.store(jobs.register(self.world, as_launched(as_stored(self.world, job)), self.world.job(job.key)))

    def run(self) -> None:
        """Until every rollout and drain has come to rest."""
        self.can_run_on = False
        self._commit()
        self._to_follow.update(self.focus, self._rollouts_under_way())
        self._to_follow.update(holding.job_key for holding in self.world.holdings_on(self.world.draining_nodes()))
        self._await_ends()
        while True:
            self._settle()
            self.rounds += 1
            self._follow()
            if not (self._report() or self._promote() or self._wait_for_deadline()):
                self.at_rest = True
                return

    def glance(self) -> None:
        """A cheap test: only as far as it takes to see how the jobs in focus fare at their next step."""
        self._commit()
        self._await_ends()
        self.can_run_on = True
        while True:
            while self._focus_is_due() and self._run_pass(self._until_focus_has_run()):
                pass
            if not (self._focus_is_blocked() and self._report_ends()):
                return
            self.can_run_on = False  # a run hears of ends only once everything else is done

    def _spend(self, surveys: float, allocations: float = 0, *, at_least: float = 0) -> None:
        work = max(work_of(self.before.snapshot, surveys, allocations), at_least)
        self.world.budget.spend(work)
        self.budget.spend(work)

    # The scheduler's part.

    def _settle(self) -> None:
        while True:
            self.world.source.read_ahead([entry.key for entry in self.world.queue.due(self.world.now)])
            while self._run_pass(self._evaluations_due()):
                pass
            if not self.world.snapshot.wait_for_reports:
                self.uptime.start_all()
            if not self._run_pass(steps_due(self.world)):
                return

    def _evaluations_due(self) -> Iterator[Event]:
        """Only retries are still to be read, and most passes end with their first evaluation, which makes room."""
        return evaluations_due(self.world, self._test, read_ahead=READ_AHEAD if self.world.queue.blocked else 1)

    def _run_pass(self, events: Iterator[Event]) -> bool:
        """Says whether there was anything to do."""
        world, worked = self.world, False
        for event in events:
            decision, worked = step(world, event), True
            decision.carry_out(world)
            if plan := decision.run and decision.run.plan:
                self._note(plan)
            elif decision.run and decision.run.evaluation.job_key in self.focus:
                raise OverBudget  # it is too heavy to be planned
            else:
                self._spend(0.1)
        tested, self._test.surveys = self._test.surveys, 0
        self._spend(tested, len(world.queue.pending) / 1000 + len(world.queue.blocked) / 20)
        if worked:
            self._commit()
        return worked

    def _note(self, plan: Plan) -> None:
        key, snapshot = plan.state.key, self.before.snapshot
        self.evaluated.add(key)
        for changes in plan.changes.values():
            self._unreported |= {allocation.id: allocation for allocation in changes.returned}
            if changes.postponed:
                self.postponed.add(key)
        if key in self.focus:
            self.plans[key] = plan
            if plan.placements and (quota := snapshot.quota_of(key[0])):
                self.quota_uses.append(plan.placer.snapshot.use_of(quota.name))
        touched = 2 * len(plan.placements) + len(plan.state.allocations) / 2
        self._spend(len(plan.changes), touched, at_least=plan.placer.work - WORK_OF_A_WRITE * len(plan.placements))

    def _commit(self) -> None:
        """Takes note of all that was stored."""
        world = self.world
        for allocation in chain.from_iterable(effects.allocations for effects in world.journal):
            self.uptime.note(allocation)
            self._expect_report(allocation)
        self._to_follow.update(deployment.job_key for effects in world.journal for deployment in effects.deployments)
        world.journal.clear()
        world.commit()

    def _focus_is_due(self) -> bool:
        queue = self.world.queue
        return any(queue.due(self.world.now)) or any(
            entry.key in self.focus for entry in queue.retries(self.world.room_index)
        )

    def _until_focus_has_run(self) -> Iterator[Event]:
        for event in evaluations_due(self.world, self._test, read_ahead=1):
            yield event
            if event.key in self.focus and not self._focus_is_due():
                return

    def _focus_is_blocked(self) -> bool:
        return any(entry.key in self.focus for entry in self.world.queue.blocked.values())

    # The part of nodes, of people and of time.

    def _rollouts_under_way(self) -> list[JobKey]:
        """The smallest first, as many as a preview can afford. One long rollout must not halt every answer."""
        usage, work = self.before.snapshot.usage, 0.0
        keys = sorted(
            set(self.before.source.rollouts()) - set(self.focus), key=lambda key: (len(usage.of_job[key]), key)
        )
        for key in keys:
            size = len(usage.of_job[key])
            work += size * (2 + size / 200)
            if work > _WORK_OF_OTHER_ROLLOUTS and self.world.snapshot.wait_for_reports:
                self.held.add(key)
        return keys

    def _follow(self) -> None:
        new, self._to_follow = sorted(self._to_follow - self.followed - self.held), set()
        self.followed.update(new)
        for state in self.world.states(new).values():
            self._spend(0, len(state.allocations))
            for allocation in state.allocations:
                self._expect_report(allocation)

    def _await_ends(self) -> None:
        for allocation in self.world.allocations(self.before.stopping).values():
            self._expect_report(allocation)

    def _expect_report(self, allocation: Allocation) -> None:
        done = allocation.ended or (
            allocation.live and (allocation.healthy is not None or allocation.job_key in self.held)
        )
        if allocation.unknown:
            node = self.world.snapshot.fleet.node(allocation.node_id)
            done = node is None or node.silent
        if done:
            self._unreported.pop(allocation.id, None)
        else:
            self._unreported[allocation.id] = allocation

    def _report(self) -> bool:
        """What was stopped ends before what was placed turns healthy."""
        starting = [id for id, allocation in self._unreported.items() if allocation.live]
        if ended := self._report_ends():
            self._settle()
        started = [id for id in starting if id in self._unreported and self._unreported[id].live]
        self.uptime.start(started)
        return self._report_as_asked(started) or ended

    def _report_ends(self) -> bool:
        return self._report_as_asked([id for id, allocation in self._unreported.items() if not allocation.live])

    def _report_as_asked(self, ids: list[str]) -> bool:
        if not ids:
            return False
        changes = [(before, before.as_if_reported(self.world.now)) for before in self.world.allocations(ids).values()]
        self._spend(0.1, 2 * len(changes))
        return self._write(allocations.reported(self.world, changes))

    def _promote(self) -> bool:
        effects = Effects()
        for key, state in self.world.states(sorted(self.followed)).items():
            deployment = state.deployment
            if deployment and deployment.status == "running" and deployment.awaits_promotion:
                with suppress(Invalid):  # not all of its canaries are healthy
                    effects += deployments.promote(self.world, deployment, state.allocations)
                    self.promoted.append(key)
        return bool(effects.deployments) and self._write(effects)

    def _wait_for_deadline(self) -> bool:
        """Only for a drain's, and for the delay of a replacement for what was on a silent node.

        What falls due before that happens first.
        """
        world = self.world
        drains = {node.id: time for node in world.draining_nodes() if (time := drain_deadline(node))}
        waiting = chain.from_iterable(map(world.queue.of_job, self.postponed))
        if not drains and not any(
            evaluation.status == "pending" and evaluation.triggered_by != DISCONNECT_TIMEOUT for evaluation in waiting
        ):
            return False
        delays = (entry.wait_until for entry in world.queue.pending.values())
        world.commit(at=min(chain(drains.values(), world.deadlines().values(), delays)))
        self.forced |= {id: time for id, time in drains.items() if time <= world.now}
        return True

    def _write(self, effects: Effects) -> bool:
        self.world.store(effects)
        self._commit()
        return True
