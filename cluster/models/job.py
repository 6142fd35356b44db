from collections.abc import Iterable

import msgspec
from django.db import models
from msgspec.structs import replace

from cluster.models.stored import Columns, KeyField, Stored, batches, select_of_jobs
from cluster.spec import job as spec
from cluster.spec.base import JobKey
from cluster.spec.sight import is_confined
from cluster.spec.standing import LAUNCH_UNPLACED, JobListing, Outcome, Placement


class Job(Stored[spec.Job]):
    """A job's current version, and where it stands. The standing is derived at the end of each write that moves it."""

    namespace = KeyField()
    job_id = KeyField("ID")
    parent_id = KeyField()
    version = models.BigIntegerField()
    type = KeyField()
    priority = models.IntegerField()
    node_pool = KeyField("pool")
    launch_at = models.BigIntegerField(null=True, help_text="A periodic job's next launch.")

    status = KeyField(db_default="pending", help_text="Nomad's: pending, running or dead.")
    state = KeyField(db_default="pending", help_text="Ours: stopped, failed, blocked, pending or placed.")
    cause = KeyField(db_default="", help_text="Why it is blocked, in a few words.")
    missing = models.IntegerField(db_default=0)
    waiting_since = models.BigIntegerField(db_default=0)
    outcome_document = models.TextField(db_default="{}")
    listing_document = models.TextField(db_default="")
    placement_document = models.TextField(db_default="")

    # Blocked, or given up on for a cause that is known.
    STUCK = models.Q(state="blocked") | models.Q(state="failed") & ~models.Q(cause="")

    decoder = msgspec.json.Decoder(spec.Job)
    table = "jobs"
    identity = ("namespace", "job_id")

    class Meta:
        constraints = [models.UniqueConstraint(name="job_identity", fields=["namespace", "job_id"])]
        indexes = [
            models.Index(name="job_state", fields=["state"]),
            models.Index(name="job_type", fields=["type"]),
            models.Index(name="job_children", fields=["namespace", "parent_id", "status"]),
            models.Index(name="job_launch", fields=["launch_at"], condition=models.Q(launch_at__isnull=False)),
        ]

    def __str__(self) -> str:
        return str(self.job_id)

    @classmethod
    def columns(cls, document: spec.Job) -> Columns:
        return {
            "namespace": document.namespace,
            "job_id": document.id,
            "parent_id": document.parent_id,
            "version": document.version,
            "type": document.type,
            "priority": document.priority,
            "node_pool": document.node_pool,
        }

    @classmethod
    def of_keys(cls, keys: Iterable[JobKey]) -> list[spec.Job]:
        query = "SELECT document FROM cluster_job WHERE {jobs}"
        return [job for batch in batches(keys) for job in cls.decoded(select_of_jobs(query, batch))]

    @property
    def key(self) -> JobKey:
        return self.namespace, self.job_id

    @property
    def current(self) -> spec.Job:
        """The document with today's status."""
        return replace(self.spec, status=self.status, modify_index=self.listing.modify_index)

    @property
    def listing(self) -> JobListing:
        return msgspec.json.decode(self.listing_document, type=JobListing)

    @property
    def placement(self) -> Placement:
        """Worded for the present reader, as is the outcome."""
        placement = msgspec.json.decode(self.placement_document, type=Placement)
        return replace(placement, summary=self._confined(placement)) if is_confined() else placement

    def _confined(self, placement: Placement) -> str:
        """Only the words of an outcome can name another namespace: the job's own, or a launch's."""
        lead, launch_follows, _ = placement.summary.partition(LAUNCH_UNPLACED)
        if placement.state == "pending" and launch_follows:
            launches = Job.objects.filter(namespace=self.namespace, parent_id=self.job_id, state="blocked")
            newest = launches.order_by("pk").last()
            return f"{lead}{launch_follows}{newest.placement.summary if newest else ''}".strip()
        if placement.state not in ("blocked", "failed"):
            return placement.summary
        outcome = msgspec.json.decode(self.outcome_document, type=Outcome)
        return outcome.as_seen(self.job_id).summary if outcome.summary == placement.summary else placement.summary

    @property
    def outcome(self) -> Outcome:
        outcome = msgspec.json.decode(self.outcome_document, type=Outcome)
        return outcome.as_seen(self.job_id) if is_confined() else outcome


class JobVersion(Stored[spec.Job]):
    namespace = KeyField()
    job_id = KeyField("job")
    version = models.BigIntegerField()
    submission = models.TextField(db_default="", help_text="The source text and variables, if the client sent them.")

    decoder = Job.decoder
    table = "jobs"
    identity = ("namespace", "job_id", "version")

    class Meta:
        constraints = [models.UniqueConstraint(name="version_identity", fields=["namespace", "job_id", "version"])]

    def __str__(self) -> str:
        return f"{self.job_id} version {self.version}"

    @classmethod
    def columns(cls, document: spec.Job) -> Columns:
        return {"namespace": document.namespace, "job_id": document.id, "version": document.version}
