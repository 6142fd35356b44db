"""The shapes of explanations and what-ifs, as the API gives them and the pages show them."""

from typing import Literal

from msgspec.structs import replace

from cluster.spec.base import Document, JobKey
from cluster.spec.change import Change
from cluster.spec.metrics import Kind
from cluster.spec.patches.edits import Hunk
from cluster.spec.sight import A_STRANGER

# never: it can't fit as written; unavailable: the nodes that suit it take no work; room: it waits for room;
# fragmented: there is room in all, but not on one node; quota: only a quota stops it;
# volume: a volume is missing, or can't be had.
Verdict = Literal["never", "unavailable", "room", "fragmented", "quota", "volume"]
Audience = Literal["owner", "operator", "both"]
NAMED = 3  # of a longer list, such as a reason's holders, in a sentence


class Holder(Document, frozen=True):
    namespace: str
    job_id: str
    amount: int

    @property
    def key(self) -> JobKey:
        return self.namespace, self.job_id

    def nameless(self) -> "Holder":
        return Holder("", "", self.amount)


class Reason(Document, frozen=True):
    kind: Kind
    reason: str
    needed: int | str
    have: int | str | None
    text: str
    holders: list[Holder] = []
    capacity: int | None = None  # of an amount: what the node has when empty


class NodeReasons(Document, frozen=True):
    id: str
    name: str
    reasons: list[Reason]


class FunnelStep(Document, frozen=True):
    kind: Kind
    reason: str
    removed: int
    left: int
    text: str  # what was asked for


class CheckResult(Document, frozen=True):
    """One check on its own, over every node of the cluster."""

    kind: Kind
    reason: str
    text: str
    passes: int
    implied_by: str = ""
    hint: str = ""


class QuotaShortfall(Document, frozen=True):
    quota: str
    dimension: str
    needed: int
    limit: int
    used: int
    short: int
    text: str
    holders: list[Holder]


class Instructions(Document, frozen=True, kw_only=True):
    """How to carry out a remedy by hand."""

    edits: list[Hunk] = []  # to the job, in HCL
    commands: list[str] = []  # for the cluster
    client_config: str = ""  # for what no command does


class Remedy(Instructions, frozen=True):
    text: str
    places: int
    change: Change
    audience: Audience
    cost: str  # to other jobs, in words
    drastic: bool = False
    weakens_isolation: bool = False
    restarts: bool = False  # running work that would otherwise have gone on
    weight: int = 0  # how invasive it is, beside other remedies

    def spares(self, node_id: str) -> bool:
        """So the node's drain goes on."""
        return all(node.id != node_id for node in self.change.nodes)


class GroupExplanation(Document, frozen=True):
    missing: int
    summary: str
    verdict: Verdict
    cause: str
    funnel: list[FunnelStep]
    checks: list[CheckResult]
    quota: list[QuotaShortfall]
    nodes: list[NodeReasons]
    node_count: int  # in the cluster
    nodes_matching: int  # the request's `node` and `reason`, over all pages
    remedies: list[Remedy] = []
    notes: list[str] = []
    matches_no_node: bool = False  # of a job on every node, which then counts as missing one allocation


class Attempt(Document, frozen=True):
    """A run that failed otherwise than the one before it."""

    time: int
    eval_id: str
    summary: str
    cause: str


class Waiting(Document, frozen=True):
    for_: str  # "For"
    since: int
    retries: int
    last_tried: int


class JobImpact(Document, frozen=True):
    id: str
    namespace: str
    missing_before: int
    missing_after: int
    moved: int
    placed: int = 0
    evicted: int = 0
    stopped: int = 0  # and not to be replaced
    destinations: list[str] = []  # names of the first few nodes that it would go to
    reason: str = ""  # why what is missing afterwards finds no node
    replaced: int = 0  # running allocations, by a new version
    interrupted: bool = False  # at some moment, a group that was running has nothing running
    anyway: bool = False  # the same would happen with no change at all
    stranded: int = 0  # running allocations that lose their node, and find no other

    @property
    def key(self) -> JobKey:
        return self.namespace, self.id

    @property
    def waiting(self) -> int:
        """How many more wait for a node than did, though they never had one."""
        return max(self.missing_after - self.missing_before - self.stranded, 0)

    def nameless(self) -> "JobImpact":
        return replace(self, id="", namespace="", reason="")


class Action(Document, frozen=True):
    """Something that a person can do about a stall."""

    verb: str
    target: str  # the deployment, node, job or version
    label: str
    command: str


