"""The parts of studies as a queue. A worker leases one, so what a dead worker held falls to another."""

import time
from typing import NamedTuple

from django.db.models import Avg, QuerySet

from cluster.models import select
from cluster.spec.base import SECOND
from scheduler.store.studies import reports
from scheduler.store.studies.models import Study, StudyPart
from scheduler.store.studies.reports import changing

LEASE = 10 * SECOND
MOST_ATTEMPTS = 3
_SHARE_OF_PARTS = 0.9  # the rest is for joining them
_NEXT = """
    SELECT id, study_id, attempts FROM studies_studypart WHERE NOT done AND leased_until < %s
    ORDER BY study_id, id LIMIT 1
"""
_GIVEN_UP = f"Its worker died {MOST_ATTEMPTS} times, which may mean that the machine has too little memory for it."
_DRIFTED = "The cluster changed before all of it was read, and there is no history of the moment when it was asked."


class Lease(NamedTuple):
    part: int
    attempt: int
    study: Study  # without its result
    subject: str  # empty where it is to join what the others have `found`
    found: list[str]


def claim() -> Lease | None:
    """The first free part of the oldest study."""
    while rows := select(_NEXT, time.time_ns()):
        [(part, study_key, attempts)] = rows
        with changing():
            study = _locked(study_key)
            free = StudyPart.objects.filter(pk=part, attempts=attempts, done=False, leased_until__lt=time.time_ns())
            if study is None or not free.update(attempts=attempts + 1, leased_until=time.time_ns() + LEASE):
                continue  # another worker was quicker
            if attempts >= MOST_ATTEMPTS:
                reports.end(study.uuid, status="failed", summary=_GIVEN_UP)
                continue
            if study.status == "pending":
                Study.objects.filter(pk=study_key).update(status="running")
            subject = StudyPart.objects.values_list("subject", flat=True).get(pk=part)
        found = [] if subject else list(_others(study).order_by("pk").values_list("found", flat=True))
        return Lease(part, attempts + 1, study, subject, found)
    return None


def _locked(study_key: int) -> Study | None:
    """Every change to a study's parts locks the study first."""
    return Study.objects.select_for_update().defer("result").filter(pk=study_key).first()


def _others(study: Study) -> QuerySet[StudyPart]:
    """Than the one that joins them."""
    return StudyPart.objects.filter(study=study).exclude(subject="")


def _held(lease: Lease) -> QuerySet[StudyPart]:
    return StudyPart.objects.filter(pk=lease.part, attempts=lease.attempt)


def _update(lease: Lease, **fields: object) -> bool:
    """False if the lease is lost: the study has ended, or another worker has the part."""
    return bool(_locked(lease.study.pk) and _held(lease).update(**fields))


def renew(lease: Lease, progress: float) -> bool:
    with changing():
        if held := _update(lease, progress=progress, leased_until=time.time_ns() + LEASE):
            _note_progress(lease.study, 0 if lease.subject else progress)
        return held


def _note_progress(study: Study, of_joining: float) -> None:
    of_parts = _others(study).aggregate(mean=Avg("progress"))["mean"]
    share = min(round(_SHARE_OF_PARTS * of_parts + (1 - _SHARE_OF_PARTS) * of_joining, 3), 0.999)
    Study.objects.filter(pk=study.pk, progress__lt=share).update(progress=share)


def release(lease: Lease) -> None:
    """For another attempt, at once."""
    with changing():
        _update(lease, leased_until=0)


def finish_part(lease: Lease, found: str, index: int) -> None:
    with changing():
        if _update(lease, done=True, progress=1, found=found, index=index):
            _note_progress(lease.study, 0)
            if not _others(lease.study).filter(done=False).exists():
                StudyPart.objects.create(study=lease.study, subject="")


def finish_study(lease: Lease, result: str, summary: str, index: int, unix_ns: int) -> None:
    """`index` and `unix_ns` are of the moment that was read last."""
    with changing():
        if _update(lease, done=True):
            warnings = lease.study.warnings + [_DRIFTED] * _others(lease.study).exclude(index=index).exists()
            outcome = {"summary": summary, "result": result, "index": index, "time": unix_ns, "warnings": warnings}
            reports.end(lease.study.uuid, status="complete", progress=1, **outcome)


def fail(lease: Lease, why: str) -> None:
    with changing():
        if _update(lease, done=True):
            reports.end(lease.study.uuid, status="failed", summary=why)
