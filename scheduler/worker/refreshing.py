"""Keeps the stored words about stuck jobs true while the cluster changes around them."""

import logging
import time

from django.db import connection
from msgspec.structs import replace

from cluster.operations import writing
from cluster.spec.base import JobKey
from cluster.spec.standing import Outcome
from cluster.transactions import reading
from scheduler.core.plans import plan_now
from scheduler.core.world import World
from scheduler.explain.assessment import assess
from scheduler.store import explained
from scheduler.store.source import read_world
from scheduler.worker.pace import Pace

log = logging.getLogger(__name__)

_JOBS_A_ROUND = 32
_ROUND_SECONDS = 0.03
_REST = 3  # times as long as a round took, before the next
_BURST, _TURNS_IN_A_BURST = 10, 4


class Refresher:
    """Goes through the stuck jobs after any change that may bear on them. It plans outside the write lock."""

    def __init__(self) -> None:
        self._stale: list[JobKey] = []
        self._swept = "", 0  # the last change before the latest sweep began
        self._pace = Pace(_BURST, _TURNS_IN_A_BURST)

    def spend(self, seconds: float) -> None:
        """Takes that long."""
        end = time.monotonic() + seconds
        try:
            self._run_until(end)
        except Exception as error:
            log.warning("The reasons of stuck jobs will be refreshed later: %s", error)
            connection.close()
            self._swept = "", 0
        time.sleep(max(end - time.monotonic(), 0))

    def _run_until(self, end: float) -> None:
        """Rounds with rests between them, until the cluster changes. While writes stream in, only one now and then."""
        index = explained.last_bearing_change()[1]
        if not self._pace.takes_turn(index):
            return
        while True:
            began = time.monotonic()
            if not self.run_round():
                break
            time.sleep(max(min(_REST * (time.monotonic() - began), end - time.monotonic()), 0))
            if time.monotonic() >= end or explained.last_bearing_change()[1] != index:
                break

    def run_round(self) -> bool:
        """Refreshes a few jobs, and says whether it had any to."""
        with reading():
            if not self._stale and self._swept != (latest := explained.last_bearing_change()):
                self._stale, self._swept = explained.jobs_to_refresh(), latest
            if not self._stale:
                return False
            world = read_world()
            outcomes = self._reworded(world)
        if outcomes:
            with writing("scheduler") as write:
                for key in explained.unchanged_since(outcomes, world.snapshot.index):
                    write.conclude(key, outcomes[key])
        return True

    def _reworded(self, world: World) -> dict[JobKey, Outcome]:
        """Those that differ from what is stored. One job that can't be planned halts no other."""
        keys, outcomes = self._stale[:_JOBS_A_ROUND], {}
        stored, end = explained.standings_of(keys), time.monotonic() + _ROUND_SECONDS
        for key in keys:
            self._stale.remove(key)
            try:
                if key in stored and (new := _outcome_now(world, key, stored[key])) != stored[key].outcome:
                    outcomes[key] = new
            except Exception:
                log.exception("The reasons of job %r could not be refreshed", key[1])
            if time.monotonic() > end:
                break
        return outcomes


def _outcome_now(world: World, key: JobKey, stored: explained.Standing) -> Outcome:
    """The counts are a pass's to change, and so is a job that its next pass will take further."""
    plan = plan_now(world, world.state(key))
    now = assess(world, plan).outcome
    if stored.outcome.error or (stored.blocked and (plan.placements or not now.cause)):
        return stored.outcome
    return replace(stored.outcome, summary=now.summary, confined=now.confined, cause=now.cause, unmatched=now.unmatched)
