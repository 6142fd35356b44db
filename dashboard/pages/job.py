"""One job: its verdict, and a tab for each side of it."""

from itertools import zip_longest
from zlib import crc32

from django.db.models import Q
from django.http import HttpRequest

from cluster import models
from cluster.models import of_job
from cluster.spec.base import JobKey
from cluster.spec.errors import NotFound
from cluster.spec.withheld import is_stripped
from dashboard.access import visible
from dashboard.pages.allocations import allocation_page
from dashboard.pages.analysis import analyse
from dashboard.pages.chain import chain_of
from dashboard.pages.edits import as_json, job_lines
from dashboard.pages.history.episodes import episodes_of
from dashboard.pages.history.subjects import Subject
from dashboard.pages.history.timeline import timeline_of
from dashboard.pages.job_file import file_of
from dashboard.pages.jobs import job_page
from dashboard.pages.links import job_url
from dashboard.pages.listing import asked, paged
from dashboard.pages.live import Context, current_snapshot, live
from dashboard.pages.permissions import sees_whole_jobs
from dashboard.pages.remedies import NO_NODES, advice_in
from dashboard.pages.stalls import cards_of, rollout_pictures
from dashboard.pages.stories import metrics_of, stories_of
from dashboard.pages.volumes import volumes_of
from dashboard.server.threads import question
from scheduler.queries import accounts_now, all_stalls, current_evaluation, explain_job, headroom, stalls_now

_TABS = ("Evaluations", "Allocations", "Deployments", "Versions", "Definition", "Timeline")
_MOST_NODES_FOR_INLINE_REMEDIES = 100  # with more, they follow the page
_MOST_GROUPS_FOR_HEADROOM = 10
_EVALUATIONS_READ = 1000


def _heading(key: JobKey, tab: str) -> Context:
    row = models.Job.objects.filter(of_job(key)).first()
    if row is None:
        raise NotFound(f'There is no job "{key[1]}" in namespace "{key[0]}".')
    tabs = [("Status", job_url(*key)), *((tab, job_url(*key, f"job-{tab.lower()}")) for tab in _TABS)]
    # Remedies that were loaded apart are dropped as soon as the question changes.
    question = crc32(f"{row.spec.version} {row.cause} {row.missing}".encode())
    return {
        "row": row,
        "job": row.spec,
        "placement": row.placement,
        "tabs": tabs,
        "tab": tab,
        "question": question,
        "stripped": is_stripped(row.spec),
        "stall": next((stall for stall in all_stalls(key[0]) if stall.key == key), None),
    }


def _heading_if_any(key: JobKey, tab: str, *, is_known: bool) -> Context:
    """For a tab that can tell of a job which is not there."""
    absent = is_known and not models.Job.objects.filter(of_job(key)).exists()
    return {"absent": key[1], "timeline_url": job_url(*key, "job-timeline")} if absent else _heading(key, tab)


@question
@live("job/status", stalls=True)
def status(request: HttpRequest, namespace: str, id: str) -> Context:
    key = namespace, id
    context = _heading(key, "Status")
    row: models.Job = context["row"]
    if row.spec.is_template:
        children = models.Job.objects.filter(namespace=namespace, parent_id=id)
        return context | {"page": job_page(request, children, all_stalls())} | cards_of(request, stalls_now(key))
    snapshot = current_snapshot()
    inline = len(snapshot.fleet) <= _MOST_NODES_FOR_INLINE_REMEDIES
    explanation = explain_job(key, NO_NODES, remedies=inline)
    mirrored = models.Ledger.read().mirror_of and row.state == "blocked"
    reported = metrics_of(explanation.current_eval) if mirrored else {}
    roomy = row.state == "placed" and len(row.spec.task_groups) <= _MOST_GROUPS_FOR_HEADROOM
    room = headroom(key) if roomy and not row.spec.on_every_node else {}
    context |= {
        "explanation": explanation,
        "analysis": analyse(request, accounts_now(key), reported),
        "reported": reported,
        "volumes": volumes_of(row.spec, snapshot),
        "pictures": rollout_pictures(explanation.rollout) if explanation.rollout else [],
        **cards_of(request, explanation.stalls),
        "groups": [(name, group, room.get(name)) for name, group in row.placement.groups.items()],
    }
    if not explanation.groups:
        context["page"] = allocation_page(request, of_job(key) & ~Q(holding=""))
    return context | (advice_in(request, explanation) if inline else {})


@question
@live("job/evaluations")
def evaluations(request: HttpRequest, namespace: str, id: str) -> Context:
    key = namespace, id
    rows = models.Evaluation.objects.filter(of_job(key)).order_by("-create_index", "-pk")
    total, live_id = rows.count(), current_evaluation(key)
    context = episodes_of(request, key)
    context |= _heading_if_any(key, "Evaluations", is_known=bool(total or context["episodes"]))
    skip = asked(request, "skip")
    start = min(int(skip[:12]), total) if skip.isdecimal() else 0
    stories = stories_of(key, models.Evaluation.specs(rows[start : start + _EVALUATIONS_READ]))
    chain = chain_of(stories, live_id, fold=not asked(request, "unfold"))
    end = start + sum(len(row.stories) for row in chain)
    return context | {"chain": chain, "live": live_id, "total": total, "start": start, "end": end}


@question
@live("job/timeline")
def timeline(request: HttpRequest, namespace: str, id: str) -> Context:
    key = namespace, id
    context = timeline_of(request, Subject(key)) | episodes_of(request, key)
    return context | _heading_if_any(key, "Timeline", is_known=Subject(key).events.exists())


@live("job/allocations")
def allocations(request: HttpRequest, namespace: str, id: str) -> Context:
    return _heading((namespace, id), "Allocations") | {"page": allocation_page(request, of_job((namespace, id)))}


@live("job/deployments")
def deployments(request: HttpRequest, namespace: str, id: str) -> Context:
    rows = models.Deployment.objects.filter(of_job((namespace, id))).order_by("-create_index")
    return _heading((namespace, id), "Deployments") | {"page": paged(request, rows, 20)}


@live("job/versions")
def versions(request: HttpRequest, namespace: str, id: str) -> Context:
    context = _heading((namespace, id), "Versions")
    kept = models.JobVersion.specs(models.JobVersion.objects.filter(of_job((namespace, id))).order_by("-version"))
    history = [(new, old, job_lines(request, old, new) if old else []) for new, old in zip_longest(kept, kept[1:])]
    return context | {"history": history}


@live("job/definition")
def definition(request: HttpRequest, namespace: str, id: str) -> Context:
    context = _heading((namespace, id), "Definition")
    whole = sees_whole_jobs(request, context["job"])
    file = file_of(context["job"]) if whole else None
    if file and asked(request, "view") != "json":
        text = file.submission.source
        context |= {"as_submitted": True, "since": file.changes_since(request)}
    else:
        text = as_json({"Job": visible(request, context["job"])})
    return context | {"text": text, "whole": whole, "file": file}
