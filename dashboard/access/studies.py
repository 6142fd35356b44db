"""Who may end a study."""

from django.http import HttpRequest

from dashboard.access.roles import may
from scheduler.studies.shapes.report import StudyStub


def may_end(request: HttpRequest, study: StudyStub) -> bool:
    return study.user == request.user.get_username() or may(request, "operator")
