"""The database, as the rules of writes read it."""

from collections.abc import Collection

from django.db.models import Q

from cluster import models
from cluster.models import of_job
from cluster.models.stored import batches
from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.deployment import Deployment
from cluster.spec.job import Job


class StoredRecords:
    """See `cluster.spec.writes.state.Records`."""

    def job(self, key: JobKey) -> Job | None:
        return models.Job.known_as(*key)

    def jobs(self, keys: Collection[JobKey]) -> list[Job]:
        return models.Job.of_keys(keys)

    def system_jobs(self) -> list[Job]:
        return [job for job in models.Job.where(~Q(state="stopped"), type="system") if not job.stop]

    def versions(self, key: JobKey) -> list[Job]:
        return models.JobVersion.specs(models.JobVersion.objects.filter(of_job(key)).order_by("-version"))

    def allocations(self, ids: Collection[str]) -> dict[str, Allocation]:
        return {found.id: found for batch in batches(ids) for found in models.Allocation.where(uuid__in=batch)}

    def allocations_on(self, node_ids: Collection[str]) -> list[Allocation]:
        current = ~Q(holding="") | Q(desired_status="run", superseded=False)
        return [found for batch in batches(node_ids) for found in models.Allocation.where(current, node_id__in=batch)]

    def deployments(self, ids: Collection[str]) -> dict[str, Deployment]:
        return {found.id: found for batch in batches(ids) for found in models.Deployment.where(uuid__in=batch)}
