"""For the page of something that does not exist at the moment viewed: when it did."""

from typing import NamedTuple

from django.http import HttpRequest

from cluster import history, models
from cluster.models.stored import starting_with
from dashboard.pages.history.addresses import TICK, address_at, here
from dashboard.pages.history.subjects import REMOVALS, Subject, subject_in

_KEPT: dict[str, type[models.Allocation | models.Evaluation]] = {
    "allocations": models.Allocation,
    "evaluations": models.Evaluation,
}


class Sighting(NamedTuple):
    words: str  # that a time follows
    time: int
    label: str
    url: str


class Whereabouts(NamedTuple):
    subject: Subject  # whose timeline tells more
    sightings: list[Sighting]


def whereabouts_of(request: HttpRequest) -> Whereabouts | None:
    """None where history is off."""
    time = history.now()
    with history.present():
        if not history.beginning():
            return None
        subject, names = subject_in(request), request.resolver_match.kwargs if request.resolver_match else {}
        if subject != Subject():
            came = subject.events.filter(time__gt=time, kind__in=("submitted", "joined")).first()
            went = subject.events.filter(time__lte=time, kind__in=REMOVALS).last()
            came_at, went_at = came.time if came else 0, went.time if went else 0
        elif model := _KEPT.get(request.path.split("/")[1]):
            subject, came_at, went_at = _life_of(model, names.get("id", ""), time)
        else:
            came_at = went_at = 0
    page = here(request)
    sightings = [
        Sighting("It was removed at", went_at, "See it as it last was", address_at(page, went_at - TICK)),
        Sighting("It came later, at", came_at, "Go to that moment", address_at(page, came_at)),
    ]
    known = [sighting for sighting in sightings if sighting.time]
    return Whereabouts(subject if known else Subject(), known)


def _life_of(model: type[models.Allocation | models.Evaluation], id: str, time: int) -> tuple[Subject, int, int]:
    """Its job; when it came, if after that time; when it went, if before. Only allocations are kept by their ID."""
    named, kept = starting_with("uuid", id.lower()) & models.in_sight(), models.PAST[model]._default_manager
    if row := model.objects.filter(named).values_list("namespace", "job_id", "stamp").first():
        stamps = kept.filter(models.of_job(row[:2]), named).values_list("stamp", flat=True)
        came_at = _time_of(min([row[2], *stamps]))
        return Subject(row[:2]), came_at if came_at > time else 0, 0
    if model is models.Allocation and (
        lives := list(kept.filter(named).order_by("until").values_list("namespace", "job_id", "stamp", "until"))
    ):
        came_at, went_at = _time_of(lives[0][2]), _time_of(lives[-1][3])
        return Subject(lives[0][:2]), came_at if came_at > time else 0, went_at if went_at <= time else 0
    return Subject(), 0, 0


def _time_of(index: int) -> int:
    return models.Commit.objects.filter(index=index).values_list("time", flat=True).first() or 0
