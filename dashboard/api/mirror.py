"""How far a mirror can be trusted."""

import time

from rest_framework.request import Request

from cluster.mirror.status import Gap, read_status
from cluster.spec.base import Document
from cluster.spec.errors import NotFound
from dashboard.api.endpoint import Endpoint
from scheduler.queries import Agreement, agreement_with_nomad


class MirrorReply(Document, frozen=True):
    address: str
    stale: bool  # or not whole
    heard_at: int
    problem: str
    polling: str
    gaps: list[Gap]
    agreement: Agreement


class Mirror(Endpoint):
    """Its freshness, its gaps, and how often it agrees with Nomad. 404 unless this is a mirror."""

    def get(self, request: Request) -> MirrorReply:
        status = read_status()
        if status is None:
            raise NotFound("This is a cluster of its own, and no mirror")
        stale = bool(status.doubt(time.time_ns()))
        return MirrorReply(
            status.address,
            stale,
            status.heard_at,
            status.problem_told,
            status.polling,
            status.gaps,
            agreement_with_nomad(),
        )
