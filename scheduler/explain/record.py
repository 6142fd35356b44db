"""Accounts as compact bytes, which stay readable after nodes change or leave."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from cluster.spec.base import JobKey
from cluster.spec.node import Node
from cluster.spec.sight import UNKNOWN
from scheduler.engine.findings import Need, Seen
from scheduler.engine.fleet import Numbers
from scheduler.engine.quotas import QuotaHit
from scheduler.explain.account import Account
from scheduler.explain.answers import Holder
from scheduler.explain.checks import REGISTRY
from scheduler.explain.checks.base import Check
from scheduler.explain.spelling import Correction

# The first byte. Raise it when the structs below change, and keep reading the old ones.
# Format 1 is format 2 without `released` and `unhealthy`; format 2 is format 3 without a need's `names_node`.
FORMAT = 3
_NEAREST_WITH_HOLDERS = 25  # nodes
_INTEGERS = np.dtype("<i8")


class _Check(msgspec.Struct, omit_defaults=True):
    need: Need
    implied_by: str = ""
    correction: Correction | None = None
    # The rest is left out where every node passed.
    passed: bytes = b""
    have: bytes = b""
    each: bytes = b""
    capacity: bytes = b""
    seen: Sequence[Seen] | None = None
    holders: dict[int, list[Holder]] = {}
    released: dict[int, int] = {}
    unhealthy: dict[int, list[str]] = {}


class _Group(msgspec.Struct, omit_defaults=True):
    job_key: JobKey
    group: str
    title: str
    missing: int
    desired: int
    purpose: str
    checks: list[_Check] = msgspec.field(name="evidence")
    quota: list[tuple[QuotaHit, list[Holder]]]
    would_evict: Sequence[str]
    released: dict[str, int] = {}


class _Record(msgspec.Struct):
    ordinal_steps: bytes  # each node's ordinal less the one before: nearly all ones
    groups: list[_Group]


def encode(accounts: Sequence[Account], ordinals: Numbers) -> bytes:
    groups = [
        _Group(
            account.job_key,
            account.group,
            account.title,
            account.missing,
            account.desired,
            account.purpose,
            [_pack(check, account) for check in account.checks],
            account.quota,
            [id for _, id in account.would_evict],
            dict(account.released),
        )
        for account in accounts
    ]
    record = _Record(_bytes(np.diff(ordinals, prepend=0)), groups)
    return bytes([FORMAT]) + zlib.compress(msgspec.msgpack.encode(record), 1)


def _bytes(numbers: NDArray[Any] | None) -> bytes:
    return b"" if numbers is None else numbers.astype(_INTEGERS).tobytes()


def _numbers(data: bytes) -> Numbers | None:
    return np.frombuffer(data, _INTEGERS) if data else None


def _pack(check: Check, account: Account) -> _Check:
    stored = _Check(check.need, check.implied_by, check.correction)
    if check not in account.failed:
        return stored
    stored.passed = np.packbits(check.passed).tobytes()
    stored.have, stored.each, stored.capacity = _bytes(check.have), _bytes(check.each), _bytes(check.capacity)
    stored.seen, stored.released, stored.unhealthy = check.seen, dict(check.released), dict(check.unhealthy)
    named = np.arange(len(account.nodes)) if check.names_all_holders else account.nearest_first[:_NEAREST_WITH_HOLDERS]
    stored.holders = {at: holders for at in named[~check.passed[named]].tolist() if (holders := check.holders(at))}
    return stored


def decode(data: bytes, nodes_by_ordinal: Callable[[list[int]], Sequence[Node]]) -> list[Account]:
    if data[0] > FORMAT:
        raise ValueError(f"this record has format {data[0]}, and was stored by a later release")
    record = msgspec.msgpack.decode(zlib.decompress(data[1:]), type=_Record)
    nodes = nodes_by_ordinal(np.frombuffer(record.ordinal_steps, _INTEGERS).cumsum().tolist())
    return [
        Account(
            group.job_key,
            group.group,
            group.title,
            group.missing,
            group.desired,
            group.purpose,
            nodes,
            [_unpack(check, group.job_key, nodes) for check in group.checks],
            group.quota,
            [(UNKNOWN, id) for id in group.would_evict],
            released=group.released,
        )
        for group in record.groups
    ]


def _unpack(stored: _Check, job_key: JobKey, nodes: Sequence[Node]) -> Check:
    size, have = len(nodes), _numbers(stored.have)
    if have is None:
        passed, have = np.ones(size, np.bool_), np.zeros(size, np.int64)
    else:
        passed = np.unpackbits(np.frombuffer(stored.passed, np.uint8), count=size).astype(np.bool_)
    return REGISTRY[stored.need.check](
        stored.need,
        passed,
        have,
        stored.seen,
        _numbers(stored.each),
        job_key=job_key,
        nodes=nodes,
        capacity=_numbers(stored.capacity),
        implied_by=stored.implied_by,
        correction=stored.correction,
        holders=lambda at: stored.holders.get(at, []),
        released=stored.released,
        unhealthy=stored.unhealthy,
    )
