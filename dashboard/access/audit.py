"""Puts changes to users, tokens and alert rules into the history. No cluster is written, so a mirror has them too."""

import time

from cluster import models
from cluster.spec.history import ACCESS


def note_access(text: str, by: str = "") -> None:
    """Never with a password, a token's secret or an alert rule's URL."""
    if models.Ledger.read().history_from:
        models.Event.objects.create(time=time.time_ns(), kind=ACCESS, text=text, user=by)
