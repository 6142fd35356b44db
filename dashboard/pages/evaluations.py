"""The cluster's evaluations, and what one of them found."""

from bisect import bisect_left
from collections.abc import Iterator
from operator import itemgetter

from django.db.models import Q, QuerySet
from django.http import HttpRequest

from cluster import history, models
from cluster.models.stored import starting_with
from cluster.spec.base import HOUR, MINUTE
from cluster.spec.errors import NotFound
from dashboard.pages.allocations import allocation_page
from dashboard.pages.analysis import analyse
from dashboard.pages.export import Cells, Table, utc
from dashboard.pages.listing import asked, filters, full_id, menu, paged, worded_menu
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
_SPANS = {"15m": 15 * MINUTE, "1h": HOUR, "6h": 6 * HOUR, "1d": 24 * HOUR, "7d": 7 * 24 * HOUR}
_SPAN_WORDS = {"15m": "Last 15 minutes", "1h": "Last hour", "6h": "Last 6 hours", "1d": "Last day", "7d": "Last week"}
# What a row may say, beside its names.
_SAID = {
    **_RESULTS,
    **{words: Q(triggered_by=trigger) for trigger, said in TRIGGERS.items() for words in (trigger, said.lower())},
    "could not place": _RESULTS["fell short"],
    "a later evaluation took its place": _RESULTS["canceled"],
    "still to place": _RESULTS["blocked"],
}
_COLUMNS = "ID, Namespace, Job, Result, Trigger, By, What it did, Created (UTC)"
_LEAST_SAID = 3  # letters of a word
_MOST_LOOKED_UP = 20_000


@live("evaluations")
def evaluation_list(request: HttpRequest) -> Context:
    rows = models.Evaluation.seen().filter(
        _RESULTS.get(asked(request, "result"), Q()), **filters(request, "namespace", "triggered_by", "job_id")
    )
    if words := " ".join(asked(request, "q").split()):
        rows = rows.filter(_saying(words))
    if span := _SPANS.get(asked(request, "within")):
        rows = rows.filter(create_index__gte=_first_index_since(history.now() - span))
    rows = rows.order_by("-create_index", "-pk")
    page = paged(request, rows.values_list("pk", flat=True), table=Table("evaluations", _COLUMNS, lambda: _cells(rows)))
    found = models.Evaluation.objects.in_bulk(page)
    return {
        "page": page,
        "stories": [Story(found[pk].spec) for pk in page],
        "results": list(_RESULTS),
        "kept": filters(request, "result", "job_id"),
        "menus": [
            menu(request, "namespace", "All namespaces", models.Namespace.seen().values_list("name", flat=True)),
            worded_menu(request, "triggered_by", "All triggers", dict(sorted(TRIGGERS.items(), key=itemgetter(1)))),
            worded_menu(request, "within", "Any time", _SPAN_WORDS),
        ],
    }


def _saying(words: str) -> Q:
    # On its own, the search by name reads only an index. That pays unless it leaves many rows to look up.
    by_name = Q(job_id__icontains=words) | Q(namespace__iexact=words)
    named = models.Evaluation.objects.filter(by_name).values("pk")
    found = (by_name if named[_MOST_LOOKED_UP:].exists() else Q(pk__in=named)) | starting_with("uuid", words.lower())
    for said, rows in _SAID.items():
        if len(words) >= _LEAST_SAID and f" {words.lower()}" in f" {said}":
            found |= rows
    return found


def _first_index_since(unix_ns: int) -> int:
    """No column has the time that one was made, but it rises with the index."""
    in_order = models.Evaluation.objects.order_by("create_index")

    def is_recent(index: int) -> bool:
        row = in_order.filter(create_index__gte=index).first()
        return row is None or row.spec.create_time >= unix_ns

    newest = in_order.last()
    return bisect_left(range(newest.create_index + 1 if newest else 0), True, key=is_recent)


def _cells(rows: QuerySet[models.Evaluation]) -> Iterator[Cells]:
    for text in rows.values_list("document", flat=True).iterator():
        story = Story(found := models.Evaluation.decoder.decode(text))
        told = story.result, story.trigger, found.caused_by, story.deeds
        yield found.id, found.namespace, found.job_id, *told, utc(found.create_time)


@question
@live("evaluation")
def evaluation(request: HttpRequest, id: str) -> Context:
    id = full_id(models.Evaluation, id)
    found = models.Evaluation.find(models.in_sight(), uuid=id)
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
