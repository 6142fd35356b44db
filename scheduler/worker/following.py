"""Follows a real Nomad, and adds what Nomad doesn't say: why each stuck job is stuck, node by node."""

import logging
import os
import sys
import threading
import time
from dataclasses import dataclass
from itertools import islice

from django.db import connection
from django.db.models import Q
from msgspec.structs import replace

from cluster import models
from cluster.mirror.follower import Follower
from cluster.mirror.status import update_status
from cluster.mirror.target import read_target
from cluster.models import of_job
from cluster.operations import open_cluster, writing
from cluster.operations.scopes import CONFIG_TABLE
from cluster.spec.base import JobKey
from cluster.spec.standing import Outcome
from cluster.transactions import reading
from scheduler.explain.account import Account
from scheduler.explain.outcome import accounts_of, outcome_of, room_on_mirror, signature_of
from scheduler.explain.world import World
from scheduler.store.records import keep_record
from scheduler.store.worlds import read_world

log = logging.getLogger(__name__)

ROOM_FOUND = "Blocked in Nomad, though Placewise finds room"
_JOBS_A_ROUND = 10
_NEWEST_EVALUATIONS = 200
_REFRESH_SECONDS = 1  # at least, between two looks at the jobs that did not change themselves
_REST = 4  # and no sooner than this many times as long as the last look took
_ROOM = (models.Node.table, models.Allocation.table, models.Quota.table, models.Namespace.table, models.NodePool.table)
# A job that keeps an outcome is looked at too, since its cause may be over.
_EXPLAINED = Q(state="blocked") | Q(type__in=["system", "sysbatch"]) & ~Q(status="dead") | ~Q(outcome_document="{}")


def open_mirror(url: str) -> None:
    address = read_target(url, os.environ).address
    with writing("mirror"):
        open_cluster(mirror_of=address)
        update_status(address, connected=False, problem="", progress=None)


def start_following(url: str) -> None:
    sys.setswitchinterval(0.0005)  # at the default, a busy thread cuts the web to a tenth of its speed
    changed = threading.Event()
    follower = Follower(read_target(url, os.environ), changed.set)
    threading.Thread(target=follower.run, name="mirror", daemon=True).start()
    threading.Thread(target=_explain_for_ever, args=[changed], name="mirror explainer", daemon=True).start()


def _explain_for_ever(changed: threading.Event) -> None:
    explainer = Explainer()
    while changed.wait():
        changed.clear()
        try:
            if explainer.run_round():
                changed.set()
        except Exception:
            log.exception("The mirror's jobs could not be explained, and will be tried again")
            connection.close()
            explainer = Explainer()
            time.sleep(_REFRESH_SECONDS)


@dataclass
class _Finding:
    key: JobKey
    outcome: Outcome
    accounts: list[Account]
    signature: str = ""


class Explainer:
    """Keeps the outcomes of mirrored jobs current. Jobs that changed go before those whose cluster did."""

    def __init__(self) -> None:
        self._changed: dict[JobKey, None] = {}
        self._stale: dict[JobKey, None] = {}
        self._seen_index = self._refreshed_index = 0
        self._refresh_at = 0.0

    def run_round(self) -> bool:
        """Explains a few jobs, and says whether more are waiting."""
        began = time.monotonic()
        with reading():
            self._note_changes(began)
            waiting = self._changed or self._stale
            keys = list(islice(waiting, _JOBS_A_ROUND))
            if not keys:
                return False
            world = read_world()
            findings = [_finding(world, row) for row in models.Job.objects.filter(models.of_jobs(keys))]
        _store(findings, world)
        if waiting is self._stale:
            self._refresh_at += _REST * (time.monotonic() - began)
        for key in keys:
            self._changed.pop(key, None)
            self._stale.pop(key, None)
        return bool(self._changed or self._stale)

    def _note_changes(self, now: float) -> None:
        ledger = models.Ledger.read()
        keys = models.Job.objects.filter(_EXPLAINED).values_list("namespace", "job_id")
        if ledger.index_of(models.Job.table, models.Evaluation.table) > self._seen_index:
            changed = [*_newly_failed(self._seen_index), *keys.filter(stamp__gt=self._seen_index)]
            self._changed = dict.fromkeys(changed) | self._changed
            self._seen_index = ledger.index
        moved = ledger.index_of(*_ROOM, CONFIG_TABLE, models.Evaluation.table) > self._refreshed_index
        if moved and not self._stale and now >= self._refresh_at:
            self._stale = dict.fromkeys(keys.all())
            self._refreshed_index, self._refresh_at = ledger.index, now + _REFRESH_SECONDS


def _newly_failed(since: int) -> list[JobKey]:
    """Only the newest evaluations are read, since no index finds them by stamp. A refresh comes to any others."""
    newest = models.Evaluation.objects.order_by("-create_index")[:_NEWEST_EVALUATIONS]
    rows = newest.values_list("namespace", "job_id", "has_failures", "stamp")
    return [(namespace, id) for namespace, id, failed, stamp in rows if failed and stamp > since]


def _finding(world: World, row: models.Job) -> _Finding:
    """One job that can't be planned halts no other."""
    blocked = row.state == "blocked"
    if not blocked and (not row.spec.on_every_node or row.status == "dead"):
        return _Finding(row.key, Outcome(), [])
    try:
        plan = world.plan(world.state(row.key))
        accounts = accounts_of(plan)
        outcome = outcome_of(plan, accounts)
    except Exception:
        log.exception("Job %r could not be explained", row.job_id)
        return _Finding(row.key, Outcome(summary=f"Placewise failed to explain {row.job_id}: see its log."), [])
    if blocked and not plan.missing:
        outcome = replace(outcome, queued=dict(plan.placed), summary=room_on_mirror(plan), cause=ROOM_FOUND)
        return _Finding(row.key, outcome, [])
    return _Finding(row.key, outcome, accounts, signature_of(plan))


def _store(findings: list[_Finding], world: World) -> None:
    with writing("mirror") as write:
        for finding in findings:
            write.conclude(finding.key, finding.outcome)
            if finding.accounts:
                _record(finding, world)


def _record(finding: _Finding, world: World) -> None:
    """For the job's newest failure, once; and for its blocked evaluation, whenever the reasons change."""
    failures = models.Evaluation.objects.filter(of_job(finding.key), has_failures=True).order_by("-create_index")
    ran, blocked = failures.filter(status="complete").first(), failures.filter(status="blocked").first()
    for row in filter(None, [None if ran and ran.records.exists() else ran, blocked]):
        keep_record(row.spec, finding.accounts, finding.outcome, finding.signature, world.snapshot.fleet, world.now)
