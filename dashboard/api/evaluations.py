"""Routes that read evaluations."""

import msgspec
from django.db.models import Q
from rest_framework.request import Request

from cluster import models
from cluster.models import of_job
from cluster.spec import evaluation as spec
from dashboard.api.endpoint import Endpoint, found
from dashboard.api.listing import BY_AGE, Listing, verbatim


class EvaluationList(Listing):
    tables = ("evaluations",)
    takes_filter = True

    def evaluations(self, *conditions: Q) -> list[spec.Evaluation]:
        return verbatim(self.page(models.Evaluation.objects.filter(*conditions), BY_AGE), spec.Evaluation)


class Evaluations(EvaluationList):
    parameters = ("job", "status")

    def get(self, request: Request) -> list[spec.Evaluation]:
        wanted = {
            column: self.text(name) for name, column in (("job", "job_id"), ("status", "status")) if self.text(name)
        }
        return self.evaluations(self.in_namespace(), self.prefixed("uuid"), Q(**wanted))


class OfJob(EvaluationList):
    def get(self, request: Request, id: str) -> list[spec.Evaluation]:
        return self.evaluations(of_job(self.key(id)))


class WithRelated(spec.Evaluation, frozen=True, omit_defaults=True):
    related_evals: list[spec.Evaluation] = []


class Evaluation(Endpoint):
    tables = ("evaluations",)
    parameters = ("related",)

    def get(self, request: Request, id: str) -> WithRelated:
        evaluation = found(models.Evaluation.known_as(id), "eval")
        self.as_of(evaluation.modify_index)
        related = _related(evaluation) if self.flag("related") else []
        return WithRelated(**msgspec.structs.asdict(evaluation), related_evals=related)


def _related(evaluation: spec.Evaluation) -> list[spec.Evaluation]:
    """All that its three links lead to."""
    seen, last = {evaluation.id: evaluation}, [evaluation]
    while links := {id for other in last for id in other.links} - seen.keys():
        last = models.Evaluation.where(models.in_sight(), uuid__in=links)
        seen |= {other.id: other for other in last}
    return list(seen.values())[1:]
