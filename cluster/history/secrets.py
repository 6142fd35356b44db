"""Takes out of history what the present has been rid of."""

from django.db.models import Q
from msgspec.structs import replace

from cluster import models
from cluster.models import of_job
from cluster.models.past import PAST
from cluster.models.stored import batches, to_text, update_each
from cluster.spec.base import JobKey
from cluster.spec.withheld import stripped


def forget_secrets_of(key: JobKey) -> None:
    """People purge a job to be rid of its secrets. What stays of it is what a mirror would store."""
    versions = PAST[models.JobVersion]
    rows = [
        {"document": to_text(stripped(models.Job.decoder.decode(text))), "submission": "", "id": id}
        for id, text in versions._default_manager.filter(of_job(key)).values_list("pk", "document")
    ]
    update_each(versions._meta.db_table, ("id",), rows)
    forget_task_messages(of_job(key))


def forget_task_messages(*conditions: Q) -> None:
    kept = PAST[models.Allocation]._default_manager
    for ids in batches(list(kept.filter(*conditions, document__contains='"Events":[{').values_list("pk", flat=True))):
        found = kept.filter(pk__in=ids).values_list("pk", "document")
        rows = [{"document": _without_messages(text), "id": id} for id, text in found]
        update_each(kept.model._meta.db_table, ("id",), rows)


def _without_messages(text: str) -> str:
    allocation = models.Allocation.decoder.decode(text)
    states = {
        name: replace(state, events=[event.without_text() for event in state.events])
        for name, state in allocation.task_states.items()
    }
    return to_text(replace(allocation, task_states=states))
