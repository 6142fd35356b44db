"""Follows a real Nomad, and adds what Nomad doesn't say: why each stuck job is stuck, node by node."""

import logging
import os
import sys
import threading
import time
from dataclasses import dataclass
from itertools import islice

from django.db import connection
from msgspec.structs import replace

from cluster.mirror.follower import Follower
from cluster.mirror.status import update_status
from cluster.mirror.target import read_target
from cluster.operations import open_cluster, writing
from cluster.spec.base import JobKey
from cluster.spec.standing import Outcome
from cluster.transactions import reading
from scheduler.core.plans import plan_now
from scheduler.core.world import World
from scheduler.engine.plan import Plan
from scheduler.explain.account import Account
from scheduler.explain.assessment import assess
from scheduler.explain.outcome import cause_on_mirror, room_on_mirror, signature_of
from scheduler.store import mirrored
from scheduler.store.records import keep_record
from scheduler.store.source import read_world
from scheduler.worker.comparing import Comparer

log = logging.getLogger(__name__)

_JOBS_A_ROUND = 10
_REFRESH_SECONDS = 1  # at least, between two looks at the jobs that did not change themselves
_REST = 4  # and no sooner than this many times as long as the last look took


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
    comparer, explainer = Comparer(), Explainer()
    while changed.wait():
        changed.clear()
        try:
            if explainer.run_round() | comparer.run_round():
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
            findings = [_finding(world, job) for job in mirrored.statuses_of(keys)]
        _store(findings, world)
        if waiting is self._stale:
            self._refresh_at += _REST * (time.monotonic() - began)
        for key in keys:
            self._changed.pop(key, None)
            self._stale.pop(key, None)
        return bool(self._changed or self._stale)

    def _note_changes(self, now: float) -> None:
        indexes = mirrored.read_indexes()
        if indexes.of_jobs > self._seen_index:
            changed = [*mirrored.newly_failed(self._seen_index), *mirrored.jobs_to_explain(self._seen_index)]
            self._changed = dict.fromkeys(changed) | self._changed
            self._seen_index = indexes.latest
        if indexes.of_room > self._refreshed_index and not self._stale and now >= self._refresh_at:
            self._stale = dict.fromkeys(mirrored.jobs_to_explain())
            self._refreshed_index, self._refresh_at = indexes.latest, now + _REFRESH_SECONDS


def _finding(world: World, job: mirrored.Status) -> _Finding:
    """One job that can't be planned halts no other."""
    if not job.worth_planning:
        return _Finding(job.key, Outcome(), [])
    try:
        plan = plan_now(world, world.state(job.key))
        outcome, accounts, rerun = assess(world, plan)
    except Exception:
        log.exception("Job %r could not be explained", job.key[1])
        return _Finding(job.key, Outcome().saying("", f"Placewise failed to explain {job.key[1]}: see its log."), [])
    if rerun and not plan.failures:  # no evaluation of Nomad's saw that
        return _Finding(job.key, outcome, [])
    left_out = [] if job.blocked else _left_out(world, plan)
    if (job.blocked or left_out) and not plan.missing and not accounts:
        outcome = replace(outcome, unmatched=left_out, queued=dict(plan.placed))
        return _Finding(job.key, outcome.saying(cause_on_mirror(plan), room_on_mirror(plan)), [])
    return _Finding(job.key, outcome, accounts, signature_of(plan))


def _left_out(world: World, plan: Plan) -> list[str]:
    """The groups of a system job that a CSI volume has kept off every node until now. Nomad queued nothing for them."""
    job, rollout = plan.state.job, plan.state.deployment
    if (
        not (job and job.type == "system" and job.uses_csi)
        or world.queue.of_job(job.key)
        or (rollout and rollout.active)
    ):
        return []
    return sorted(
        plan.placed.keys() - {allocation.task_group for allocation in plan.state.allocations if allocation.live}
    )


def _store(findings: list[_Finding], world: World) -> None:
    with writing("mirror") as write:
        for finding in findings:
            write.conclude(finding.key, finding.outcome)
            for evaluation in mirrored.evaluations_to_record(finding.key) if finding.accounts else []:
                fleet = world.snapshot.fleet
                keep_record(evaluation, finding.accounts, finding.outcome, finding.signature, fleet, world.now)
