"""The write behind Apply, for a remedy and for a study's proposal alike."""

from collections.abc import Callable
from typing import NamedTuple

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from cluster import models, operations
from cluster.spec.errors import Refusal
from cluster.spec.job import Submission
from dashboard.pages.forecast import Forecast, OutcomeChanged, confirm

_CHANGED = "Nothing was applied: what this would do to running jobs has changed since you saw it. Review it again."


class Reviewed(NamedTuple):
    text: str
    forecast: Forecast
    file: Submission | None  # the job's, with the edit made in it


def apply_reviewed(request: HttpRequest, checked: Callable[[models.Ledger], Reviewed], origin: str) -> HttpResponse:
    """`checked` runs under the write lock, and raises if what was reviewed is out of date."""
    try:
        with operations.writing() as write:
            text, forecast, file = checked(write.ledger)
            confirm(request, forecast, write.ledger)
            operations.apply_change(change := forecast.change)
            if change.job and file:
                operations.keep_file(change.job.key, file)
    except OutcomeChanged:
        messages.error(request, _CHANGED)
        return redirect(request.get_full_path())
    except Refusal as refusal:
        messages.error(request, f"Nothing was applied: {refusal}.")
    else:
        messages.success(request, f"Applied: {text}.")
    return redirect(origin)
