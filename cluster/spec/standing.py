"""Where a job stands: Nomad's status and summary, and the plain answer to "was it placed?"."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from cluster.spec.allocation import ENDED
from cluster.spec.base import Document
from cluster.spec.job import Job, TaskGroup
from cluster.spec.sight import is_confined

LAUNCH_UNPLACED = " could not be placed. "  # in a parent's summary, before that of its launch


class GroupSummary(Document, frozen=True):
    queued: int = 0
    starting: int = 0
    running: int = 0
    complete: int = 0
    failed: int = 0
    lost: int = 0
    unknown: int = 0


class Children(Document, frozen=True):
    pending: int = 0
    running: int = 0
    dead: int = 0


class JobSummary(Document, frozen=True):
    job_id: str = ""
    namespace: str = ""
    summary: dict[str, GroupSummary] = {}
    children: Children = msgspec.field(default_factory=Children)
    create_index: int = 0
    modify_index: int = 0


class JobListing(Document, frozen=True):
    """A job as `GET /v1/jobs` lists it."""

    id: str
    name: str
    namespace: str
    parent_id: str
    type: str
    priority: int
    datacenters: list[str]
    node_pool: str
    periodic: bool
    parameterized_job: bool
    stop: bool
    status: str
    job_summary: JobSummary
    submit_time: int
    create_index: int
    modify_index: int
    job_modify_index: int
    status_description: str = ""


class GroupPlacement(Document, frozen=True, omit_defaults=True):
    desired: int
    placed: int  # of any version
    missing: int
    # Only while an older version runs.
    outdated: int = 0
    updated: int = 0
    unknown: int = 0  # on disconnected nodes, and so not among those placed


class Placement(Document, frozen=True):
    state: str
    summary: str
    blocked_eval: str
    groups: dict[str, GroupPlacement]


class Outcome(Document, frozen=True, omit_defaults=True):
    """What the job's last evaluation found."""

    queued: dict[str, int] = {}
    nodes_wanted: dict[str, int] = {}  # by group, for a job that runs on every node
    unmatched: list[str] = []  # the groups of such a job that match no node
    summary: str = ""  # the sentence that explains a failure
    cause: str = ""  # its few words, the same for all jobs stuck alike
    error: str = ""  # the evaluation itself failed
    # The summary for a reader of the job's namespace alone. Empty if that is the same; None if it is not known.
    confined: str | None = None

    def saying(self, cause: str, summary: str, confined: str = "") -> "Outcome":
        """`confined` is needed where the summary names something of another namespace."""
        return replace(self, cause=cause, summary=summary, confined="" if confined == summary else confined)

    def besides(self, remark: str) -> "Outcome":
        more = f" Besides, {remark}."
        return replace(self, summary=self.summary + more, confined=self.confined and self.confined + more)

    def as_seen(self, job_id: str) -> "Outcome":
        """A stored one, for the present reader."""
        if not (self.summary and is_confined()) or self.confined == "":
            return self
        return replace(self, summary=self.confined or by_cause_alone(job_id, self.cause))


def by_cause_alone(job_id: str, cause: str) -> str:
    """In place of a stored sentence that may name another namespace's jobs."""
    return f"{job_id} is waiting. {cause or 'The cause is not known yet'}."


class Tally(NamedTuple):
    """How many of a job's allocations are alike in these ways."""

    group: str
    version: int
    desired_status: str
    client_status: str
    allocations: int

    @property
    def live(self) -> bool:
        return self.desired_status == "run" and self.client_status not in ENDED

    @property
    def present(self) -> bool:
        return self.live and self.client_status != "unknown"


@dataclass
class Facts:
    """What a job's standing is derived from."""

    job: Job
    outcome: Outcome
    tallies: list[Tally] = field(default_factory=list)
    blocked_eval: str = ""
    waiting_since: int = 0
    evaluating: bool = False  # an evaluation is pending, with no delay
    delayed: bool = False  # one is pending with a delay
    deployment: str = ""  # the status of the current version's deployment
    children: Children = field(default_factory=Children)
    stuck_launches: int = 0
    why_stuck: str = ""  # the summary of the newest of those


def status_of(facts: Facts) -> str:
    job = facts.job
    if job.type == "system" or job.is_template:
        return "dead" if job.stop else "running"
    if any(tally.live for tally in facts.tallies):
        return "running"
    return "pending" if facts.blocked_eval or facts.evaluating or (facts.delayed and not job.stop) else "dead"


