"""The states and events of an allocation's tasks, and what kind of failure each event tells of."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice

from msgspec import field
from msgspec.structs import replace

from cluster.spec.base import Document
from cluster.spec.errors import Invalid
from cluster.spec.limits import MAX_EVENT_DETAILS, MAX_EVENT_TEXT, MAX_TASK_EVENTS
from cluster.spec.times import NEVER, rfc3339, unix_ns

TASK_STATES = ("pending", "running", "dead")
# By an event's `Cause`. Each goes on from "The task".
CAUSES = {
    "oom": "ran out of memory and was killed",
    "exit": "exited",
    "image": "could not pull its image",
    "driver": "could not be started by its driver",
    "artifact": "could not download an artifact",
    "setup": "could not be set up",
    "health": "failed its health check",
    "deadline": "was not healthy by its deadline",
}
_BY_TYPE = {
    "Driver Failure": "driver",
    "Failed Artifact Download": "artifact",
    "Setup Failure": "setup",
    "Failed Validation": "setup",
    "Task hook failed": "setup",
}
_IMAGE = re.compile(r"\bpull(ing)?\b|no such image|manifest unknown", re.IGNORECASE)
_CHECK = re.compile(r"healthcheck|\bchecks?\b|services? not healthy", re.IGNORECASE)
_CODES = ("exit_code", "signal", "oom_killed", "fails_task", "start_delay", "kill_timeout")  # among the Details
_CODE = re.compile(r"-?[0-9.]{1,20}[a-z]{0,2}|true|false")


class TaskEvent(Document, frozen=True, omit_defaults=True):
    """Most fields belong to one type of event, and are left out of the others. One with a factory never is."""

    type: str = field(default_factory=str)
    time: int = field(default_factory=int)
    display_message: str = field(default_factory=str)
    details: dict[str, str] | None = None
    exit_code: int = field(default_factory=int)
    signal: int = 0
    fails_task: bool = field(default_factory=bool)
    start_delay: int = 0
    kill_timeout: int = 0
    cause: str = ""  # ours: one of CAUSES, if it tells of a failure

    message: str = ""
    restart_reason: str = ""
    setup_error: str = ""
    driver_error: str = ""
    driver_message: str = ""
    download_error: str = ""
    validation_error: str = ""
    vault_error: str = ""
    kill_error: str = ""
    kill_reason: str = ""
    failed_sibling: str = ""
    task_signal: str = ""
    task_signal_reason: str = ""

    @property
    def failure(self) -> str:
        """In our own words, which anyone may read. Empty if it tells of none."""
        if self.cause == "exit":
            return f"was ended by signal {self.signal}" if self.signal else f"exited with code {self.exit_code}"
        return CAUSES.get(self.cause, "")

    @property
    def text(self) -> str:
        """What its node wrote, unless that was withheld."""
        written = self.display_message or self.message or self.driver_error or self.restart_reason
        return "" if written in (self.type, f"The task {self.failure}") else written

    def without_text(self) -> "TaskEvent":
        """Its type, time, codes and cause. A message may quote a password, an address or a template."""
        codes = {key: code for key, code in (self.details or {}).items() if key in _CODES and _CODE.fullmatch(code)}
        shown = f"Exit Code: {self.exit_code}" if self.type == "Terminated" else self.type
        return TaskEvent(
            self.type,
            self.time,
            f"The task {self.failure}" if self.failure else shown,
            codes,
            self.exit_code,
            self.signal,
            self.fails_task,
            self.start_delay,
            self.kill_timeout,
            self.cause,
        )


_TEXTS = [name for name in TaskEvent.__struct_fields__ if isinstance(getattr(TaskEvent(), name), str)]


class TaskState(Document, frozen=True):
    state: str = "pending"
    failed: bool = False
    restarts: int = 0
    last_restart: str = NEVER
    started_at: str = NEVER
    finished_at: str = NEVER
    events: list[TaskEvent] = []  # oldest first

    @property
    def last_failure(self) -> TaskEvent | None:
        """A missed deadline follows from whatever else went wrong, so it is named only where nothing did."""
        failures = (event for event in self.events if event.cause)
        return max(failures, key=lambda event: (event.cause != "deadline", event.time), default=None)


TaskStates = Mapping[str, TaskState]
_TIMES = {"last_restart": "LastRestart", "started_at": "StartedAt", "finished_at": "FinishedAt"}


def check_states(states: TaskStates) -> None:
    for name, task in states.items():
        path = f"TaskStates[{name!r:.60}]"
        if task.state not in TASK_STATES:
            raise Invalid(f"{path}.State must be one of {', '.join(TASK_STATES)}, not {task.state!r:.40}")
        if task.restarts < 0:
            raise Invalid(f"{path}.Restarts can't be negative")
        for attribute, wire_name in _TIMES.items():
            if _time(text := getattr(task, attribute)) is None:
                raise Invalid(f"{path}.{wire_name} must be a time such as 2026-01-31T12:00:00Z, not {text!r:.40}")
        if any(not event.type or event.time < 0 for event in task.events):
            raise Invalid(f"Each of {path}.Events needs a Type, and its Time can't be negative")


def as_stored(states: TaskStates, now: int) -> dict[str, TaskState]:
    """Classified, and within the limits. An event with no time happened `now`. Doing this twice changes nothing."""
    return {name: _as_stored(task, now) for name, task in states.items()}


def all_dead(states: TaskStates, now: int) -> dict[str, TaskState]:
    return {
        name: task if task.state == "dead" else replace(task, state="dead", finished_at=rfc3339(now))
        for name, task in states.items()
    }


def _time(text: str) -> int | None:
    try:
        return time if (time := unix_ns(text)) >= 0 else None
    except (ValueError, TypeError, OverflowError):
        return None


def _as_stored(task: TaskState, now: int) -> TaskState:
    events = [_clipped(event, now) for event in task.events[-2 * MAX_TASK_EVENTS :]]  # earlier ones explain later ones
    times = {name: rfc3339(_time(getattr(task, name)) or 0) for name in _TIMES}
    return replace(task, events=list(_classified(events))[-MAX_TASK_EVENTS:], **times)


def _clipped(event: TaskEvent, now: int) -> TaskEvent:
    long = {name: _clip(text) for name in _TEXTS if len(text := getattr(event, name)) > MAX_EVENT_TEXT}
    details = {_clip(key): _clip(text) for key, text in islice((event.details or {}).items(), MAX_EVENT_DETAILS)}
    codes = {name: int(details[name]) for name in ("exit_code", "signal") if _is_small(details.get(name, ""))}
    return replace(event, time=event.time or now, details=details, **long, **codes)


def _clip(text: str) -> str:
    return text if len(text) <= MAX_EVENT_TEXT else f"{text[: MAX_EVENT_TEXT - 1]}…"


def _is_small(number: str) -> bool:
    return bool(re.fullmatch("-?[0-9]{1,10}", number))


def _classified(events: list[TaskEvent]) -> Iterator[TaskEvent]:
    """A task that was told to stop or to restart has not failed by doing so."""
    told = False
    for event, following in zip(events, [*events[1:], None], strict=False):
        told = event.type in ("Killing", "Restart Signaled") or (told and event.type not in ("Started", "Restarting"))
        meant_to_run = following is not None and following.type in ("Restarting", "Not Restarting")
        cause = event.cause if event.cause in CAUSES else _cause(event, told=told, meant_to_run=meant_to_run)
        yield replace(event, cause=cause)


def _cause(event: TaskEvent, *, told: bool, meant_to_run: bool) -> str:
    details = event.details or {}
    text = " ".join([event.display_message, event.message, event.driver_error, event.restart_reason, *details.values()])
    match event.type:
        case "Terminated" if details.get("oom_killed") == "true" or "OOM Killed" in text:
            return "oom"
        case "Terminated":
            return "exit" if not told and (event.exit_code or event.signal or meant_to_run) else ""
        case "Driver Failure" if _IMAGE.search(text):
            return "image"
        case "Restart Signaled" | "Alloc Unhealthy" if _CHECK.search(text):
            return "health"
        case "Alloc Unhealthy" if "deadline" in text:
            return "deadline"
        case "Killing" if event.fails_task:
            return "setup"
    return _BY_TYPE.get(event.type, "")
