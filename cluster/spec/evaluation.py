"""An evaluation: one request to bring a job's allocations in line with the job."""

from cluster.spec.base import Document, JobKey
from cluster.spec.job import Job
from cluster.spec.metrics import Metrics

OPEN = ("pending", "blocked")
DISCONNECT_TIMEOUT = "max-disconnect-timeout"  # such an evaluation stays pending although its node has returned


class GroupUpdates(Document, frozen=True):
    """What a plan means to do to one group."""

    place: int = 0
    stop: int = 0
    ignore: int = 0
    migrate: int = 0
    in_place_update: int = 0
    destructive_update: int = 0
    canary: int = 0
    preemptions: int = 0
    reschedule_now: int = 0
    reschedule_later: int = 0


class PlanAnnotations(Document, frozen=True):
    desired_tg_updates: dict[str, GroupUpdates] = {}


class Evaluation(Document, frozen=True, omit_defaults=True):
    id: str = ""
    namespace: str = ""
    job_id: str = ""
    job_modify_index: int = 0
    type: str = ""
    priority: int = 0
    triggered_by: str = ""
    node_id: str = ""
    deployment_id: str = ""
    status: str = ""
    status_description: str = ""
    wait_until: str = ""
    previous_eval: str = ""
    next_eval: str = ""
    blocked_eval: str = ""
    failed_tg_allocs: dict[str, Metrics] = {}
    queued_allocations: dict[str, int] = {}
    quota_limit_reached: str = ""
    plan_annotations: PlanAnnotations | None = None
    snapshot_index: int = 0
    create_index: int = 0
    modify_index: int = 0
    create_time: int = 0
    modify_time: int = 0

    # Not in Nomad.
    caused_by: str = ""  # the user whose request made it
    unreplaced: int = 0  # of a job on every node: its updates that stopped the old allocation, and placed no new one
    canceled_for: str = ""  # the evaluation that took its place
    waiting_since: int = 0  # of a blocked one: when the job first blocked, across the ones that it replaced

    @property
    def job_key(self) -> JobKey:
        return self.namespace, self.job_id

    @property
    def links(self) -> set[str]:
        """The IDs of its neighbours in its chain."""
        return {self.previous_eval, self.next_eval, self.blocked_eval} - {""}


def evaluation_of(job: Job, trigger: str, id: str, *, node_id: str = "", deployment_id: str = "") -> Evaluation:
    return Evaluation(
        id=id,
        namespace=job.namespace,
        job_id=job.id,
        job_modify_index=job.job_modify_index,
        type=job.type,
        priority=job.priority,
        triggered_by=trigger,
        node_id=node_id,
        deployment_id=deployment_id,
        status="pending",
    )
