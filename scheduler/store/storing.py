"""Writes what a pass decided, a few statements for all of it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cluster import models
from cluster.operations import Write
from cluster.spec.standing import Outcome
from cluster.spec.writes.state import Effects
from scheduler.core.decision import Decision
from scheduler.engine.snapshot import Snapshot
from scheduler.explain.account import Account
from scheduler.store.queue import Tries
from scheduler.store.records import keep_record


class Explained(NamedTuple):
    """A decision, with the words and the record of the evaluation that it ran, if any."""

    decision: Decision
    outcome: Outcome | None = None
    accounts: Sequence[Account] = ()
    signature: str = ""


def store(write: Write, results: Sequence[Explained], start: Snapshot, tries: Mapping[str, Tries]) -> bool:
    """`start` is the snapshot that the pass began with. Says whether that got anything done."""
    effects = Effects()
    for result in results:
        effects += result.decision.effects
    watched = [result.decision.watched for result in results if result.decision.watched]
    cleared = watched and models.Deployment.objects.filter(uuid__in=watched, stirred=True).update(stirred=False)
    write.store(effects)

    runs = [(run, result) for result in results if (run := result.decision.run)]
    models.Evaluation.amend(
        [
            {
                "tried_index": start.index,
                "tried_at": write.now,
                "attempts": 0,
                "demand": run.demand,
                "retries": tries[run.blocked_id].retries + 1 if run.blocked_id == run.evaluation.id else 0,
                "uuid": run.blocked_id,
            }
            for run, _ in runs
            if run.blocked_id
        ]
    )
    for run, result in runs:
        outcome = result.outcome or run.outcome
        write.conclude(run.evaluation.job_key, outcome)
        if result.accounts:
            keep_record(run.evaluation, result.accounts, outcome, result.signature, start.fleet, write.now)
    return bool(runs or cleared or write.tables)


def note_drains_seen(write: Write) -> None:
    write.ledger.drain_index = write.ledger.index
    write.ledger.save(update_fields=["drain_index"])


def note_attempt(write: Write, evaluation_id: str, attempts: int) -> None:
    models.Evaluation.amend([{"attempts": attempts, "tried_at": write.now, "uuid": evaluation_id}])
