"""Studies move no index, so their pages have a version of their own."""

from collections.abc import Callable, Sequence
from zlib import crc32

from django.http import HttpRequest, HttpResponse

from dashboard.pages.live import Context, read_frame, show
from scheduler.studies.shapes.report import StudyStub


def show_if_changed(
    request: HttpRequest, template: str, studies: Sequence[StudyStub], gather: Callable[[], Context]
) -> HttpResponse:
    frame = read_frame()
    states = [(study.id, study.status, study.progress) for study in studies]
    version = f"{frame.version}-{crc32(repr(states).encode()):x}"
    if request.headers.get("X-Seen") == version:
        return HttpResponse(status=204)
    return show(request, f"capacity/{template}", gather() | {"frame": frame, "version": version})
