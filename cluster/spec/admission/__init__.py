"""From a submitted job to a stored one: read it, fill in defaults, add what it implies, and validate it."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import replace

from cluster.spec.admission.connect import with_proxies
from cluster.spec.admission.defaults import with_defaults
from cluster.spec.admission.implied import implied_by, with_implied_constraints
from cluster.spec.admission.job_rules import job_problems
from cluster.spec.admission.size import size_problems
from cluster.spec.admission.warnings import not_modelled, warnings_for
from cluster.spec.base import Json
from cluster.spec.errors import Invalid
from cluster.spec.job import Job
from cluster.spec.limits import MAX_PROBLEMS
from cluster.spec.reading import folded, read, require_storable
from cluster.spec.sight import require_in_sight

__all__ = ["Admitted", "DefaultPool", "admit", "canonical", "implied_by", "not_modelled", "unwrap"]

DefaultPool = Callable[[str], str]  # a namespace's, for a job that names none


class Admitted(NamedTuple):
    job: Job
    warnings: list[str]


def unwrap(document: Any) -> Json:
    """The job in a request or a file, with or without the `Job` wrapper."""
    fields = folded(document)
    job = fields.get("job", document if fields.keys() & {"id", "name", "taskgroups"} else None)
    if not isinstance(job, dict):
        raise Invalid('Job must be specified: send an object such as {"Job": {"ID": "web", "TaskGroups": [...]}}')
    return job


def admit(raw: Json, *, namespace: str = "", default_pool: DefaultPool | None = None) -> Admitted:
    """The job as it would be stored. As in Nomad, a request's `namespace` wins over the job's own."""
    require_storable([raw, namespace])
    submitted = read(raw, Job, path="Job")
    _refuse_any(size_problems(submitted))
    job = _completed(submitted, raw, namespace, default_pool)
    require_in_sight(job.namespace)
    _refuse_any(size_problems(job))  # what was added counts too, or the stored job could not be submitted again
    _refuse_any(job_problems(job))
    return Admitted(job, warnings_for(job, submitted, raw))


def canonical(raw: Json) -> Job:
    """With its defaults filled in, valid or not."""
    return with_defaults(read(raw, Job, path="Job"), raw, "")


def completed(raw: Json, namespace: str = "", default_pool: DefaultPool | None = None) -> Job:
    """As `admit` would give it, valid or not."""
    return _completed(read(raw, Job, path="Job"), raw, namespace, default_pool)


def _completed(submitted: Job, raw: Json, namespace: str, default_pool: DefaultPool | None) -> Job:
    job = with_implied_constraints(with_proxies(with_defaults(submitted, raw, namespace)))
    if default_pool and not folded(raw).get("nodepool"):
        return replace(job, node_pool=default_pool(job.namespace))
    return job


def _refuse_any(problems: Iterator[str]) -> None:
    if found := list(islice(problems, MAX_PROBLEMS)):
        raise Invalid(*found)
