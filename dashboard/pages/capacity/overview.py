"""The Capacity page: would we survive, and the way to the other studies."""

from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from cluster.transactions import reading
from dashboard.capacity.node_shapes import failure_properties
from dashboard.pages.capacity.forms import FORMS, StudyForm
from dashboard.pages.capacity.picture import picture_of, untried_picture
from dashboard.pages.capacity.polling import show_if_changed
from dashboard.pages.listing import asked, paged
from dashboard.pages.live import Context, current_snapshot
from scheduler.queries import study_report, study_stubs, survival_studies
from scheduler.studies.shapes.report import StudyStub, domain_noun
from scheduler.studies.shapes.survival import Survival

_STUDIES_A_PAGE, _MOST_PROPERTIES = 10, 6


class Card(NamedTuple):
    kind: str
    form: type[StudyForm]
    latest: StudyStub | None


@require_safe
@reading()
def capacity(request: HttpRequest) -> HttpResponse:
    studies = study_stubs()

    def gather() -> Context:
        latest = {study.kind: study for study in reversed(studies) if study.status != "failed"}
        cards = [Card(kind, form, latest.get(kind)) for kind, form in FORMS.items() if kind != "survival"]
        return _survival(request, studies) | {"cards": cards, "page": paged(request, studies, _STUDIES_A_PAGE)}

    return show_if_changed(request, "capacity", studies, gather)


def _survival(request: HttpRequest, studies: list[StudyStub]) -> Context:
    """The latest result for one property, and a newer study of it if that is under way or has failed."""
    fleet, property_of = current_snapshot().fleet, survival_studies()
    usual = fleet.once("failure properties", lambda: failure_properties(fleet.nodes))
    tried = [property_of[study.id] for study in studies if study.id in property_of]
    properties = list(dict.fromkeys([*usual[:-1][:_MOST_PROPERTIES], usual[-1], *tried[:_MOST_PROPERTIES]]))
    by = next(name for name in (asked(request, "by"), *tried, *properties) if name in properties)
    of_it = [study for study in studies if property_of.get(study.id) == by and not study.canceled]
    report = next((study_report(study.id) for study in of_it if study.status == "complete"), None)
    result = report.result if report and isinstance(report.result, Survival) else None
    return {
        "by": by,
        "noun": domain_noun(by),
        "properties": [(name, domain_noun(name)) for name in properties],
        "study": report if result else None,
        "result": result,
        "newer": of_it[0] if of_it and of_it[0].status != "complete" else None,
        "picture": picture_of(report.id, result) if report and result else untried_picture(fleet.nodes, by),
    }