def listing_of(facts: Facts, index: int) -> JobListing:
    job = facts.job
    names = dict.fromkeys([*(group.name for group in job.task_groups), *(tally.group for tally in facts.tallies)])
    counts = {name: {"queued": 0 if job.stop else facts.outcome.queued.get(name, 0)} for name in names}
    for tally in facts.tallies:
        column = "starting" if tally.client_status == "pending" else tally.client_status
        counts[tally.group][column] = counts[tally.group].get(column, 0) + tally.allocations
    groups = {name: GroupSummary(**columns) for name, columns in counts.items()}
    return JobListing(
        id=job.id,
        name=job.name,
        namespace=job.namespace,
        parent_id=job.parent_id,
        type=job.type,
        priority=job.priority,
        datacenters=job.datacenters,
        node_pool=job.node_pool,
        periodic=job.periodic is not None,
        parameterized_job=job.parameterized_job is not None and not job.dispatched,
        stop=job.stop,
        status=status_of(facts),
        job_summary=JobSummary(job.id, job.namespace, groups, facts.children, job.create_index, index),
        submit_time=job.submit_time,
        create_index=job.create_index,
        modify_index=index,
        job_modify_index=job.job_modify_index,
    )


def placement_of(facts: Facts) -> Placement:
    by_group: dict[str, list[Tally]] = {}
    for tally in facts.tallies:
        by_group.setdefault(tally.group, []).append(tally)
    groups = {group.name: _group(facts, group, by_group.get(group.name, [])) for group in facts.job.task_groups}
    state, summary = _verdict(facts, groups)
    return Placement(state, summary, facts.blocked_eval, groups)


def _group(facts: Facts, group: TaskGroup, tallies: Sequence[Tally]) -> GroupPlacement:
    job = facts.job
    if job.stop or job.is_template:
        return GroupPlacement(0, 0, 0)

    def fills_a_place(tally: Tally) -> bool:
        finished = tally.desired_status == "run" and tally.client_status == "complete"
        return tally.present or (job.runs_to_completion and finished and tally.version == job.version)

    placed = sum(tally.allocations for tally in tallies if fills_a_place(tally))
    if not placed and group.name in facts.outcome.unmatched and job.on_every_node:
        return GroupPlacement(1, 0, 1)  # it wants one node at the least
    queued = facts.outcome.queued.get(group.name, 0) if facts.blocked_eval else 0
    unknown = sum(tally.allocations for tally in tallies if tally.live and not tally.present)
    wanted = facts.outcome.nodes_wanted.get(group.name, placed + queued + unknown)
    desired = wanted if job.on_every_node else group.count
    outdated = sum(tally.allocations for tally in tallies if tally.present and tally.version != job.version)
    updated = placed - outdated if outdated else 0
    return GroupPlacement(desired, min(placed, desired), max(desired - placed, queued), outdated, updated, unknown)


def _verdict(facts: Facts, by_name: dict[str, GroupPlacement]) -> tuple[str, str]:
    job, outcome, groups = facts.job, facts.outcome, by_name.values()
    nowhere = any(by_name[name].missing for name in outcome.unmatched if name in by_name)
    desired, missing = sum(group.desired for group in groups), sum(group.missing for group in groups)
    outdated = sum(tally.allocations for tally in facts.tallies if tally.present and tally.version != job.version)
    some = f"{missing} of {counted(desired, 'allocation')} of {job.id} {'is' if missing == 1 else 'are'} missing"
    if job.stop:
        return "stopped", f"{job.id} is stopped."
    if job.is_template and facts.stuck_launches:
        some = "A launch" if facts.stuck_launches == 1 else f"{facts.stuck_launches} launches"
        return "pending", f"{some} of {job.id}{LAUNCH_UNPLACED}{facts.why_stuck}"
    if job.is_template:
        return "placed", f"{job.id} places nothing itself: each launch is a job of its own."
    if facts.blocked_eval or (nowhere and job.type == "system"):  # any node that comes to suit it has it evaluated
        return "blocked", outcome.summary or f"{some}."
    if outcome.error and not facts.evaluating:
        state, retry = ("pending", "It will be tried again.") if facts.delayed else ("failed", "Submit it to retry.")
        return state, f"The evaluation of {job.id} failed: {outcome.error}. {retry}"
    if facts.evaluating:
        return "pending", f"{job.id} is waiting for the scheduler."
    if outcome.cause and (nowhere or (facts.deployment == "failed" and (missing or outdated))):
        return "failed", outcome.summary
    if nowhere:
        return "failed", f"{job.id} matches no node, so it runs nowhere."
    if facts.deployment == "failed" and (missing or outdated):
        left = some if missing else f"{counted(outdated, 'allocation')} of {job.id} kept an older version"
        return "failed", f"{left}: the deployment failed, and nothing more is placed until the job changes."
    if unknown := sum(min(group.missing, group.unknown) for group in groups):
        return "pending", f"{some}: {unknown} {'is' if unknown == 1 else 'are'} unknown, since a node was disconnected."
    if facts.deployment in ("running", "paused") and (missing or outdated):
        left = some if missing else f"{job.id} has {counted(outdated, 'allocation')} still to replace"
        return "pending", f"{left}: its deployment is {facts.deployment}."
    if missing and facts.delayed:
        return "pending", f"{some}: rescheduling waits out its delay."
    if missing:
        return "failed", f"{some}: ended, and not due to be replaced."
    if job.on_every_node and not desired:
        return "placed", f"{job.id} has no allocations, and lacks none."
    return "placed", f"{job.id} is placed: {desired} of {counted(desired, 'allocation')}."


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
