"""Rows as they were before a write changed or deleted them. Each was current from its `stamp` up to its `until`."""

from collections.abc import Iterable

from django.db import models

from cluster.models.allocation import Allocation
from cluster.models.deployment import Deployment
from cluster.models.evaluation import Evaluation, Record
from cluster.models.job import Job, JobVersion
from cluster.models.node import Node
from cluster.models.scopes import Namespace, NodePool, Quota
from cluster.models.volume import Volume

_JOB = ("namespace", "job_id")


def columns_of(model: type[models.Model]) -> list[str]:
    return [str(field.column) for field in model._meta.fields if not field.primary_key]


def _past(model: type[models.Model], *lookups: tuple[str, ...], without: Iterable[str] = ()) -> type[models.Model]:
    """The same columns, none of them unique. `row` is the key that the row had."""
    fields: dict[str, models.Field[object, object]] = {}
    for field in model._meta.fields:
        if not field.primary_key and field.name not in without:
            kind = type(field.target_field if isinstance(field, models.ForeignKey) else field)
            fields[str(field.column)] = kind(null=field.null)
    name = f"past_{model._meta.model_name}"
    by_age = models.Index(name=f"{name}_age", fields=["until", "stamp" if "stamp" in fields else "time"])
    indexes = [by_age, *(models.Index(name=f"{name}_{key[-1]}", fields=[*key, "until"]) for key in lookups)]
    body = {"row": models.BigIntegerField(), "until": models.BigIntegerField(), **fields}
    meta = type("Meta", (), {"indexes": indexes, "default_permissions": ()})
    return type(f"Past{model.__name__}", (models.Model,), {**body, "Meta": meta, "__module__": __name__})


PAST: dict[type[models.Model], type[models.Model]] = {
    Node: _past(Node, ("uuid",)),
    Job: _past(Job, _JOB, without=["document"]),  # its standing changes often, and its version has the document
    JobVersion: _past(JobVersion, _JOB),
    Deployment: _past(Deployment, _JOB),
    Allocation: _past(Allocation, _JOB, ("uuid",), ("node_id",)),
    Evaluation: _past(Evaluation, _JOB),
    Record: _past(Record, ("evaluation_id",)),
    Namespace: _past(Namespace),
    NodePool: _past(NodePool),
    Quota: _past(Quota),
    Volume: _past(Volume),
}
