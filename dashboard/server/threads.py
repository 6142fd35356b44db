"""Which threads answer a request. Reads, writes, questions and the health each have their own.

A question runs the scheduler or reads a job file, and may take seconds. Its view says so with `@question`.
"""

import asyncio
import hashlib
import logging
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

import msgspec
from django.conf import settings
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, resolve

from cluster import models
from dashboard.server.answers import Answer, Message, Receive, disconnection
from dashboard.server.paths import API, routed_path
from dashboard.server.questions import Question, Questions, Work
from scheduler.queries import Unwanted, while_wanted

log = logging.getLogger(__name__)

View = TypeVar("View", bound=Callable[..., Any])

READ_THREADS, WRITE_THREADS = 4, 8  # the more registrations wait at once, the more share a commit
HEALTH_SECONDS = 0.8
IS_WANTED = "placewise.is_wanted"  # its key in the WSGI environment
MAY_WAIT = "placewise.may_wait"  # set by the gate: its key in the ASGI scope, and in the WSGI environment
_READS = ("GET", "HEAD", "OPTIONS")
_LONGEST_PATH_CACHED = 300
# Any other header may bear on the answer, as those do that say who asks.
_IDLE_HEADERS = frozenset(
    b"accept-encoding accept-language connection keep-alive priority referer user-agent traceparent tracestate "
    b"x-amzn-trace-id x-cloud-trace-context x-forwarded-for x-real-ip x-request-id".split()
)
_SILENT = {"ok": False, "message": "the check did not end in time: the database or this server is stalled"}
_TOO_LATE = Answer(
    503, [(b"content-type", b"application/json")], msgspec.json.encode({"server": _SILENT, "scheduler": _SILENT})
)


def question(view: View) -> View:
    """Has a view answered on the question threads, whatever the method. If it goes on to write, it does so there.

    Only a page's POST may write.
    """

    @wraps(view)
    def while_its_client_waits(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        try:
            with while_wanted(request.META.get(IS_WANTED, _always)):
                return view(request, *args, **kwargs)
        except Unwanted:
            return HttpResponse(status=499)  # nobody gets it

    while_its_client_waits.is_question = True  # type: ignore[attr-defined]
    return cast(View, while_its_client_waits)


def _always() -> bool:
    return True


def _question_view(path: str) -> Hashable | None:
    try:
        view = resolve(path).func
    except Resolver404:
        return None
    return view if getattr(view, "is_question", False) else None


_question_view_cached = lru_cache(4096)(_question_view)


def is_question(path: str) -> bool:
    return _question_view(path) is not None


class Threads:
    def __init__(self) -> None:
        self._reads = ThreadPoolExecutor(READ_THREADS, "read")
        self._writes = ThreadPoolExecutor(WRITE_THREADS, "write")
        self._health = ThreadPoolExecutor(1, "health")
        self._questions = Questions(_state)

    async def answer(self, scope: Message, body: bytearray, receive: Receive, work: Work) -> Answer | None:
        """None if the client has gone."""
        method, path = scope["method"], routed_path(scope["path"], scope["raw_path"].decode("latin-1"))
        view = _question_view_cached(path) if len(path) <= _LONGEST_PATH_CACHED else _question_view(path)
        if view and method != "DELETE":
            if method in _READS or path.startswith(API):
                return await self._ask_until_gone(Question(view, work, _identity(scope, body)), receive)
            return await self._questions.ask(Question(view, work, None))
        loop = asyncio.get_running_loop()
        if path != settings.HEALTH_PATH:
            return await loop.run_in_executor(self._reads if method in _READS else self._writes, work, _always)
        try:
            return await asyncio.wait_for(loop.run_in_executor(self._health, work, _always), HEALTH_SECONDS)
        except TimeoutError:
            return _TOO_LATE

    async def _ask_until_gone(self, question: Question, receive: Receive) -> Answer | None:
        asking, gone = asyncio.create_task(self._questions.ask(question)), asyncio.create_task(disconnection(receive))
        try:
            await asyncio.wait([asking, gone], return_when=asyncio.FIRST_COMPLETED)
            return asking.result() if asking.done() else None
        finally:
            asking.cancel()
            gone.cancel()


def _identity(scope: Message, body: bytearray) -> Hashable:
    headers = tuple((name, value) for name, value in scope["headers"] if name not in _IDLE_HEADERS)
    target = scope["method"], scope["raw_path"], scope["query_string"], scope.get(MAY_WAIT)
    return target, headers, hashlib.sha256(body).digest()


def _state() -> Hashable | None:
    if settings.SIGN_IN:
        return None  # a revoked token or a lost role moves no index
    try:
        ledger = models.Ledger.read()
    except Error as error:
        log.debug("The ledger could not be read: %s", error)
        connection.close()
        return None
    return ledger.epoch, ledger.index
