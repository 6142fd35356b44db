"""Whom a change would harm. A form carries a digest of what its page showed, and its write holds the change to that."""

from dataclasses import dataclass
from typing import NamedTuple

from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from cluster import models
from cluster.models.stored import to_text
from cluster.spec.base import JobKey
from cluster.spec.change import Change
from cluster.spec.errors import Invalid, Refusal
from cluster.transactions import reading
from scheduler.explain.answers import JobImpact, WhatIf
from scheduler.queries import what_if

_TOO_LONG = "the dry run reached its limit of work before things came to rest"
_CHANGING = "the cluster changed during the dry run, which is too long to repeat while other writes wait. Try again"


class OutcomeChanged(Exception):
    """The harm that the change would do is not the harm that the page showed."""


class Harm(NamedTuple):
    stranded: int
    waiting: int
    evicted: int
    moved: int
    stopped: int
    replaced: int
    interrupted: bool


def harm_to(job: JobImpact) -> Harm:
    return Harm(job.stranded, job.waiting, job.evicted, job.moved, job.stopped, job.replaced, job.interrupted)


@dataclass(frozen=True)
class Forecast:
    """The dry run of a change, and the state that it ran on."""

    change: Change
    besides: JobKey | None  # a job whose own fate does not count as harm
    ledger: models.Ledger
    outcome: WhatIf | None
    problem: Refusal | None = None  # why it proves nothing. Such a change is not offered, and `confirm` refuses it

    @property
    def touched(self) -> list[JobImpact]:
        return [
            job for job in (self.outcome.jobs if self.outcome else []) if job.key != self.besides and not job.anyway
        ]

    @property
    def harmed(self) -> list[JobImpact]:
        return [job for job in self.touched if any(harm_to(job))]

    @property
    def digest(self) -> str:
        """For a form's field `harm`. Empty if nobody is harmed, so a form without the field agrees to no harm."""
        harms = sorted((job.namespace, job.id, *harm_to(job)) for job in self.harmed)
        # Keyed, or a guess at another namespace's job could be checked against it.
        return salted_hmac(__name__, to_text(harms), algorithm="sha256").hexdigest() if harms else ""


@reading()
def foresee(change: Change, besides: JobKey | None = None, *, under_lock: bool = False) -> Forecast:
    """Every writer waits for a dry run `under_lock`."""
    try:
        outcome = what_if(change, quick=under_lock)
    except Refusal as refusal:
        return Forecast(change, besides, models.Ledger.read(), None, refusal)
    return forecast_from(outcome, change, besides, _CHANGING if under_lock else _TOO_LONG)


def forecast_from(outcome: WhatIf, change: Change, besides: JobKey | None, if_cut_short: str = _TOO_LONG) -> Forecast:
    """Call it in the `reading()` that gave the outcome."""
    return Forecast(
        change, besides, models.Ledger.read(), outcome, Invalid(if_cut_short) if outcome.cut_short else None
    )


def confirm(request: HttpRequest, forecast: Forecast, ledger: models.Ledger) -> None:
    """Raises unless the change does the harm that the form showed. Call it in the write, before that stores anything.

    `forecast` is from just before the lock was taken, and `ledger` is the write's.
    """
    if _has_moved(forecast.ledger, ledger):
        forecast = foresee(forecast.change, forecast.besides, under_lock=True)
    if forecast.problem:
        raise forecast.problem
    if forecast.digest != request.POST.get("harm", ""):
        raise OutcomeChanged


def _has_moved(then: models.Ledger, now: models.Ledger) -> bool:
    """Evaluations alone do not count: a blocked one is stored again with each retry that fails as before."""
    moved = {table for table, index in now.tables.items() if index > then.index}
    return then.epoch != now.epoch or bool(moved - {models.Evaluation.table})
