"""Keeps each job's row saying where the job stands, so that lists read one table."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec
from django.db.models import Count

from cluster import models
from cluster.history.chronicle import Chronicle, Move
from cluster.models import select_of_jobs
from cluster.models.stored import Columns, batches, to_text
from cluster.spec.base import JobKey
from cluster.spec.evaluation import DISCONNECT_TIMEOUT
from cluster.spec.events import Standing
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
_decode_listing, _decode_placement = msgspec.json.Decoder(JobListing).decode, msgspec.json.Decoder(Placement).decode


class _Row(NamedTuple):
    job: str
    outcome: str
    listing: str
    placement: str
    waiting_since: int
    deployment: str


def refresh_standings(jobs: Mapping[JobKey, Outcome | None], chronicle: Chronicle, index: int, now: int) -> list[Move]:
    """Derives the standing of these jobs and of their parents. Gives those that changed."""
    moves = []
    parents: dict[JobKey, Outcome | None] = {}
    for batch in batches(jobs):
        rows = [_Row(*row) for row in select_of_jobs(_JOBS, batch)]
        facts = [_stored_facts(row, jobs) for row in rows]
        _gather({known.job.key: known for known in facts})
        moved = [move for row, known in zip(rows, facts, strict=True) if (move := _move(row, known, index, now))]
        amended = [_columns(move, index) for move in moved]
        chronicle.before_storing(models.Job, amended)
        models.Job.amend(amended)
        moves += moved
        parents |= {(known.job.namespace, known.job.parent_id): None for known in facts if known.job.parent_id}
    return moves + refresh_standings(parents, chronicle, index, now) if parents else moves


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


def _move(row: _Row, facts: Facts, index: int, now: int) -> Move | None:
    """None where the row is right as it is."""
    placement = placement_of(facts)
    before = Standing(_decode_listing(row.listing), _decode_placement(row.placement)) if row.listing else None
    same = before and before.placement == placement and to_text(facts.outcome) == row.outcome
    if before and same and before.listing == listing_of(facts, before.listing.modify_index):
        return None
    explained = placement.state == "blocked" or (
        placement.state == "failed" and placement.summary == facts.outcome.summary
    )
    since = facts.waiting_since or (row.waiting_since or _stuck_since(facts, now) if explained else 0)
    after = Standing(listing_of(facts, index), placement)
    return Move(facts, before, after, facts.outcome.cause if explained else "", since)


def _columns(move: Move, index: int) -> Columns:
    listing, placement = move.after
    return {
        "stamp": index,
        "status": listing.status,
        "state": placement.state,
        "cause": move.cause,
        "missing": move.after.missing,
        "waiting_since": move.since,
        "outcome_document": to_text(move.facts.outcome),
        "listing_document": to_text(listing),
        "placement_document": to_text(placement),
        "namespace": listing.namespace,
        "job_id": listing.id,
    }


def _stuck_since(facts: Facts, now: int) -> int:
    """For a job that has no blocked evaluation to tell, and was not stuck before."""
    return now if facts.tallies and facts.deployment != "failed" else facts.job.submit_time
