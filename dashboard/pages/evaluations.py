"""The cluster's evaluations, and what one of them found."""

from django.db.models import Q
from django.http import HttpRequest

from cluster import models
from cluster.models.stored import starting_with
from cluster.spec.errors import NotFound
from dashboard.pages.allocations import allocation_page
from dashboard.pages.analysis import analyse
from dashboard.pages.listing import asked, filters, menu, paged
from dashboard.pages.live import Context, live
from dashboard.pages.remedies import NO_NODES
from dashboard.pages.stories import TRIGGERS, Story, metrics_of, stories_of
from dashboard.server.threads import question
from scheduler.queries import accounts_now, accounts_recorded, explain_evaluation, explain_job

_RESULTS = {
    "blocked": Q(status="blocked"),
    "fell short": Q(status="complete", has_failures=True),
    "failed": Q(status="failed"),
    "pending": Q(status="pending"),
    "succeeded": Q(status="complete", has_failures=False),
    "canceled": Q(status="canceled"),
}


@live("evaluations")
def evaluation_list(request: HttpRequest) -> Context:
    rows = models.Evaluation.objects.filter(
        _RESULTS.get(asked(request, "result"), Q()), **filters(request, "namespace", "triggered_by")
    )
    if words := asked(request, "q").strip():
        # On its own, the search by job reads only an index.
        of_jobs = models.Evaluation.objects.filter(job_id__icontains=words).values("pk")
        rows = rows.filter(Q(pk__in=of_jobs) | starting_with("uuid", words.lower()))
    page = paged(request, rows.order_by("-create_index", "-pk").values_list("pk", flat=True))
    found = models.Evaluation.objects.in_bulk(page)
    return {
        "page": page,
        "stories": [Story(found[pk].spec) for pk in page],
        "results": list(_RESULTS),
        "kept": filters(request, "result"),
        "menus": [
            menu(request, "namespace", "All namespaces", models.Namespace.objects.values_list("name", flat=True)),
            menu(request, "triggered_by", "All triggers", TRIGGERS),
        ],
    }


@question
@live("evaluation")
def evaluation(request: HttpRequest, id: str) -> Context:
    found = models.Evaluation.find(uuid=id)
    if found is None:
        raise NotFound(f"There is no evaluation {id}. Old ones are removed after a while.")
    row = models.Job.objects.filter(models.of_job(found.job_key)).first()
    explanation = explain_evaluation(found, NO_NODES)
    context = {
        "evaluation": found,
        "row": row,
        "story": stories_of(found.job_key, [found])[0],
        "explanation": explanation,
    }
    if row and asked(request, "view") == "now":
        now = explain_job(row.key, NO_NODES, remedies=False)
        analysis = analyse(request, accounts_now(row.key))
        return context | {"now": True, "summary": now.summary, "computed": now.time, "analysis": analysis}
    reported = metrics_of(id)
    analysis = analyse(request, accounts_recorded(found), reported)
    return context | {
        "summary": explanation.summary,
        "computed": explanation.time,
        "analysis": analysis,
        "reported": reported,
        "page": None if analysis else allocation_page(request, models.of_job(found.job_key) & Q(eval_id=id)),
    }
