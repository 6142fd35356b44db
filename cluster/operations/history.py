"""Begins history, notes what no write announces, and lets old history go."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet

from cluster import models
from cluster.history import waits
from cluster.history.secrets import forget_task_messages
from cluster.models.past import PAST
from cluster.operations.write import CONFIG_TABLE, Write, writing
from cluster.spec.history import PLACEMENT

_ROWS_A_WRITE = 500


def keep_history(*, may_begin: bool = True) -> None:
    """Turns it on or off as the settings say. The ledger then tells every process."""
    with writing("scheduler") as write:
        if not settings.HISTORY_DAYS and write.ledger.history_from:
            write.ledger.history_from = 0
            models.Wait.objects.filter(end=0).update(end=write.ledger.time)
            write.changed(CONFIG_TABLE)
        elif settings.HISTORY_DAYS and not write.ledger.history_from and may_begin:
            write.ledger.history_from = write.index
            _open_waits(write)
            write.changed(CONFIG_TABLE)


def _open_waits(write: Write) -> None:
    stuck = models.Job.objects.exclude(cause="").defer("document", "listing_document")
    plights = {
        (*row.key, PLACEMENT): waits.Plight(row.cause, row.missing, row.placement.summary, row.waiting_since)
        for row in stuck
    }
    waits.note({}, plights, write.now)


def note_stalls(stalls: Mapping[waits.WaitKey, waits.Plight]) -> None:
    """All that there are now. They come and go with time, so no write can know."""

    def compared() -> tuple[dict[waits.WaitKey, waits.Open], dict[waits.WaitKey, waits.Plight | None]]:
        opened = waits.open_for_stalls()
        return opened, {**dict.fromkeys(opened), **stalls}

    if waits.differing(*compared()):
        with writing("scheduler") as write:
            if write.ledger.history_from:
                waits.note(*compared(), write.now)


def note_absence(start: int, end: int) -> None:
    """Of a mirror."""
    with writing("mirror") as write:
        if write.ledger.history_from and not models.Absence.objects.filter(end__gte=start).update(end=end):
            models.Absence.objects.create(start=start, end=end)


def forget_mirrored_messages() -> None:
    with writing("mirror"):
        forget_task_messages()


def sweep_history(before: int) -> Iterator[int]:
    """Keeps what it takes to answer from this time on. Makes one write for each step, and yields what it deleted."""
    with writing("scheduler") as write:
        ledger = write.ledger
        last = models.Commit.objects.filter(time__lte=before).order_by("-time", "-index").first()
        if ledger.history_from and last and last.index > ledger.history_from:
            ledger.history_from = last.index
            ledger.save(update_fields=["history_from"])
        first = models.Commit.objects.filter(index=ledger.history_from).first()
    index, began = (first.index, first.time) if first else (ledger.index + 1, ledger.time + 1)
    over = Q(end__gt=0, end__lt=max(began, before))
    # The first stretch stands for its episode, so it stays for as long as a later one does.
    lasting = models.Wait.objects.exclude(over).values("began")
    for rows in (
        *(past._default_manager.filter(until__lte=index) for past in PAST.values()),
        models.Commit.objects.filter(index__lt=index),
        models.Event.objects.filter(time__lt=max(began, before)),
        models.Wait.objects.filter(over).exclude(start__in=lasting),
        models.Absence.objects.filter(end__lt=began),
    ):
        yield from _sweep(rows)


def _sweep(rows: QuerySet[Any]) -> Iterator[int]:
    while ids := list(rows.values_list("pk", flat=True)[:_ROWS_A_WRITE]):
        with writing("scheduler"):
            rows.model._default_manager.filter(pk__in=ids).delete()
        yield len(ids)
