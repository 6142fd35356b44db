from django.db import models


class Mirror(models.Model):
    """How the link to the followed Nomad is doing. One row, apart from the ledger so that a heartbeat is no write."""

    document = models.TextField()

    def __str__(self) -> str:
        return "Mirror status"
