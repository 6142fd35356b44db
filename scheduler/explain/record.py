"""Accounts as compact bytes, which stay readable after nodes change or leave."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from cluster.spec.base import JobKey
from cluster.spec.node import Node
from scheduler.engine.findings import Finding, Need, Seen
from scheduler.engine.fleet import Numbers
from scheduler.engine.quotas import QuotaHit
from scheduler.explain.account import Account, Evidence
from scheduler.explain.answers import Holder
from scheduler.explain.spelling import Correction

FORMAT = 1  # the first byte. Raise it when the structs below change, and keep reading the old ones
_NEAREST_WITH_HOLDERS = 25  # nodes; the holders of ports and devices are kept for all
_INTEGERS = np.dtype("<i8")


class _Evidence(msgspec.Struct, omit_defaults=True):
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


class _Group(msgspec.Struct):
    job_key: JobKey
    group: str
    title: str
    missing: int
    desired: int
    purpose: str
    evidence: list[_Evidence]
    quota: list[tuple[QuotaHit, list[Holder]]]
    would_evict: Sequence[str]


class _Record(msgspec.Struct):
    ordinal_steps: bytes  # each node's ordinal less the one before: nearly all ones
    groups: list[_Group]


def encode(accounts: Sequence[Account], ordinals: Numbers) -> bytes:
    groups = [
        _Group(
            one.job_key,
            one.group,
            one.title,
            one.missing,
            one.desired,
            one.purpose,
            _pack_all(one),
            one.quota,
            one.would_evict,
        )
        for one in accounts
    ]
    record = _Record(_bytes(np.diff(ordinals, prepend=0)), groups)
    return bytes([FORMAT]) + zlib.compress(msgspec.msgpack.encode(record), 1)


def _bytes(numbers: NDArray[Any] | None) -> bytes:
    return b"" if numbers is None else numbers.astype(_INTEGERS).tobytes()


def _numbers(data: bytes) -> Numbers | None:
    return np.frombuffer(data, _INTEGERS) if data else None


def _pack_all(account: Account) -> list[_Evidence]:
    nearest = account.nearest_first[:_NEAREST_WITH_HOLDERS]
    packed = []
    for one in account.evidence:
        finding, stored = one.finding, _Evidence(one.need, one.implied_by, one.correction)
        packed.append(stored)
        if finding.passed.all():
            continue
        stored.passed = np.packbits(finding.passed).tobytes()
        stored.have, stored.each, stored.capacity = _bytes(finding.have), _bytes(finding.each), _bytes(one.capacity)
        stored.seen = finding.seen
        named = np.arange(len(account.nodes)) if one.need.check in ("port", "free_devices") else nearest
        stored.holders = {at: holders for at in named[~finding.passed[named]].tolist() if (holders := one.holders(at))}
    return packed


def decode(data: bytes, nodes_by_ordinal: Callable[[list[int]], Sequence[Node]]) -> list[Account]:
    if data[0] != FORMAT:
        raise ValueError(f"this record has format {data[0]}, and was stored by a later release")
    record = msgspec.msgpack.decode(zlib.decompress(data[1:]), type=_Record)
    nodes = nodes_by_ordinal(np.frombuffer(record.ordinal_steps, _INTEGERS).cumsum().tolist())
    return [
        Account(
            one.job_key,
            one.group,
            one.title,
            one.missing,
            one.desired,
            one.purpose,
            nodes,
            [_unpack(evidence, len(nodes)) for evidence in one.evidence],
            one.quota,
            one.would_evict,
        )
        for one in record.groups
    ]


def _unpack(stored: _Evidence, size: int) -> Evidence:
    have = _numbers(stored.have)
    if have is None:
        finding = Finding(stored.need, np.ones(size, np.bool_), np.zeros(size, np.int64))
    else:
        passed = np.unpackbits(np.frombuffer(stored.passed, np.uint8), count=size).astype(np.bool_)
        finding = Finding(stored.need, passed, have, stored.seen, _numbers(stored.each))
    capacity = _numbers(stored.capacity)
    return Evidence(finding, capacity, stored.implied_by, stored.correction, lambda at: stored.holders.get(at, []))
