"""Which namespaces' names the reader of an answer may see. The scheduler itself always works on the whole cluster.

A sentence takes another job's name from `job_names`, and a document loses it in `veiled`.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from msgspec import Struct

from cluster.spec.base import JobKey
from cluster.spec.errors import OutOfSight
from cluster.spec.job import Job
from cluster.spec.rewriting import rewritten

T = TypeVar("T")
Sight = frozenset[str] | None  # None is every namespace

A_STRANGER = "a job in another namespace"
UNKNOWN = ""  # the namespace of a job that a record kept by its ID alone

sight: ContextVar[Sight] = ContextVar("sight", default=None)
_asked_about: ContextVar[set[str] | None] = ContextVar("namespaces asked about", default=None)


@contextmanager
def seeing(namespaces: Iterable[str] | None) -> Iterator[None]:
    """Inside, everything is worded and listed for a reader of these namespaces alone; with None, of all."""
    token = sight.set(None if namespaces is None else frozenset(namespaces))
    try:
        yield
    finally:
        sight.reset(token)


def is_confined() -> bool:
    return sight.get() is not None


def sees(namespace: str) -> bool:
    if (asked := _asked_about.get()) is not None:
        asked.add(namespace)
    return (namespaces := sight.get()) is None or namespace in namespaces


def require_in_sight(namespace: str) -> None:
    """Before anything in it is looked up, so that the answer is the same whatever exists there."""
    if (namespaces := sight.get()) is not None and namespace not in namespaces:
        yours = ", ".join(sorted(namespaces))
        raise OutOfSight(f"Permission denied: you have no role in namespace {namespace!r:.140}, only in {yours}")


def worded_twice(namespace: str, word: Callable[[], T]) -> tuple[T, T]:
    """For this reader, and for one confined to the namespace. `word` runs again only if it met another one."""
    token = _asked_about.set(asked := set[str]())
    try:
        first = word()
    finally:
        _asked_about.reset(token)
    if asked <= {namespace}:
        return first, first
    with seeing([namespace]):
        return first, word()


def strangers(keys: Iterable[JobKey]) -> str:
    """All of these jobs that the reader may not see, in one phrase. Empty if there are none."""
    unseen = {key for key in keys if not sees(key[0])}
    if any(namespace == UNKNOWN for namespace, _ in unseen):
        return "another job" if len(unseen) == 1 else f"{len(unseen)} other jobs"
    return f"{len(unseen)} jobs in other namespaces" if len(unseen) > 1 else A_STRANGER * len(unseen)


def job_names(keys: Iterable[JobKey], *, leading: bool = False) -> list[str]:
    """The strangers come first, so that no "and 4 more" hides them. `leading` ones start a sentence."""
    keys = list(keys)
    others = strangers(keys)
    return [*filter(None, [others.capitalize() if leading else others]), *(id for where, id in keys if sees(where))]


def job_name(key: JobKey) -> str:
    return job_names([key])[0]


def veiled(answer: T) -> T:
    """Without the structs of other namespaces. One that has a method `nameless` is replaced by what that gives."""
    return rewritten(answer, _has_namespace, _veil) if is_confined() else answer


def _has_namespace(kind: type[Struct]) -> bool:
    return "namespace" in kind.__struct_fields__


def _veil(value: Any, inside: Callable[[Any], Any]) -> Any:
    if value.namespace and not sees(value.namespace):
        return value.nameless() if hasattr(value, "nameless") else None
    return value if isinstance(value, Job) else inside(value)  # the namespaces inside a job are Consul's and Vault's
