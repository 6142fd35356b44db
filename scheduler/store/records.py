"""Keeps and finds what each run of an evaluation saw on every node."""

from collections.abc import Sequence

from cluster import models
from cluster.models.stored import batches
from cluster.operations import writing
from cluster.spec.evaluation import Evaluation
from cluster.spec.node import Node
from cluster.spec.standing import Outcome
from scheduler.engine.fleet import Fleet
from scheduler.explain import record
from scheduler.explain.account import Account

_LATEST_KEPT = 20  # beside the first
_LONGEST_DETOUR = 10  # links followed in search of a record


def keep_record(
    ran: Evaluation, accounts: Sequence[Account], outcome: Outcome, signature: str, fleet: Fleet, now: int
) -> None:
    """A retry that fails as the run before it did adds nothing."""
    own = models.Record.objects.filter(evaluation_id=ran.id)
    if ran.status == "blocked":
        earlier = models.Record.objects.filter(evaluation_id__in=[ran.id, ran.previous_eval])
        if earlier.order_by("-pk").values_list("signature", flat=True).first() == signature:
            return
        ids = list(own.order_by("pk").values_list("pk", flat=True))
        if spent := ids[1 : -(_LATEST_KEPT - 1)]:
            with writing("scheduler") as write:
                write.chronicle.before_deleting(own.filter(pk__in=spent))
                own.filter(pk__in=spent).delete()
    data = record.encode(accounts, fleet.ordinals)
    own.create(
        evaluation_id=ran.id, time=now, summary=outcome.summary, cause=outcome.cause, signature=signature, data=data
    )


def record_for(evaluation: Evaluation) -> models.Record | None:
    """Its latest. One that has none and never ran to its end gives that of the evaluation that made or replaced it."""
    found: Evaluation | None = evaluation
    for _ in range(_LONGEST_DETOUR):
        if found is None:
            break
        latest = models.Record.objects.filter(evaluation_id=found.id).order_by("-pk").first()
        if latest or found.status not in ("blocked", "canceled"):
            return latest
        link = found.previous_eval if found.triggered_by == "queued-allocs" else found.canceled_for
        found = models.Evaluation.find(uuid=link)
    return None


def accounts_in(stored: models.Record, fleet: Fleet) -> list[Account]:
    def nodes(ordinals: list[int]) -> list[Node]:
        known = dict(zip(fleet.ordinals.tolist(), fleet.nodes, strict=True))
        for gone in batches(ordinal for ordinal in ordinals if ordinal not in known):
            known |= {row.pk: Node(row.uuid, row.name) for row in models.Node.ever.filter(pk__in=gone)}
        return [known[ordinal] for ordinal in ordinals]

    return record.decode(bytes(stored.data), nodes)
