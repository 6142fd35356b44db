"""Studies of capacity. They change nothing in the cluster, so viewers may ask, and a mirror answers."""

from typing import Any, ClassVar

from django.http import HttpResponse
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request

from cluster import models
from cluster.spec.base import Document
from cluster.transactions import reading
from dashboard.access import Role
from dashboard.access.studies import may_end
from dashboard.api.endpoint import Endpoint
from dashboard.capacity.offers import with_offers_read
from dashboard.server.errors import plain
from scheduler.queries import snapshot_at, study_report, study_stub, study_stubs
from scheduler.studies.shapes import Question, admit_question
from scheduler.studies.shapes.report import Busy, StudyReport, StudyStub
from scheduler.worker.studying import cancel_study, delete_study, start_study


class Started(Document, frozen=True):
    id: str


class Studies(Endpoint):
    writer: ClassVar[Role] = "viewer"
    takes = Question  # type: ignore[assignment]

    def get(self, request: Request) -> list[StudyStub]:
        return study_stubs()

    def put(self, request: Request) -> Started:
        with reading():
            nodes = snapshot_at(models.Ledger.read()).fleet.nodes
        raw, warnings = with_offers_read(self.json, nodes)
        question = admit_question(raw, self.text("namespace"), models.Namespace.default_pool)
        return Started(start_study(question, request.user.get_username(), warnings))

    def handle_exception(self, exc: Exception) -> Any:
        return plain(str(exc), 429) if isinstance(exc, Busy) else super().handle_exception(exc)


class Study(Endpoint):
    writer: ClassVar[Role] = "viewer"
    parameters = ("purge",)

    def get(self, request: Request, id: str) -> StudyReport:
        return study_report(id)

    def delete(self, request: Request, id: str) -> HttpResponse:
        purge = self.flag("purge")
        if not may_end(request, study_stub(id)):
            raise PermissionDenied("Permission denied: it takes the operator role to end another user's study.")
        cancel_study(id, request.user.get_username())
        if purge:
            delete_study(id)
        return HttpResponse()
