"""Which threads answer a request. Reads, writes and questions each have their own, so none waits behind another kind.

A question runs the scheduler or reads a job file, and may take seconds. Its view says so with `@question`.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, TypeVar

from django.urls import Resolver404, resolve

View = TypeVar("View", bound=Callable[..., Any])

READ_THREADS = WRITE_THREADS = 4
# All threads share the interpreter's lock, so more would finish no more questions, and would slow the writes.
# With fewer, a job's page would sooner have to wait behind slow ones. tests/benchmarks/questions.py measures it.
QUESTION_THREADS = 4
_LONGEST_PATH_CACHED = 300


def question(view: View) -> View:
    """Has a view answered on the question threads, whatever the method. If it goes on to write, it does so there."""
    view.is_question = True  # type: ignore[attr-defined]
    return view


def is_question(path: str) -> bool:
    try:
        return getattr(resolve(path).func, "is_question", False)
    except Resolver404:
        return False


_is_question_cached = lru_cache(4096)(is_question)


class Threads:
    def __init__(self) -> None:
        self._reads = ThreadPoolExecutor(READ_THREADS, "read")
        self._writes = ThreadPoolExecutor(WRITE_THREADS, "write")
        self._questions = ThreadPoolExecutor(QUESTION_THREADS, "question")

    def for_request(self, method: str, path: str) -> ThreadPoolExecutor:
        if _is_question_cached(path) if len(path) <= _LONGEST_PATH_CACHED else is_question(path):
            return self._questions
        return self._reads if method in ("GET", "HEAD", "OPTIONS") else self._writes
