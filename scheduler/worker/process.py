"""A Celery worker with its tick, as a process of its own or as threads of the server."""

import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from django.conf import settings

from cluster.operations import committed
from cluster.operations.write import Origin
from scheduler.worker import alerts, studying
from scheduler.worker.lanes import Lane
from scheduler.worker.pulse import Pulse
from scheduler.worker.refreshing import Refresher
from scheduler.worker.tasks import app, pulse, run_lone_passes_here, run_pass, wake

Report = Callable[[Pulse], None]  # called after each tick

LANES: list[Lane] = [studying.lane, alerts.watcher, alerts.deliveries]

_TICK_SECONDS = 1
_GAP_SECONDS = 0.005  # between two passes, for other writes


def wake_workers_on_commit() -> None:
    committed.connect(_on_commit)


def _on_commit(origin: Origin, **_: Any) -> None:
    if origin == "user":
        wake()


def _tick_for_ever(report: Report) -> None:
    """Finds what no write announces: delays, deadlines and launches. It needs no broker, so it outlasts one."""
    refresher = Refresher()
    while True:
        more = run_pass(spare_time=True)
        report(pulse)
        if more and not settings.REDIS_URL:
            wake()
        if more:
            time.sleep(_GAP_SECONDS if settings.REDIS_URL else _TICK_SECONDS)
        else:
            refresher.spend(_TICK_SECONDS)


def _start(report: Report | None) -> dict[str, Any]:
    """Starts the threads beside a Celery worker, and gives its options. Without `report`, it runs no passes."""
    queues = [lane.queue for lane in LANES]
    for lane in LANES:
        lane.rouse()
    if report:
        queues.append(app.conf.task_default_queue)
        threading.Thread(target=_tick_for_ever, args=[report], name="tick", daemon=True).start()
    # Passes run one at a time, so a pool would only hold more snapshots. A lane's task returns at once.
    alone = {"pool_cls": "solo", "without_heartbeat": True, "without_mingle": True, "without_gossip": True}
    return {"queues": queues, **alone}


def start_embedded_worker(report: Report | None = None) -> None:
    """A mirror has no passes to report: its worker serves only the lanes."""
    sys.setswitchinterval(0.0005)  # at the default, a busy worker cuts the web to a tenth of its speed
    if report:
        run_lone_passes_here()
    threading.Thread(target=app.WorkController(**_start(report)).start, name="worker", daemon=True).start()


def run_worker(report: Report) -> None:
    """Until SIGINT or SIGTERM."""
    app.Worker(**_start(report), quiet=True, redirect_stdouts=False, loglevel="WARNING").start()
