"""What all pages do alike: read one consistent state, and answer a poll with 204 while it is unchanged."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from time import time_ns
from typing import Any
from zlib import crc32

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import patch_cache_control
from django.utils.functional import SimpleLazyObject
from django.views.decorators.http import require_safe

from cluster import history, models
from cluster.mirror.absences import gaps_between
from cluster.mirror.status import MirrorStatus, read_status
from cluster.spec.base import SECOND
from cluster.spec.errors import NotFound
from cluster.spec.sight import is_confined, sight
from cluster.spec.times import moment
from cluster.transactions import reading
from dashboard.pages.listing import exported
from scheduler.alerts.outbox import undelivered
from scheduler.queries import Snapshot, all_stalls, queue_age_ns, snapshot_at

Context = dict[str, Any]
_PATIENCE = 10 * SECOND  # with an evaluation that no worker takes


@dataclass(frozen=True)
class Frame:
    """What every page says about the cluster as a whole."""

    epoch: str
    index: int
    mirror: MirrorStatus | None
    paused: bool
    worker_away: bool
    stalls: int = 0  # how many, on a page that shows them: time alone can bring one
    failing_rules: tuple[str, ...] = ()  # alert rules, on the page that tells of them

    @property
    def version(self) -> str:
        """A mirror's heartbeat alone changes no page."""
        status = self.mirror
        mirror = status and (status.is_current(time_ns()), status.progress, status.gaps, status.polling)
        notices = self.paused, self.worker_away, self.failing_rules
        rest = self.epoch, notices, mirror, self.stalls, sorted(sight.get() or ())
        return f"{self.index}-{crc32(repr(rest).encode()):x}"


def read_frame(*, stalls: bool = False) -> Frame:
    ledger = models.Ledger.read()
    mirror = (read_status() or MirrorStatus(ledger.mirror_of)) if ledger.mirror_of else None
    paused = ledger.config.pause_eval_broker
    away = not mirror and not paused and not history.viewed() and queue_age_ns(time_ns()) > _PATIENCE
    return Frame(ledger.epoch, ledger.index, mirror, paused, away, len(all_stalls()) if stalls else 0)


def current_snapshot() -> Snapshot:
    return snapshot_at(models.Ledger.read())


@reading()
def show(request: HttpRequest, template: str, context: Context, status: int = 200) -> HttpResponse:
    common = {
        "frame": context.get("frame") or read_frame(),
        "confined": is_confined(),
        "fleet": SimpleLazyObject(lambda: current_snapshot().fleet),
    }
    response = render(request, f"pages/{template}.html", common | context, status=status)
    patch_cache_control(response, private=True, no_cache=True)
    return response


def _export(context: Context) -> HttpResponse:
    """A file has no place for a notice, so its name tells of a past moment, and of a mirror that is not up to date."""
    response, mirror = exported(context), read_status()
    if past := history.viewed():
        ending = f"-at-{moment(past.time):%Y%m%dT%H%M%SZ}" + "-stale" * bool(gaps_between(past.time, past.time))
    else:
        ending = "-stale" * bool(mirror and mirror.doubt(time_ns()))
    response["Content-Disposition"] = response["Content-Disposition"].replace(".csv", f"{ending}.csv")
    return response


def live(
    template: str, *, stalls: bool = False, alerts: bool = False
) -> Callable[[Callable[..., Context]], Callable[..., HttpResponse]]:
    """Makes a view of a function that gives the template's context. The flags say what else the page shows."""

    def decorate(gather: Callable[..., Context]) -> Callable[..., HttpResponse]:
        @wraps(gather)
        @reading()
        def view(request: HttpRequest, **names: str) -> HttpResponse:
            frame = read_frame(stalls=stalls)
            if alerts and not history.viewed():
                frame = replace(frame, failing_rules=tuple(undelivered()))
            if request.headers.get("X-Seen") == frame.version:
                return HttpResponse(status=204)
            try:
                context = gather(request, **names) | {"frame": frame}
                return _export(context) if request.GET.get("format") == "csv" else show(request, template, context)
            except NotFound as error:
                return show(request, "missing", {"problem": error, "frame": frame}, 404)

        return require_safe(view)

    return decorate
