"""Prometheus metrics. All are read from the database, so every server gives the same."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

from django.db.models import Count
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from cluster import models
from cluster.mirror.status import read_status
from cluster.spec.base import SECOND
from cluster.spec.evaluation import OPEN
from cluster.spec.quota import REGION, by_dimension
from cluster.spec.sight import is_confined
from cluster.transactions import reading
from dashboard.access.scopes import quotas_in_sight
from dashboard.monitoring.workers import living_workers
from scheduler.alerts.models import Rule
from scheduler.alerts.outbox import undelivered
from scheduler.queries import STALL_TITLES, agreement_with_nomad, all_stalls, queue_age_ns, snapshot_at
from scheduler.worker.pulse import BUCKET_SECONDS

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@reading()
def exposition() -> bytes:
    return generate_latest(_Cluster())


class _Cluster(Collector):
    def collect(self) -> Iterable[Metric]:
        now = time.time_ns()
        return [*_counts(now), *_blocked_jobs(now), *_stalls(now), *_quotas(), *_workers(), *_mirror(now), *_alerts()]


def _gauge(name: str, meaning: str, labels: Sequence[str], rows: Iterable[Sequence[Any]]) -> Metric:
    """Each row is its labels' values, and then its number."""
    gauge = GaugeMetricFamily(f"placewise_{name}", meaning, labels=labels)
    for *values, number in rows:
        gauge.add_metric([str(value) for value in values], float(number))
    return gauge


def _counts(now: int) -> Iterator[Metric]:
    yield _gauge("queue_age_seconds", "The wait of the oldest due evaluation.", [], [[queue_age_ns(now) / SECOND]])
    evaluations = models.Evaluation.seen()
    counts = [(status, evaluations.filter(status=status).count()) for status in OPEN]
    yield _gauge("evaluations", "Open evaluations.", ["status"], counts)
    jobs = models.Job.seen().values_list("namespace", "state").annotate(Count("pk"))
    yield _gauge("jobs", "Jobs, by the state of their placement.", ["namespace", "state"], jobs)
    yield _gauge("nodes", "Nodes.", ["state"], models.Node.objects.values_list("state").annotate(Count("pk")))


def _blocked_jobs(now: int) -> Iterator[Metric]:
    labels = ["namespace", "job_id", "reason"]  # Prometheus keeps `job` for the scrape's own name
    blocked = models.Job.seen().filter(models.Job.STUCK)
    rows = list(blocked.values_list("namespace", "job_id", "cause", "missing", "waiting_since"))
    missing = [(*job, count) for *job, count, _ in rows]
    yield _gauge("blocked_allocations", "Allocations that a blocked job is missing.", labels, missing)
    waits = [(*job, (now - since) / SECOND) for *job, _, since in rows]
    yield _gauge("blocked_seconds", "How long a job has been blocked.", labels, waits)


def _stalls(now: int) -> Iterator[Metric]:
    # The longest wait of each comes first, and so is the one that is kept.
    began = {(*stall.key, stall.kind): stall.since for stall in reversed(all_stalls())}
    jobs = Counter(kind for *_, kind in began)
    yield _gauge(
        "stalled_jobs", "Jobs with a stall of a kind.", ["kind"], [(kind, jobs[kind]) for kind in STALL_TITLES]
    )
    waits = [(*labels, max(now - (since or now), 0) / SECOND) for labels, since in began.items()]
    yield _gauge("stalled_seconds", "How long a job has been stalled.", ["namespace", "job_id", "kind"], waits)


def _quotas() -> Iterator[Metric]:
    snapshot = snapshot_at(models.Ledger.read())
    used, limited = [], []
    for name, quota in quotas_in_sight(snapshot).items():
        limits = quota.limit_in(REGION)
        used += [(name, *pair) for pair in by_dimension(snapshot.use_of(name).against(limits)).items()]
        limited += [(name, dimension, max(limit, 0)) for dimension, limit in by_dimension(limits).items() if limit]
    yield _gauge("quota_used", "In MHz, MB, cores or devices.", ["quota", "dimension"], used)
    yield _gauge("quota_limit", "Absent where there is no limit.", ["quota", "dimension"], limited)


def _workers() -> Iterator[Metric]:
    workers = living_workers()
    times = HistogramMetricFamily("placewise_pass_seconds", "Passes that had work to do.", labels=["worker"])
    failures = CounterMetricFamily("placewise_pass_failures", "Passes that were rolled back.", labels=["worker"])
    for name, pulse in workers.items():
        buckets = zip(map(floatToGoString, BUCKET_SECONDS), accumulate(pulse.passes), strict=True)
        times.add_metric([name], list(buckets), pulse.seconds)
        failures.add_metric([name], pulse.failures)
    yield from (_gauge("workers", "Workers that can run passes.", [], [[len(workers)]]), times, failures)


def _alerts() -> Iterator[Metric]:
    if is_confined():
        return  # a rule's name may be another team's
    failing = undelivered()
    rows = [(name, failing.get(name, 0)) for name in Rule.objects.values_list("name", flat=True)]
    yield _gauge("alerts_undelivered", "Messages that a failing receiver has not taken.", ["rule"], rows)


def _mirror(now: int) -> Iterator[Metric]:
    if not (status := read_status()):
        return
    yield _gauge("mirror_stale", "1 while the mirror is stale or not whole.", [], [[bool(status.doubt(now))]])
    ages = [[status.age(now) / SECOND]] if status.heard_at else []
    yield _gauge("mirror_age_seconds", "Since it was last in step with Nomad. Absent before the first sync.", [], ages)
    yield _gauge("mirror_gaps", "Things that it may not or can not read.", [], [[len(status.gaps)]])
    yield _gauge("mirror_polling", "1 if Nomad sends no events.", [], [[bool(status.polling)]])
    found = agreement_with_nomad()
    results = [(result, getattr(found, result)) for result in ("agrees", "partly", "differs", "skipped")]
    yield _gauge("mirror_failures", "Failures in Nomad, by how Placewise's account compares.", ["result"], results)
