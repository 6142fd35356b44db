"""Stored studies: adding, reading, cancelling and deleting them. `parts` is the workers' side."""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import QuerySet

from cluster import models
from cluster.models.stored import to_text
from cluster.spec.errors import Invalid, NotFound
from cluster.spec.job import Job
from cluster.spec.rewriting import rewritten
from cluster.spec.withheld import stripped
from cluster.transactions import write_lock
from scheduler.core.world import World
from scheduler.store.studies.models import Study, StudyPart
from scheduler.studies.shapes import Question, Result
from scheduler.studies.shapes.report import UNFINISHED, Busy, StudyReport, StudyStub, title_of

MOST_UNFINISHED, MOST_UNFINISHED_A_USER = 20, 10
MOST_KEPT = 200
MOST_QUESTION_MB = 8
_UNREADABLE = "It was stored by another version of Placewise. Run it again."
_STUB_COLUMNS = [name for name in StudyStub.__struct_fields__ if name != "id"]


@contextmanager
def changing() -> Iterator[None]:
    """Not `writing`: that would take an index, wake every blocking query, and be refused on a mirror."""
    with write_lock, transaction.atomic():
        yield


def require_room(user: str) -> None:
    askers = list(Study.objects.filter(status__in=UNFINISHED).values_list("user", flat=True))
    if len(askers) >= MOST_UNFINISHED:
        raise Busy(f"{MOST_UNFINISHED} studies are under way already: wait for one to end, or cancel one")
    if user and askers.count(user) >= MOST_UNFINISHED_A_USER:
        raise Busy(f"You have {MOST_UNFINISHED_A_USER} studies under way: wait for one to end, or cancel one")


def add(world: World, question: Question, parts: Sequence[object], user: str, warnings: list[str]) -> str:
    """Of the moment that this world is at. Gives its ID."""
    if len(asked := to_text(question)) > MOST_QUESTION_MB * 2**20:
        raise Invalid(f"A study's question may take {MOST_QUESTION_MB} MB: give it fewer jobs or offers")
    with changing():
        require_room(user)
        study = Study.objects.create(
            uuid=str(uuid.uuid4()),
            kind=question.kind,
            title=title_of(question),
            user=user,
            index=world.snapshot.index,
            time=world.now,
            create_time=time.time_ns(),
            warnings=warnings,
            question=asked,
        )
        StudyPart.objects.bulk_create(StudyPart(study=study, subject=to_text(part)) for part in parts)
        _delete(list(_ended().order_by("-pk").values_list("pk", flat=True)[MOST_KEPT:]))
    return str(study.uuid)


def _ended() -> QuerySet[Study]:
    return Study.objects.exclude(status__in=UNFINISHED)


def _delete(keys: list[int]) -> None:
    Study.objects.filter(pk__in=keys).only("pk").delete()


def _stub_fields(row: dict[str, Any]) -> dict[str, Any]:
    return {"id": row["uuid"]} | {name: row[name] for name in _STUB_COLUMNS}


def study_stubs() -> list[StudyStub]:
    """The newest first."""
    return [StudyStub(**_stub_fields(row)) for row in Study.objects.order_by("-pk").values("uuid", *_STUB_COLUMNS)]


def survival_studies() -> dict[str, str]:
    """The node property of each, by its ID."""
    asked = Study.objects.filter(kind="survival").values_list("uuid", "question")
    return {id: msgspec.json.decode(question)["By"] for id, question in asked}


def _row(id: str, *more: str) -> dict[str, Any]:
    for row in Study.objects.filter(uuid=id).values("uuid", *_STUB_COLUMNS, *more):
        return dict(row)
    raise NotFound("study not found")


def study_stub(id: str) -> StudyStub:
    return StudyStub(**_stub_fields(_row(id)))


def study_report(id: str) -> StudyReport:
    row = _row(id, "question", "result")
    try:
        question = msgspec.json.decode(row["question"], type=Question)
        result = msgspec.json.decode(row["result"] or "null", type=Result | None)
    except msgspec.DecodeError:
        return StudyReport(**_stub_fields(row | {"status": "failed", "summary": _UNREADABLE}))
    return StudyReport(**_stub_fields(row), question=question, result=result)


def end(id: str, **outcome: object) -> None:
    """Unless it has ended. Whoever works on one of its parts finds that gone, and stops."""
    with changing():
        if Study.objects.filter(uuid=id, status__in=UNFINISHED).update(end_time=time.time_ns(), **outcome):
            StudyPart.objects.filter(study__uuid=id).delete()


def cancel(id: str, user: str) -> None:
    end(id, status="failed", canceled=True, summary=f"It was canceled by {user}." if user else "It was canceled.")


def delete(id: str) -> None:
    with changing():
        _delete(list(_ended().filter(uuid=id).values_list("pk", flat=True)))


def sweep_studies(cutoff: int) -> Iterator[int]:
    """Deletes those that ended before it, one at a time."""
    for key in list(_ended().filter(end_time__lt=cutoff).values_list("pk", flat=True)):
        with changing():
            _delete([key])
        yield 1


def forget_secrets_of_gone_jobs() -> None:
    """A prevention holds whole copies of the jobs that it edits, and people purge a job to be rid of its secrets."""
    for id in list(
        Study.objects.filter(kind="survival", result__contains='"TaskGroups"').values_list("uuid", flat=True)
    ):
        with suppress(NotFound):
            result = study_report(id).result
            if (cleared := rewritten(result, _is_job, _stripped_if_gone)) != result:
                with changing():
                    Study.objects.filter(uuid=id).update(result=to_text(cleared))


def _is_job(kind: type[msgspec.Struct]) -> bool:
    return kind is Job


def _stripped_if_gone(copy: Job, inside: object) -> Job:
    stored = models.Job.find(models.of_job(copy.key))
    return copy if stored and stored.create_index == copy.create_index else stripped(copy)
