"""Keeps each job's row saying where the job stands, so that lists read one table."""

from collections.abc import Collection, Mapping

import msgspec
from django.db.models import Count

from cluster import models
from cluster.models import of_jobs
from cluster.models.stored import Columns, batches, to_text
from cluster.spec.base import JobKey
from cluster.spec.evaluation import OPEN
from cluster.spec.standing import Children, Facts, JobListing, Outcome, Tally, listing_of, placement_of


def refresh_standings(jobs: Mapping[JobKey, Outcome | None], index: int) -> bool:
    """Derives the standing of these jobs and of their parents. Says whether any changed."""
    changed = False
    parents: dict[JobKey, Outcome | None] = {}
    for batch in batches(jobs):
        rows = list(models.Job.objects.filter(of_jobs(batch)))
        facts = {row.key: Facts(row.spec, jobs[row.key] or row.outcome) for row in rows}
        _gather(facts)
        amended = [columns for row in rows if (columns := _amended(row, facts[row.key], index))]
        models.Job.amend(amended)
        changed |= bool(amended)
        parents |= {(row.namespace, row.parent_id): None for row in rows if row.parent_id}
    return (bool(parents) and refresh_standings(parents, index)) or changed


def _gather(facts: Mapping[JobKey, Facts]) -> None:
    mine = of_jobs(facts)
    alike = ("namespace", "job_id", "task_group", "job_version", "desired_status", "client_status")
    for namespace, job_id, *tally in models.Allocation.objects.filter(mine).values_list(*alike).annotate(n=Count("*")):
        facts[namespace, job_id].tallies.append(Tally(*tally))
    evaluations = models.Evaluation.objects.filter(mine, status__in=OPEN).order_by("create_index")
    for namespace, job_id, id, status, wait_until, since in evaluations.values_list(
        "namespace", "job_id", "uuid", "status", "wait_until", "waiting_since"
    ):
        job = facts[namespace, job_id]
        if status == "blocked":
            job.blocked_eval, job.waiting_since = id, since
        elif wait_until:
            job.delayed = True
        else:
            job.evaluating = True
    deployments = models.Deployment.objects.filter(mine).order_by("create_index")
    for namespace, job_id, version, status in deployments.values_list("namespace", "job_id", "job_version", "status"):
        if facts[namespace, job_id].job.version == version:
            facts[namespace, job_id].deployment = status
    _count_children([job for job in facts.values() if job.job.is_template])


def _count_children(parents: Collection[Facts]) -> None:
    for parent in parents:
        children = models.Job.objects.filter(namespace=parent.job.namespace, parent_id=parent.job.id)
        parent.children = Children(**dict(children.values_list("status").annotate(n=Count("*"))))


def _amended(row: models.Job, facts: Facts, index: int) -> Columns | None:
    """The columns to set, or None where the row is right as it is."""
    placement = placement_of(facts)
    outcome_text, placement_text = to_text(facts.outcome), to_text(placement)
    if (outcome_text, placement_text) == (row.outcome_document, row.placement_document):
        stored = msgspec.json.decode(row.listing_document, type=JobListing)
        if stored == listing_of(facts, stored.modify_index):
            return None
    listing = listing_of(facts, index)
    return {
        "stamp": index,
        "status": listing.status,
        "state": placement.state,
        "cause": facts.outcome.cause if placement.state == "blocked" else "",
        "missing": sum(group.missing for group in placement.groups.values()),
        "waiting_since": facts.waiting_since,
        "outcome_document": outcome_text,
        "listing_document": to_text(listing),
        "placement_document": placement_text,
        "namespace": row.namespace,
        "job_id": row.job_id,
    }
