"""Remedies: shown with their diffs, reviewed, and applied only if they are still what was reviewed."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from urllib.parse import urlencode

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.views.decorators.http import require_http_methods

from cluster import models
from cluster.models.stored import batches, to_text
from cluster.spec.base import JobKey
from cluster.spec.change import Change
from cluster.spec.errors import Invalid, NotFound
from cluster.spec.job import Submission
from cluster.transactions import reading
from dashboard.access import SEES_SECRETS, Role, may, rights_of
from dashboard.access.redaction import without_others_volumes
from dashboard.access.roles import refusal as refusal_of
from dashboard.clicks import once
from dashboard.pages.applying import Reviewed, apply_reviewed
from dashboard.pages.by_hand import ByHand, stored_file
from dashboard.pages.edits import Line, as_json
from dashboard.pages.forecast import foresee
from dashboard.pages.links import job_url
from dashboard.pages.listing import asked
from dashboard.pages.live import Context, live, show
from dashboard.pages.permissions import lack_for, sees_whole_jobs
from dashboard.server.threads import question
from scheduler.explain.answers import ClusterRemedy, Explanation, Remedy
from scheduler.queries import NodeQuery, explain_job, remedy_for

NO_NODES = NodeQuery(limit=0)
LONGEST_COPY = 150_000  # characters of JSON in a page
_OUTDATED = "the cluster or the job has changed since you reviewed that remedy"

AnyRemedy = Remedy | ClusterRemedy


@dataclass(frozen=True)
class Offer:
    remedy: Remedy
    by_hand: ByHand
    lines: list[Line]
    mark: str
    gains: list[tuple[str, int, int]] = field(default_factory=list)  # each group that it helps: places, and missing


@dataclass(frozen=True)
class _Found:
    """A remedy as Apply found it, before it took the lock."""

    reviewed: Reviewed
    replaces: list[object]


def mark_of(change: Change) -> str:
    """Names a change in an address. It is keyed, as a job holds secrets."""
    return salted_hmac(__name__, to_text(change), algorithm="sha256").hexdigest()[:20]


def advice_in(request: HttpRequest, explanation: Explanation, draft: Submission | None = None) -> Context:
    """The context of the remedies' template."""
    file, advice = draft or readable_file(request, (explanation.namespace, explanation.job_id)), []

    def offer(remedy: Remedy) -> Offer:
        by_hand = ByHand(remedy, file)
        return Offer(remedy, by_hand, by_hand.lines(request), mark_of(remedy.change))

    offers: dict[str, Offer] = {}  # one that helps several groups is listed once, under the first
    for name, group in explanation.groups.items():
        known = len(offers)
        for remedy in group.remedies:
            if (mark := mark_of(remedy.change)) not in offers:
                offers[mark] = offer(remedy)
            offers[mark].gains.append((name, remedy.places, group.missing))
        advice.append((name, list(offers.values())[known:], group.notes))
    for remedy in explanation.remedies:
        advice.append(("", [replace(offer(remedy), gains=[("", remedy.places, remedy.places)])], []))
    return {"advice": advice, "explanation": explanation}


def readable_file(request: HttpRequest, key: JobKey) -> Submission | None:
    return stored_file(key) if may(request, SEES_SECRETS, key[0]) else None


@question
@live("parts/remedies")
def remedies_for_job(request: HttpRequest, namespace: str, id: str) -> Context:
    return advice_in(request, explain_job((namespace, id), NO_NODES))


@question
@live("parts/first_remedy")
def first_remedy_for_job(request: HttpRequest, namespace: str, id: str) -> Context:
    context: Context = {"job_url": job_url(namespace, id)}
    if remedies := [remedy for remedy in _remedies_of((namespace, id)) if remedy.spares(asked(request, "spare"))]:
        mark = mark_of(remedies[0].change)
        context |= {"remedy": remedies[0], "url": reverse("pages:review-remedy", args=[namespace, id, mark])}
    return context


@question
@live("parts/fix")
def fix_for_cause(request: HttpRequest) -> Context:
    remedy = remedy_for(asked(request, "cause"))
    if remedy is None:
        return {}
    path = reverse("pages:review-fix", args=[mark_of(remedy.change)])
    return {"remedy": remedy, "url": f"{path}?{urlencode({'cause': remedy.cause})}"}


