"""Finds a past moment, and has every query read it."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, NamedTuple

from django.db import connection

from cluster import models
from cluster.history.tables import as_of
from cluster.spec.base import MINUTE, SECOND
from cluster.spec.errors import Invalid
from cluster.spec.times import plain_time
from cluster.transactions import reading

_CLOCKS_DIFFER_BY = MINUTE


class Moment(NamedTuple):
    index: int  # type: ignore[assignment]  # of the last write before it
    time: int


_viewed: ContextVar[Moment | None] = ContextVar("viewed moment", default=None)


def viewed() -> Moment | None:
    """None in the present."""
    return _viewed.get()


def now() -> int:
    """The time that is being looked at."""
    return moment.time if (moment := viewed()) else time.time_ns()


def beginning() -> int:
    """The earliest time that can be asked about; 0 if there is none."""
    first = 'SELECT time FROM cluster_commit WHERE "index" = (SELECT history_from FROM cluster_ledger)'
    return next((began for (began,) in models.select(first)), 0)


def moment_at(unix_ns: int) -> Moment:
    with reading():
        _require_kept(unix_ns)
        if unix_ns > time.time_ns() + _CLOCKS_DIFFER_BY:
            raise Invalid(f"{plain_time(unix_ns)} is still to come: it is now {plain_time(time.time_ns())}")
        before = models.Commit.objects.filter(time__lte=unix_ns).order_by("-time", "-index")
        return Moment(before.values_list("index", flat=True)[0], min(unix_ns, time.time_ns()))


def moment_of(index: int) -> Moment:
    """Just after that write."""
    with reading():
        commit = models.Commit.objects.filter(index=index).first()
        _require_kept(commit.time if commit else -1)
        return Moment(index, commit.time if commit else 0)


def _require_kept(unix_ns: int) -> None:
    if not (began := beginning()):
        raise Invalid("There is no history: it is turned off, or the mirror has not yet read all of Nomad")
    if unix_ns < began:
        raise Invalid(f"That is before history begins, at {plain_time(began + SECOND - 1)}")


@contextmanager
def at(moment: Moment) -> Iterator[None]:
    """Inside, the cluster's tables are as they were then, and can't be written."""
    with reading():
        _require_kept(moment.time)  # retention may have passed it since
        wrapped = _as_viewed in connection.execute_wrappers
        with nullcontext() if wrapped else connection.execute_wrapper(_as_viewed), _viewing(moment):
            yield


def present() -> AbstractContextManager[None]:
    """For a look at today from inside `at`."""
    return _viewing(None)


@contextmanager
def _viewing(moment: Moment | None) -> Iterator[None]:
    token = _viewed.set(moment)
    try:
        yield
    finally:
        _viewed.reset(token)


def _as_viewed(execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
    moment = viewed()
    return execute(as_of(sql, *moment) if moment else sql, *rest)
