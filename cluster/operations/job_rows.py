"""Keeps each job's row saying where the job stands, so that lists read one table."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec
from django.db.models import Count

from cluster import models
from cluster.models import select_of_jobs
from cluster.models.stored import Columns, batches, to_text
from cluster.spec.base import JobKey
from cluster.spec.evaluation import DISCONNECT_TIMEOUT
from cluster.spec.standing import Children, Facts, JobListing, Outcome, Placement, Tally, listing_of, placement_of

_JOBS = """
    SELECT document, outcome_document, listing_document, placement_document, waiting_since, coalesce((
        SELECT status FROM cluster_deployment WHERE namespace = job.namespace AND job_id = job.job_id
        AND job_version = job.version ORDER BY create_index DESC LIMIT 1
    ), '') FROM cluster_job AS job WHERE {jobs}
"""
_ALIKE = "namespace, job_id, task_group, job_version, desired_status, client_status"
_TALLIES = f"SELECT {_ALIKE}, count(*) FROM cluster_allocation WHERE {{jobs}} GROUP BY {_ALIKE}"
_OPEN = f"""
    SELECT namespace, job_id, uuid, status, wait_until, waiting_since FROM cluster_evaluation
    WHERE {{jobs}} AND status IN ('pending', 'blocked') AND triggered_by <> '{DISCONNECT_TIMEOUT}'
    ORDER BY +create_index
"""


class _Row(NamedTuple):
    job: str
    outcome: str
    listing: str
    placement: str
    waiting_since: int
    deployment: str


def refresh_standings(jobs: Mapping[JobKey, Outcome | None], index: int, now: int) -> bool:
    """Derives the standing of these jobs and of their parents. Says whether any changed."""
    changed = False
    parents: dict[JobKey, Outcome | None] = {}
    for batch in batches(jobs):
        rows = [_Row(*row) for row in select_of_jobs(_JOBS, batch)]
        facts = [_stored_facts(row, jobs) for row in rows]
        _gather({one.job.key: one for one in facts})
        amended = [columns for row, one in zip(rows, facts, strict=True) if (columns := _amended(row, one, index, now))]
        models.Job.amend(amended)
        changed |= bool(amended)
        parents |= {(one.job.namespace, one.job.parent_id): None for one in facts if one.job.parent_id}
    return (bool(parents) and refresh_standings(parents, index, now)) or changed


def _stored_facts(row: _Row, outcomes: Mapping[JobKey, Outcome | None]) -> Facts:
    job = models.Job.decoder.decode(row.job)
    return Facts(job, outcomes[job.key] or msgspec.json.decode(row.outcome, type=Outcome), deployment=row.deployment)


def _gather(facts: Mapping[JobKey, Facts]) -> None:
    for namespace, job_id, *tally in select_of_jobs(_TALLIES, facts):
        facts[namespace, job_id].tallies.append(Tally(*tally))
    for namespace, job_id, id, status, wait_until, since in select_of_jobs(_OPEN, facts):
        job = facts[namespace, job_id]
        if status == "blocked":
            job.blocked_eval, job.waiting_since = id, since
        elif wait_until:
            job.delayed = True
        else:
            job.evaluating = True
    _count_children([job for job in facts.values() if job.job.is_template])


def _count_children(parents: Collection[Facts]) -> None:
    for parent in parents:
        children = models.Job.objects.filter(namespace=parent.job.namespace, parent_id=parent.job.id)
        parent.children = Children(**dict(children.values_list("status").annotate(n=Count("*"))))
        stuck = children.filter(state="blocked")
        if newest := stuck.order_by("-pk").values_list("placement_document", flat=True).first():
            parent.stuck_launches, parent.why_stuck = stuck.count(), msgspec.json.decode(newest, type=Placement).summary


def _amended(row: _Row, facts: Facts, index: int, now: int) -> Columns | None:
    """The columns to set, or None where the row is right as it is."""
    placement = placement_of(facts)
    outcome_text, placement_text = to_text(facts.outcome), to_text(placement)
    if (outcome_text, placement_text) == (row.outcome, row.placement):
        stored = msgspec.json.decode(row.listing, type=JobListing)
        if stored == listing_of(facts, stored.modify_index):
            return None
    listing = listing_of(facts, index)
    explained = placement.state == "blocked" or (placement.state, placement.summary) == (
        "failed",
        facts.outcome.summary,
    )
    return {
        "stamp": index,
        "status": listing.status,
        "state": placement.state,
        "cause": facts.outcome.cause if explained else "",
        "missing": sum(group.missing for group in placement.groups.values()),
        "waiting_since": facts.waiting_since or (row.waiting_since or _stuck_since(facts, now) if explained else 0),
        "outcome_document": outcome_text,
        "listing_document": to_text(listing),
        "placement_document": placement_text,
        "namespace": facts.job.namespace,
        "job_id": facts.job.id,
    }


def _stuck_since(facts: Facts, now: int) -> int:
    """For a job that has no blocked evaluation to tell, and was not stuck before."""
    return now if facts.tallies and facts.deployment != "failed" else facts.job.submit_time