class Stall(Document, frozen=True):
    """Work that is held up by something other than its own failed placement."""

    kind: str
    namespace: str
    job_id: str
    text: str
    node_id: str = ""
    since: int = 0
    until: int = 0  # when it ends by itself; 0 for never
    allocs: list[str] = []
    commands: list[str] = []  # those of the actions
    job_version: int = 0
    then: str = ""  # what happens at `until`
    actions: list[Action] = []
    blocked_job: str = ""  # of the same namespace, if its placement is the root
    remedies: list[Remedy] = []  # for that job; only in the explanation of a job or a node

    @property
    def draining_node(self) -> str:
        """Which a remedy must leave alone."""
        return self.node_id if self.kind == "drain" else ""

    @property
    def key(self) -> JobKey:
        return self.namespace, self.job_id

    def nameless(self) -> "Stall":
        who = A_STRANGER.capitalize()
        if self.kind != "drain":
            return Stall(self.kind, "", "", f"{who} is stalled.", self.node_id, self.since)
        return Stall(
            "drain", "", "", f"{who} holds up the drain.", self.node_id, self.since, self.until, then=self.then
        )


class GroupProgress(Document, frozen=True):
    desired: int
    canaries: int  # that are wanted before a promotion; 0 after it
    # Of the new version.
    healthy: int
    starting: int
    unhealthy: int
    old: int


class Rollout(Document, frozen=True):
    version: int
    status: str  # the deployment's; "running" where allocations start without one
    groups: dict[str, GroupProgress]
    deployment_id: str = ""
    since: int = 0
    until: int = 0  # the progress deadline


class DrainProgress(Document, frozen=True):
    since: int
    until: int  # the deadline; 0 for none
    gone: int
    leaving: int
    staying: int


class NodeExplanation(Document, frozen=True):
    summary: str
    node_id: str
    name: str
    state: str
    drain: DrainProgress | None
    stalls: list[Stall]
    time: int
    warnings: list[str] = []


class ClusterRemedy(Instructions, frozen=True):
    text: str
    cause: str
    change: Change
    frees: list[JobImpact]  # the jobs that it leaves with nothing missing
    places: int
    cost: str
    leaves: int = 0  # of a what-if's fix: the allocations that the change still leaves without a node


class WhatIf(Document, frozen=True):
    summary: str
    jobs: list[JobImpact]
    stalls: list[Stall] = []
    assumes: list[str] = []
    cut_short: bool = False  # so it describes a moment on the way, and proves nothing
    remedies: list[ClusterRemedy] = []  # for what it strands; each is to be made as well


class Explanation(Document, frozen=True):
    summary: str
    groups: dict[str, GroupExplanation]
    job_id: str = ""
    namespace: str = ""
    state: str = ""  # of the job's placement
    current_eval: str = ""
    recorded_by: str = ""  # the evaluation whose record this is; empty if computed now
    time: int = 0  # when it was recorded or computed
    waiting: Waiting | None = None
    attempts: list[Attempt] = []
    remedies: list[Remedy] = []  # of a job that has room now, and has only to be run again
    warnings: list[str] = []
    stalls: list[Stall] = []
    rollout: Rollout | None = None

    # Only of a job that is not yet submitted, as in its what-if.
    jobs: list[JobImpact] | None = None
    assumes: list[str] | None = None
    cut_short: bool = False


class Explanations(Document, frozen=True):
    """Of jobs that would be submitted together, in their order."""

    jobs: list[Explanation]
    warnings: list[str] = []


class Headroom(Document, frozen=True):
    more: int
    summary: str


class RankedNode(Document, frozen=True):
    id: str
    name: str
    norm_score: float
    scores: dict[str, float]


class Choice(Document, frozen=True):
    """Why an allocation got its node."""

    summary: str
    nodes: list[RankedNode]


class StuckJob(Document, frozen=True):
    id: str
    namespace: str
    missing: int
    since: int
    summary: str
    state: str = "blocked"


class CauseGroup(Document, frozen=True):
    cause: str
    job_count: int
    missing: int
    since: int
    jobs: list[StuckJob]  # the first few, longest waiting first
    failed_count: int = 0  # of its jobs, those that are not tried again


class NamedJob(Document, frozen=True):
    id: str
    namespace: str

    def nameless(self) -> "NamedJob":
        return NamedJob("", "")


class RootCause(Document, frozen=True):
    """The one event behind many blocked jobs."""

    cause: str  # as in its remedy
    text: str
    since: int
    job_count: int
    jobs: list[NamedJob]  # the first few
    node_ids: list[str]  # that went down or were drained
    taker: NamedJob | None  # the job that took the room


class Stuck(Document, frozen=True):
    summary: str
    causes: list[CauseGroup]
    remedies: list[ClusterRemedy] = []
    notes: list[str] = []
    stalls: list[Stall] = []
    root: RootCause | None = None
