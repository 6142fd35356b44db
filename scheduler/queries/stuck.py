"""What is stuck across the cluster."""

import msgspec
from django.db.models import Count, Min, Sum, Window
from django.db.models.functions import RowNumber

from cluster import models
from cluster.operations.jobs import stored_job
from cluster.spec.standing import Placement, counted
from cluster.transactions import reading
from scheduler.explain.answers import CauseGroup, ClusterRemedy, Stuck, StuckJob
from scheduler.explain.remedies import free_most
from scheduler.store.worlds import read_world

_CAUSES_SHOWN, _CAUSES_REMEDIED = 50, 20
_JOBS_SHOWN, _JOBS_REMEDIED = 10, 20  # of one cause


@reading()
def stuck_jobs(*, remedies: bool = True) -> Stuck:
    """Blocked jobs by cause, the commonest first; and for each cause, the change that frees the most."""
    blocked = models.Job.objects.filter(state="blocked")
    tallies = blocked.values_list("cause").annotate(jobs=Count("*"), lack=Sum("missing"), since=Min("waiting_since"))
    rows = list(tallies.order_by("-jobs", "since"))
    longest = blocked.annotate(place=Window(RowNumber(), partition_by="cause", order_by=["waiting_since", "pk"]))
    jobs: dict[str, list[StuckJob]] = {}
    columns = ("cause", "placement_document", "job_id", "namespace", "missing", "waiting_since")
    for cause, text, id, namespace, missing, since in (
        longest.filter(place__lte=_JOBS_SHOWN).order_by("place").values_list(*columns)
    ):
        jobs.setdefault(cause, []).append(
            StuckJob(id, namespace, missing, since, msgspec.json.decode(text, type=Placement).summary)
        )
    causes = [CauseGroup(cause, count, lack, since, jobs[cause]) for cause, count, lack, since in rows[:_CAUSES_SHOWN]]
    total = sum(row[1] for row in rows)
    summary = f"{counted(total, 'job')} {'is' if total == 1 else 'are'} blocked, by {counted(len(rows), 'cause')}."
    fixes = [(group, remedy_for(group.cause)) for group in (causes[:_CAUSES_REMEDIED] if remedies else [])]
    ranked = sorted(
        ((min(len(fix.frees), group.job_count), fix.places, fix) for group, fix in fixes if fix),
        key=lambda one: one[:2],
        reverse=True,
    )
    return Stuck(summary if total else "No job is blocked.", causes, [fix for *_, fix in ranked])


@reading()
def remedy_for(cause: str) -> ClusterRemedy | None:
    """The change that frees the most of the jobs with this cause."""
    alike = models.Job.objects.filter(state="blocked", cause=cause).order_by("waiting_since", "pk")
    keys = list(alike.values_list("namespace", "job_id")[:_JOBS_REMEDIED])
    return free_most(read_world(), cause, stored_job(keys[0]), keys[1:]) if keys else None
