"""What history tells: events, episodes of being stuck, and how long was waited. Times are Unix nanoseconds."""

from cluster.spec.base import Document
from cluster.spec.sight import A_STRANGER

PLACEMENT = "placement"  # the kind of an episode that is no stall
GAP = "gap"  # the kind of an event for a time when a mirror was not following
BEGINNING = "beginning"  # and for the oldest thing that is known
ASKED_FOR = "asked-for"  # for what someone had done, where no document shows that they did
ACCESS = "access"  # for a change to a user, a group, a token or an alert rule. No timeline has these
# Kinds of a node's events. Those that take it from work are named for the state that it is left in.
NODE_TAKEN = ("down", "disconnected", "draining", "ineligible")
NODE_GIVEN = ("joined", "ready", "node-changed")
JOB_EDITED = ("submitted", "stopped", "purged")
SETTINGS_EDITED = ("quota", "namespace", "pool", "volume", "configuration")
_DEEDS = {
    "placed": "was given room",
    "submitted": "was submitted",
    "stopped": "was stopped",
    "purged": "was removed",
    "evicted": "was evicted",
    **dict.fromkeys(("complete", "failed", "lost", "removed"), "gave up room"),
}


class Event(Document, frozen=True):
    kind: str
    text: str  # it names no job but its own
    time: int = 0
    namespace: str = ""
    job_id: str = ""
    node_id: str = ""
    user: str = ""
    end: int = 0  # of a gap

    def nameless(self) -> "Event":
        text = f"{A_STRANGER.capitalize()} {_DEEDS.get(self.kind, 'changed')}."
        return Event(self.kind, text, self.time, node_id=self.node_id)


class Stretch(Document, frozen=True):
    """Part of an episode, with one cause."""

    cause: str
    start: int
    end: int
    missing: int  # at the most


class Episode(Document, frozen=True):
    namespace: str
    job_id: str
    kind: str
    start: int
    end: int  # 0 while it lasts
    at: int  # a moment that shows it
    summary: str  # of its longest stretch
    causes: list[Stretch]
    led_up_to: list[Event] = []  # newest first
    ended_by: Event | None = None


class Waiting(Document, frozen=True):
    """The most that waited at once, in one step of a chart."""

    start: int
    end: int
    allocations: int
    jobs: int  # stalled ones too
    at: int  # the moment of that peak


class TimeWaited(Document, frozen=True):
    cause: str
    namespace: str
    waited: int  # summed over its jobs
    jobs: int
    episodes: int
    longest_job_id: str  # that waited longest
