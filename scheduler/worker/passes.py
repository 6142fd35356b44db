"""A pass: one transaction that plans the due evaluations, each against the result of the last, and stores them."""

import logging
import time
from collections.abc import Callable
from random import Random

from cluster import models
from cluster.operations import Write, writing
from cluster.spec.base import SECOND
from cluster.transactions import write_lock
from scheduler.engine.moment import Moment
from scheduler.engine.plan import Plan, plan_job
from scheduler.engine.snapshot import Snapshot
from scheduler.store.queue import Due, Screen, Turn, next_jobs, stale_jobs, turns_of, what_is_due
from scheduler.store.results import Result, failure_of, result_of
from scheduler.store.snapshots import snapshot_at
from scheduler.store.states import load_states
from scheduler.store.storing import store
from scheduler.worker.steps import take_steps

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 3
_MOST_JOBS = 32
_PLANNING_SECONDS = 0.05  # then the pass takes no more, to let other writes in
_SAME_ATTEMPT = SECOND // 2  # workers that start together count one attempt between them


class Scheduler:
    """Runs passes. All that it remembers between them may be lost without harm."""

    def __init__(self, clock: Callable[[], int] = time.time_ns) -> None:
        self._clock, self._screen = clock, Screen()
        self._wary = True  # the last pass, in this process or the one before it, may have died of an evaluation
        self.left_work = False  # by the last pass that did any

    def run_pass(self, *, spare_time: bool = False) -> bool:
        """Says whether it did anything. With `spare_time`, jobs that still can't fit refresh their reasons."""
        if not any(what_is_due(models.Ledger.read(), self._clock())):
            return False
        with write_lock:
            try:
                return self._run(spare_time)
            except BaseException:
                self._wary = True
                self._screen.forget()
                raise

    def settle(self) -> None:
        """Runs passes until nothing is due."""
        while self.run_pass():
            pass

    def _run(self, spare_time: bool) -> bool:
        if self._wary:
            self._count_attempt()
        with writing("scheduler", now=self._clock()) as write:
            snapshot, due = snapshot_at(write.ledger), what_is_due(write.ledger, write.now)
            if not any(due):
                return False
            turns = self._next_turns(write, snapshot, due)
            take_steps(write, snapshot, due)
            more = bool(turns) or due.deployments
            if spare_time and not more and not write.tables:
                turns = turns_of(stale_jobs(write.ledger, write.now, _MOST_JOBS), write.now)
            self._evaluate(write, snapshot, turns, screened=more)
        self._wary = self._wary and not turns
        self.left_work = any(what_is_due(write.ledger, write.now))
        return more or bool(write.tables)

    def _next_turns(self, write: Write, snapshot: Snapshot, due: Due) -> list[Turn]:
        self._screen.follow(write.ledger)
        most = 1 if self._wary else _MOST_JOBS
        return turns_of(next_jobs(write.ledger, snapshot, self._screen, due, write.now, most), write.now)

    def _count_attempt(self) -> None:
        """Committed beforehand, so that an evaluation which kills its worker can't do so for ever."""
        with writing("scheduler", now=self._clock()) as write:
            for turn in self._next_turns(write, snapshot_at(write.ledger), what_is_due(write.ledger, write.now)):
                runs = turn.runs
                if not runs.attempts or write.now - runs.tried_at > _SAME_ATTEMPT:
                    models.Evaluation.amend(
                        [{"attempts": runs.attempts + 1, "tried_at": write.now, "uuid": runs.evaluation.id}]
                    )

    def _evaluate(self, write: Write, start: Snapshot, turns: list[Turn], *, screened: bool) -> None:
        moment, snapshot = Moment(write.now, Random()), start
        states = load_states(turn.key for turn in turns if turn.runs.attempts < MOST_ATTEMPTS)
        results: list[Result] = []
        deadline = time.monotonic() + _PLANNING_SECONDS
        for turn in turns:
            if turn.key not in states:
                results.append(failure_of(turn, f"evaluation reached delivery limit ({MOST_ATTEMPTS})", moment))
                continue
            if screened and results and not turn.pending and not self._screen.passes(snapshot, turn.runs.demand):
                continue  # those before it took the room
            try:
                plan = plan_job(snapshot, states[turn.key], moment, detailed=True)
                results.append(result_of(plan, turn, moment))
            except Exception as error:
                log.exception("Evaluation %s of job %r failed", turn.runs.evaluation.id, turn.key[1])
                results.append(failure_of(turn, f"{type(error).__name__}: {error}"[:300], moment))
                continue
            snapshot = plan.after
            if _makes_room(plan):
                write.changed(models.Allocation.table, room=True)
                break  # the queue is ordered anew, so that the room goes to the job with the best claim
            if time.monotonic() > deadline:
                break
        store(write, results, start, moment)


def _makes_room(plan: Plan) -> bool:
    """A changed priority counts too: it decides who may evict whom."""
    job = plan.state.job
    updated = (one for changes in plan.changes.values() for one in changes.in_place)
    return bool(plan.placer.released) or any(job and one.job_priority != job.priority for one in updated)
