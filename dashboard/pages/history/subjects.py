"""What a timeline is about: a job, a node, or else the cluster."""

from typing import NamedTuple

from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse

from cluster import models
from cluster.models.stored import starting_with
from cluster.spec.base import SECOND, JobKey
from cluster.spec.history import ACCESS, Event
from dashboard.pages.history.addresses import address_at

SETTLES_WITHIN = 2 * SECOND  # from a write to the passes that follow from it
REMOVALS = ("purged", "removed")


class Subject(NamedTuple):
    job: JobKey | None = None
    node_id: str = ""

    @property
    def url(self) -> str:
        return self._reverse("job", "node", "overview")

    @property
    def timeline_url(self) -> str:
        return self._reverse("job-timeline", "node-timeline", "timeline")

    def _reverse(self, of_job: str, of_node: str, of_cluster: str) -> str:
        if self.job:
            return reverse(f"pages:{of_job}", args=self.job)
        return reverse(f"pages:{of_node}", args=[self.node_id]) if self.node_id else reverse(f"pages:{of_cluster}")

    def url_at(self, unix_ns: int) -> str:
        return address_at(self.url, unix_ns)

    @property
    def events(self) -> QuerySet[models.Event]:
        """Those that are stored, oldest first. Leaving out the empty IDs lets the query use a partial index."""
        rows = models.Event.objects.filter(models.Event.in_sight()).exclude(kind=ACCESS).order_by("time", "pk")
        if self.job:
            return rows.filter(models.of_job(self.job), ~Q(job_id=""))
        return rows.filter(~Q(node_id=""), node_id=self.node_id) if self.node_id else rows

    def steps_from(self, unix_ns: int) -> tuple[int, int]:
        """The nearest moments before and after at which something had happened; 0 where there is none."""
        times = self.events.values_list("time", flat=True)
        earlier, later = times.filter(time__lt=unix_ns - SETTLES_WITHIN).last(), times.filter(time__gt=unix_ns).first()
        return earlier or 0, (times.filter(time__lte=later + SETTLES_WITHIN).last() if later else None) or 0


def subject_of(event: Event) -> Subject:
    return Subject((event.namespace, event.job_id)) if event.job_id else Subject(node_id=event.node_id)


def subject_in(request: HttpRequest) -> Subject:
    """Of the page that is asked for, whether or not it exists at the moment viewed."""
    names = request.resolver_match.kwargs if request.resolver_match else {}
    match request.path.split("/")[1], names:
        case "jobs", {"namespace": namespace, "id": id}:
            return Subject((namespace, id))
        case "nodes", {"id": id} if node := node_ever(id):
            return Subject(node_id=node.uuid)
    return Subject()


def node_ever(id: str) -> models.Node | None:
    """By its ID, or a start that no other shares. It may have been removed."""
    found = list(models.Node.ever.filter(starting_with("uuid", id)).defer("document").order_by("uuid")[:2])
    return found[0] if len(found) == 1 or (found and found[0].uuid == id) else None
