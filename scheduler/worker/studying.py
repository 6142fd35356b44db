"""Starting studies, and the lane that runs them: it leases a part, has a child process work it out, and stores that."""

import logging
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

import msgspec
from django.db import transaction

from cluster.mirror.allowed import allowed
from cluster.mirror.status import read_status
from cluster.transactions import reading
from scheduler.store.source import read_world
from scheduler.store.studies import parts, reports
from scheduler.store.studies.parts import Lease
from scheduler.studies.shapes import Question
from scheduler.studies.shapes.purchase import PurchaseQuestion
from scheduler.studies.shapes.report import STALE
from scheduler.worker.lanes import Lane
from scheduler.worker.study_steps import Done, Failed, Step, Tell

log = logging.getLogger(__name__)

LONGEST_STEP_MINUTES = 30
_RENEW_SECONDS = 1
_LINGER_SECONDS = 10  # one study is often followed by another
_TOO_LONG = f"One of its parts took more than {LONGEST_STEP_MINUTES} minutes. Ask about fewer nodes or jobs."
_decode_message = msgspec.json.Decoder(float | Done | Failed).decode

cancel_study, delete_study = reports.cancel, reports.delete


def start_study(question: Question, user: str = "", warnings: Sequence[str] = ()) -> str:
    """Of the cluster as it is now. Gives the study's ID, or refuses a question that makes no sense here."""
    from scheduler.studies.registry import split  # a server that is asked for no study never loads them

    reports.require_room(user)
    with reading():
        world = read_world()
        if world.source.is_mirror and isinstance(question, PurchaseQuestion) and (change := question.change):
            kept = msgspec.structs.replace(change, job=allowed(change.job), jobs=allowed(change.jobs))
            question = msgspec.structs.replace(question, change=kept)
        subjects = split(world, question)
        doubts = _mirror_warnings(world.now) if world.source.is_mirror else []
    id = reports.add(world, question, subjects, user, [*doubts, *warnings])
    transaction.on_commit(lane.wake)
    return id


def _mirror_warnings(now: int) -> list[str]:
    """A result outlasts a mirror's trouble, so it keeps a word of that."""
    status = read_status()
    doubt = status.doubt(now) if status else "The mirror had not read Nomad yet."
    return [STALE + doubt] * bool(doubt) + [gap.text for gap in (status.gaps if status else ())]


class Taker(Protocol):
    def take(self, step: Step, tell: Tell) -> Done | Failed | None:
        """None if it died, or was told that the answer is not wanted."""


def run_next_step(taker: Taker) -> bool:
    """Says whether one was due."""
    if (lease := parts.claim()) is None:
        return False
    study, keeper = lease.study, _LeaseKeeper(lease)
    match taker.take(Step(study.uuid, study.index, study.time, study.question, lease.subject, lease.found), keeper):
        case Done() as done if lease.subject:
            parts.finish_part(lease, done.document, done.index)
        case Done() as done:
            parts.finish_study(lease, done.document, done.summary, done.index, done.time)
        case Failed(why):
            parts.fail(lease, why)
        case None:
            parts.release(lease)
    return True


class _LeaseKeeper:
    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._began = self._renewed = time.monotonic()

    def __call__(self, share: float) -> bool:
        if (now := time.monotonic()) < self._renewed + _RENEW_SECONDS:
            return True
        if now > self._began + 60 * LONGEST_STEP_MINUTES:
            parts.fail(self._lease, _TOO_LONG)
        self._renewed = now
        return parts.renew(self._lease, share)


class _Child:
    """A `study_process`."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "scheduler.worker.study_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            process_group=0,  # Ctrl-C is for the worker, whose end ends this one
        )
        self.lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, name="study listener", daemon=True).start()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as answers:
            for line in answers:
                self.lines.put(line)
        self.lines.put(b"")

    def take(self, step: Step, tell: Tell) -> Done | Failed | None:
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.write(msgspec.json.encode(step) + b"\n")
            self.process.stdin.flush()
        share = 0.0
        while tell(share):
            with suppress(queue.Empty):
                if not (line := self.lines.get(timeout=_RENEW_SECONDS / 4)).endswith(b"\n"):
                    log.warning("The process for studies ended with status %d", self.process.wait())
                    break
                if not isinstance(message := _decode_message(line), float):
                    return message  # type: ignore[no-any-return]
                share = message
        return None

    def end(self) -> None:
        assert self.process.stdin
        self.process.kill()
        self.process.wait()
        with suppress(BrokenPipeError):
            self.process.stdin.close()


class _OnDemand:
    """A child that exists only while there are studies, so that an idle server holds no memory for them."""

    def __init__(self) -> None:
        self._child: _Child | None = None
        self._used_at = 0.0

    def take(self, step: Step, tell: Tell) -> Done | Failed | None:
        self._child, outcome = self._child or _Child(), None
        try:
            outcome = self._child.take(step, tell)
            return outcome
        finally:
            self._used_at = time.monotonic()
            if outcome is None:  # it may be in the middle of the step
                self._end_child()

    def _end_child(self) -> None:
        if self._child:
            self._child.end()
        self._child = None

    def work(self) -> bool:
        if time.monotonic() > self._used_at + _LINGER_SECONDS:
            self._end_child()
        return run_next_step(self)


lane = Lane("studies", _OnDemand().work)
