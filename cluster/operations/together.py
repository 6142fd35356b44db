"""Lets requests that wait for the lock at the same time share one write, and so one wait for the disk."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django.db import connection

from cluster import history
from cluster.operations.write import Write, actor, writing
from cluster.spec.sight import sight
from cluster.transactions import write_lock

T = TypeVar("T")

_line: list["_Request"] = []  # the first leads the next write
_line_lock = threading.Lock()


@dataclass(eq=False)
class _Request:
    subject: Hashable
    work: Callable[[Write], Any]
    asker: Hashable = field(default_factory=lambda: (actor.get(), sight.get()))
    called: threading.Event = field(default_factory=threading.Event)  # to lead, or because it has left the line
    committed: list[Any] = field(default_factory=list)  # what its work gave


def write_together(subject: Hashable, work: Callable[[Write], T]) -> T:
    """As `work` in a write of its own: it returns once that is on disk. Don't hold `write_lock` outside a transaction.

    A write is shared only by one user's requests about different subjects. If it fails, each is tried alone.
    """
    if not connection.in_atomic_block and not history.viewed():
        request = _Request(subject, work)
        with _line_lock:
            _line.append(request)
            _line[0].called.set()
        request.called.wait()
        if request in list(_line):
            _lead(request)
        if request.committed:
            result: T = request.committed[0]
            return result
    with writing() as write:
        return work(write)


def _lead(first: _Request) -> None:
    group: dict[Hashable, _Request] = {first.subject: first}
    try:
        with write_lock:
            for request in list(_line):
                if request.asker == first.asker:
                    group.setdefault(request.subject, request)
            with writing() as write:
                results = [request.work(write) for request in group.values()]
        for request, result in zip(group.values(), results, strict=True):
            request.committed.append(result)
    except Exception:
        if len(group) == 1:
            raise
    finally:
        with _line_lock:
            _line[:] = [request for request in _line if request not in group.values()]
            for request in (*group.values(), *_line[:1]):
                request.called.set()
