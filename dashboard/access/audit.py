"""Puts changes to who may do what into the history. They are no writes to the cluster, so a mirror has them too."""

import time

from cluster import models
from cluster.spec.history import ACCESS


def note_access(text: str, by: str = "") -> None:
    """Never with a password or a token's secret."""
    if models.Ledger.read().history_from:
        models.Event.objects.create(time=time.time_ns(), kind=ACCESS, text=text, user=by)
