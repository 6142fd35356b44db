"""Stored records keep opening. The bytes in records-format-1.json were written by a release: never write them anew."""

import base64
import json
import zlib
from pathlib import Path

import pytest

from cluster.spec.node import Node
from scheduler.explain import record
from scheduler.explain.funnel import NodeQuery, explain_group
from tests.support.failures import FAILURES, accounts

RELEASED = json.loads(Path(__file__).with_name("records-format-1.json").read_text(encoding="utf-8"))


def nodes(ordinals):
    return [Node(name, name) for name in ("abc"[ordinal - 1] for ordinal in ordinals)]


def worded(account):
    told = explain_group(account, NodeQuery())
    lines = [f"{told.verdict} | {told.cause} | {told.summary}"]
    lines += [f"{step.kind} {step.removed} | {step.reason} | {step.text}" for step in told.funnel]
    lines += [f"hint | {check.hint}" for check in told.checks if check.hint]
    lines += [f"quota | {hit.text}" for hit in told.quota]
    return lines + [f"{node.name} | {reason.text}" for node in told.nodes for reason in node.reasons]


@pytest.mark.parametrize("case", RELEASED)
def test_a_released_record_opens_and_is_worded(case):
    stored = record.decode(base64.b64decode(RELEASED[case]["record"]), nodes)
    assert [line for account in stored for line in worded(account)] == RELEASED[case]["words"]


@pytest.mark.parametrize("case", RELEASED)
def test_a_later_format_adds_nothing_where_it_has_nothing_to_say(case):
    cluster, job = FAILURES[case]
    written = record.encode(accounts(cluster, job), cluster.fleet.ordinals)
    released = base64.b64decode(RELEASED[case]["record"])
    assert written[0] == record.FORMAT
    assert zlib.decompress(written[1:]) == zlib.decompress(released[1:])  # builds of zlib compress differently


@pytest.mark.parametrize("case", FAILURES)
def test_a_record_explains_as_the_engine_did(case):
    cluster, job = FAILURES[case]
    fresh = accounts(cluster, job)
    stored = record.decode(record.encode(fresh, cluster.fleet.ordinals), nodes)
    assert [explain_group(account, NodeQuery()) for account in stored] == [
        explain_group(account, NodeQuery()) for account in fresh
    ]


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="format 4, and was stored by a later release"):
        record.decode(b"\x04", nodes)
