"""The process that works out studies. It has an interpreter of its own, and the least claim on a processor.

It only reads the database: a lock that it held while others run would hold up every write. Steps come on its
standard input and answers go to its standard output, as a line of JSON each.
"""

import gc
import os
import queue
import sys
import threading
import time
from typing import BinaryIO

import django
import msgspec

_NICENESS = 10
_TELL_EVERY_SECONDS = 0.2
_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # at the default of 700, a large world is walked again and again


def main() -> None:
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever a library prints is no answer
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[lines], daemon=True).start()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    django.setup()
    _answer(lines, answers)


def _listen(lines: "queue.SimpleQueue[bytes]") -> None:
    for line in sys.stdin.buffer:
        lines.put(line)
    os._exit(0)  # the worker has gone, however it died


def _answer(lines: "queue.SimpleQueue[bytes]", answers: BinaryIO) -> None:
    from scheduler.worker.study_steps import Step, Student

    student, told_at = Student(), 0.0

    def send(message: object) -> None:
        answers.write(msgspec.json.encode(message) + b"\n")
        answers.flush()

    def tell(share: float) -> bool:
        nonlocal told_at
        if time.monotonic() > told_at + _TELL_EVERY_SECONDS:
            told_at = time.monotonic()
            send(float(share))
        return True  # a study is cancelled by ending this process

    while True:
        send(student.take(msgspec.json.decode(lines.get(), type=Step), tell))


if __name__ == "__main__":
    main()
