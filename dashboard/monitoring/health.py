"""Anyone may ask for the health, so it names nothing in the cluster and no address."""

import logging
import time

import msgspec

from cluster import models
from cluster.mirror.status import MirrorStatus, read_status
from cluster.spec.base import SECOND
from cluster.spec.standing import counted
from dashboard.monitoring.workers import SILENCE, living_workers
from dashboard.monitoring.writes import write_probe
from dashboard.server.errors import DATABASE_ERRORS

log = logging.getLogger(__name__)


class Part(msgspec.Struct):
    ok: bool
    message: str


class Health(msgspec.Struct):
    """In lower case, as in Nomad."""

    server: Part
    scheduler: Part


def read_health() -> Health:
    try:
        scheduling = _scheduling(models.Ledger.read())
    except DATABASE_ERRORS as error:
        log.error("The database failed a health check: %s", error)
        away = Part(False, "the database does not answer")
        return Health(away, away)
    if trouble := write_probe.trouble():
        return Health(Part(False, trouble), Part(False, trouble))
    return Health(Part(True, "ok"), scheduling)


def _scheduling(ledger: models.Ledger) -> Part:
    if ledger.mirror_of:
        doubt = (read_status() or MirrorStatus(ledger.mirror_of)).doubt(time.time_ns())
        return Part(not doubt, doubt or "following Nomad")
    if not (workers := living_workers()):
        return Part(False, f"no worker has been able to run a pass for {SILENCE // SECOND} seconds")
    paused = ", paused by the scheduler configuration" if ledger.config.pause_eval_broker else ""
    return Part(True, f"{counted(len(workers), 'worker')} running{paused}")
