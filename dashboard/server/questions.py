"""The line of questions. It lives on the event loop, so a question that waits holds no thread and needs no lock.

Identical questions never run side by side. Those that come while one runs wait together for the next run, which
repeats that one's answer if nothing has been written since it began. So no answer is older than a write that was
acknowledged before its request came, by whichever server.
"""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from dashboard.server.answers import Answer, Refused

# All threads share the interpreter's lock, so more would finish no more questions, and would slow the writes.
# tests/benchmarks/questions.py measures it.
QUESTION_THREADS = 4
SPARE_THREADS = 4  # each for a route that has no other, so that a job's page does not wait behind slow what-ifs
MOST_WAITING = 64  # different questions, for one route

Work = Callable[[Callable[[], bool]], Answer]  # is given the means to tell whether it is still wanted


class Question(NamedTuple):
    route: Hashable
    work: Work
    key: Hashable | None  # the same for identical ones. None if it may write: it is never shared, dropped or refused


class _Result(NamedTuple):
    state: Hashable | None  # from before the answer was worked out
    answer: Answer


@dataclass(eq=False)
class _Run:
    question: Question
    askers: int = 0
    earlier: _Result | None = None  # of the identical run that this one waited for
    result: "asyncio.Future[_Result]" = field(default_factory=asyncio.Future)


class Questions:
    def __init__(self, read_state: Callable[[], Hashable | None]) -> None:
        """`read_state` gives what every write changes, or None if that can't be told."""
        self._read_state = read_state
        self._threads = ThreadPoolExecutor(QUESTION_THREADS + SPARE_THREADS, "question")
        self._waiting: dict[Hashable, _Run] = {}  # the oldest first
        self._running: dict[Hashable, _Run] = {}

    async def ask(self, question: Question) -> Answer:
        """Cancel it when the client has gone."""
        key = question.key or object()
        run = self._waiting.get(key) or self._enqueue(key, question)
        run.askers += 1
        self._start_those_that_may()
        try:
            return (await asyncio.shield(run.result)).answer
        finally:
            run.askers -= 1
            if not run.askers and self._waiting.get(key) is run:
                del self._waiting[key]

    def _enqueue(self, key: Hashable, question: Question) -> _Run:
        ahead = sum(run.question.route == question.route for run in self._waiting.values())
        if question.key and ahead >= MOST_WAITING:
            raise Refused(429, f"{MOST_WAITING} questions of this kind are waiting already: try again shortly")
        run = self._waiting[key] = _Run(question)
        return run

    def _start_those_that_may(self) -> None:
        for key, run in list(self._waiting.items()):
            if key not in self._running and self._has_thread_for(run.question.route):
                self._running[key] = self._waiting.pop(key)
                working = asyncio.get_running_loop().run_in_executor(self._threads, self._work, run)
                working.add_done_callback(partial(self._finish, key))

    def _has_thread_for(self, route: Hashable) -> bool:
        has_one = any(run.question.route == route for run in self._running.values())
        return len(self._running) < QUESTION_THREADS + (0 if has_one else SPARE_THREADS)

    def _work(self, run: _Run) -> _Result:
        if not run.question.key:
            return _Result(None, run.question.work(lambda: True))
        state = self._read_state()
        if state and run.earlier and run.earlier.state == state:
            return run.earlier
        return _Result(state, run.question.work(lambda: run.askers > 0))

    def _finish(self, key: Hashable, working: "asyncio.Future[_Result]") -> None:
        run = self._running.pop(key)
        if error := working.exception():
            run.result.set_exception(error)
        else:
            run.result.set_result(result := working.result())
            if run.askers and result.answer.status == 200 and key in self._waiting:
                self._waiting[key].earlier = result
        self._start_those_that_may()