@question
@require_http_methods(["GET", "HEAD", "POST"])
def review_remedy(request: HttpRequest, namespace: str, id: str, mark: str) -> HttpResponse:
    return _review(request, mark, lambda: _remedies_of((namespace, id)), job_url(namespace, id), id)


@question
@require_http_methods(["GET", "HEAD", "POST"])
def review_fix(request: HttpRequest, mark: str) -> HttpResponse:
    cause = asked(request, "cause")
    return _review(request, mark, lambda: filter(None, [remedy_for(cause)]), reverse("pages:overview"), "Overview")


def _remedies_of(key: JobKey) -> list[Remedy]:
    with suppress(NotFound):
        explanation = explain_job(key, NO_NODES)
        return [*explanation.remedies, *(remedy for group in explanation.groups.values() for remedy in group.remedies)]
    return []


def _review(
    request: HttpRequest, mark: str, search: Callable[[], Iterable[AnyRemedy]], origin: str, origin_name: str
) -> HttpResponse:
    def find() -> AnyRemedy | None:
        return next((remedy for remedy in search() if mark_of(remedy.change) == mark), None)

    if request.method == "POST":
        return _apply(request, find, origin)
    context: Context = {"origin": origin, "origin_name": origin_name}
    with reading():
        remedy = find()
        return show(request, "review", context | (_preview(request, remedy) if remedy else {}))


def role_for(change: Change) -> Role:
    return "operator" if change.touches_cluster else "submitter"


def _apply(request: HttpRequest, find: Callable[[], AnyRemedy | None], origin: str) -> HttpResponse:
    if not rights_of(request).may_somewhere("submitter"):
        raise PermissionDenied(refusal_of(request, "submitter", None))
    with reading():  # the search and the dry run may take long, so they hold up no writer
        remedy = find()
        found = _found(remedy) if remedy else None
    if found and (lack := lack_for(request, role_for(found.reviewed.forecast.change), found.reviewed.forecast)):
        raise PermissionDenied(f"Permission denied: applying this takes {lack}.")
    # Also if it is no longer on offer: the first of two clicks may have applied it.
    return once(request, lambda: _write(request, found, origin))


def _found(remedy: AnyRemedy) -> _Found:
    change = remedy.change
    file = ByHand(remedy, stored_file(change.job.key) if change.job else None).edited_file
    return _Found(Reviewed(remedy.text, foresee(change), file), _replaced_by(change))


def _write(request: HttpRequest, found: _Found | None, origin: str) -> HttpResponse:
    def checked(ledger: models.Ledger) -> Reviewed:
        if found is None or _replaced_by(found.reviewed.forecast.change) != found.replaces:
            raise Invalid(_OUTDATED)
        return found.reviewed

    return apply_reviewed(request, checked, origin)


def _replaced_by(change: Change) -> list[object]:
    """What is stored in the places that the change writes to."""
    return [
        change.job and models.Job.find(models.of_job(change.job.key)),
        change.job and stored_file(change.job.key),
        change.scheduler_config and models.Ledger.read().config,
        *(models.Quota.find(name=quota.name) for quota in change.quotas),
        *(models.Volume.known_as(*volume.key) for volume in change.volumes),
        *(models.Job.known_as(name.namespace, name.id) for name in change.stop_jobs),
        *(models.Node.where(uuid__in=ids) for ids in batches([node.id for node in change.nodes])),
        *(models.Allocation.where(uuid__in=ids) for ids in batches(change.stop_allocs)),
    ]


def _preview(request: HttpRequest, remedy: AnyRemedy) -> Context:
    change = remedy.change
    whole = not change.all_jobs or sees_whole_jobs(request, *change.all_jobs)
    text = as_json(without_others_volumes(change)) if whole else ""
    forecast, by_hand = foresee(change), ByHand(remedy, readable_file(request, change.job.key) if change.job else None)
    return {
        "remedy": remedy,
        "forecast": forecast,
        "by_hand": by_hand,
        "lines": by_hand.lines(request),
        "lack": lack_for(request, role_for(change), forecast),
        "json": text if len(text) <= LONGEST_COPY else "",
    }
