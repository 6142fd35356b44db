"""A pass: one transaction that takes the core's next steps, each on the result of the last, and stores them."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from random import Random

from django.db import OperationalError

from cluster.operations import Write, writing
from cluster.spec.base import SECOND, JobKey
from cluster.transactions import write_lock
from scheduler.core.decision import Decision
from scheduler.core.demand import QuickTest
from scheduler.core.evaluating import OpenEvaluations, give_up
from scheduler.core.events import DEPLOYMENTS_A_PASS, Drain, Evaluate, Watch, evaluations_due, step, steps_due
from scheduler.core.plans import failures_of
from scheduler.core.world import World
from scheduler.explain.assessment import assess, failed_deployment
from scheduler.explain.outcome import signature_of
from scheduler.store.queue import Due, Tries, anything_due, stale_jobs, what_is_due
from scheduler.store.snapshots import snapshot_at
from scheduler.store.source import DatabaseForPass
from scheduler.store.storing import Explained, note_attempt, note_drains_seen, store
from scheduler.worker.faults import Faults
from scheduler.worker.launches import launch_due_jobs

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 3
_MOST_JOBS = 32
_PLANNING_SECONDS = 0.05  # then the pass takes no more, to let other writes in
_SAME_ATTEMPT = SECOND // 2  # workers that start together count one attempt between them
_PATIENCE = 5 * SECOND  # of rollouts and drains, with a queue that never empties


class Scheduler:
    """Runs passes. All that it remembers between them may be lost without harm."""

    def __init__(self, clock: Callable[[], int] = time.time_ns) -> None:
        self._clock, self._test, self._faults = clock, QuickTest(), Faults(clock)
        self._after_crash = True  # the last pass, in this process or the one before it, may have died of an evaluation
        self._steps_due_since = 0
        self.left_work = False  # by the last pass that did any

    def run_pass(self, *, spare_time: bool = False) -> bool:
        """Says whether it did anything. With `spare_time`, jobs that still can't fit refresh their reasons."""
        if not anything_due(self._clock()):
            return False
        with write_lock:
            try:
                return self._run(spare_time)
            except BaseException:
                self._after_crash, self._test = True, QuickTest()  # the room that the pass took is free again
                raise

    def settle(self) -> None:
        """Runs passes until nothing is due."""
        while self.run_pass():
            pass

    def _run(self, spare_time: bool) -> bool:
        if self._after_crash:
            self._count_attempt()
        self._faults.forget_old()
        with writing("scheduler", now=self._clock()) as write:
            due = what_is_due(write.ledger, write.now)
            if not any(due):
                return False
            this = _Pass(write, due, self._faults)
            self._decide(this, due)
            refreshes = spare_time and not this.worked
            if refreshes:
                this.evaluate(this.stale(1 if self._after_crash else _MOST_JOBS))
            worked = this.store()
            if due.launches:
                launch_due_jobs(write, self._faults)
        self._after_crash &= not this.evaluated
        self.left_work = any(what_is_due(write.ledger, write.now))
        return (worked and not refreshes) or bool(write.tables)

    def _decide(self, this: "_Pass", due: Due) -> None:
        """Evaluations if any are due, and else the steps of rollouts and drains, as in a preview."""
        now, most = this.world.now, 1 if self._after_crash else _MOST_JOBS
        self._steps_due_since = (self._steps_due_since or now) if due.deployments or due.drains else 0
        overdue = 0 < self._steps_due_since < now - _PATIENCE
        if not overdue:
            this.evaluate(islice(evaluations_due(this.world, self._test, most), most))
        if self._steps_due_since and not this.evaluated and this.take_steps() < DEPLOYMENTS_A_PASS:
            self._steps_due_since = 0
        if overdue and not this.worked:
            this.evaluate(islice(evaluations_due(this.world, self._test, most), most))

    def _count_attempt(self) -> None:
        """Committed beforehand, so that an evaluation which kills its worker can't do so for ever."""
        with writing("scheduler", now=self._clock()) as write:
            this = _Pass(write, what_is_due(write.ledger, write.now), self._faults)
            for event in islice(evaluations_due(this.world, self._test, 1), 1):
                id, tries = this.next_of(event.key)
                if not tries.attempts or write.now - tries.last_at > _SAME_ATTEMPT:
                    note_attempt(write, id, tries.attempts + 1)


class _Pass:
    def __init__(self, write: Write, due: Due, faults: Faults) -> None:
        self._write, self._faults = write, faults
        self._source, self._start = DatabaseForPass(write.ledger, write.now, due), snapshot_at(write.ledger)
        self.world = World(self._source, self._start, write.now, Random())
        self._results: list[Explained] = []
        self.evaluated = False

    @property
    def worked(self) -> bool:
        return self.evaluated or any(result.decision.effects for result in self._results)

    def next_of(self, key: JobKey) -> tuple[str, Tries]:
        id = OpenEvaluations.of(self.world, key).next.id
        return id, self._source.tries.get(id, Tries())

    def stale(self, most: int) -> Iterator[Evaluate]:
        keys = stale_jobs(self._write.ledger, self._write.now, most)
        self._source.read_ahead(keys)
        return (Evaluate(key) for key in keys if not self.world.queue_changed)

    def evaluate(self, events: Iterable[Evaluate]) -> None:
        deadline = 0.0
        for event in events:
            deadline = deadline or time.monotonic() + _PLANNING_SECONDS
            self._keep(self._evaluated(event))
            self.evaluated = True
            if time.monotonic() > deadline:
                break

    def _evaluated(self, event: Evaluate) -> Explained:
        id, tries = self.next_of(event.key)
        if tries.attempts >= MOST_ATTEMPTS:
            return Explained(give_up(self.world, event.key, f"evaluation reached delivery limit ({MOST_ATTEMPTS})"))
        try:
            return _explained(self.world, step(self.world, event, detailed=True))
        except OperationalError:
            raise  # the database is at fault, so the whole pass is tried again
        except Exception as error:
            log.exception("Evaluation %s of job %r failed", id, event.key[1])
            return Explained(give_up(self.world, event.key, f"{type(error).__name__}: {error}"[:300]))

    def take_steps(self) -> int:
        """Gives their number."""
        count = 0
        for event in steps_due(self.world, self._faults):
            count += 1
            if isinstance(event, Watch):
                with self._faults.contained("A step of deployment", event.deployment_id):
                    self._keep(Explained(step(self.world, event)))
            else:
                self._drain(event)
        return count

    def _drain(self, event: Drain) -> None:
        try:
            self._keep(Explained(step(self.world, event)))
        except Exception:  # node by node is slower, and finds the one at fault
            for node in event.nodes:
                with self._faults.contained("The drain of node", node.id):
                    self._keep(Explained(step(self.world, Drain([node]))))
        if not any(node.id in self._faults for node in self.world.draining_nodes()):
            note_drains_seen(self._write)

    def _keep(self, result: Explained) -> None:
        result.decision.carry_out(self.world)
        self._results.append(result)

    def store(self) -> bool:
        return store(self._write, self._results, self._start, self._source.tries)


def _explained(world: World, decision: Decision) -> Explained:
    """A record is kept only of what this run saw itself."""
    plan = decision.run and decision.run.plan
    if not plan or not (failures_of(plan) or failed_deployment(plan.state)):
        return Explained(decision)
    outcome, accounts, _ = assess(world, plan)
    return Explained(decision, outcome, accounts if plan.failures else (), signature_of(plan))
