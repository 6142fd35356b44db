import pytest

from cluster.spec.allocation import Allocation
from cluster.spec.reading import read
from cluster.spec.tasks import TaskState, as_stored
from tests.support.task_events import (
    KILLING,
    NOT_RESTARTING,
    RESTARTING,
    STARTED,
    driver_failure,
    event,
    terminated,
    told_to_restart,
    unhealthy,
)

LATE = unhealthy("Task not running for min_healthy_time of 10s by healthy_deadline of 5m0s")
HISTORIES = {
    "main ran out of memory and was killed": [STARTED, terminated(137, oom=True), NOT_RESTARTING, unhealthy()],
    "main exited with code 137": [STARTED, terminated(137), NOT_RESTARTING],
    "main exited with code 0": [STARTED, terminated(0), RESTARTING],
    "main exited with code 2": [told_to_restart("Template changed"), RESTARTING, STARTED, terminated(2), LATE],
    "main was ended by signal 11": [event("Terminated", "", {"exit_code": "139", "signal": "11"})],
    "main could not pull its image": [driver_failure("Failed to pull `app:1`: manifest unknown"), NOT_RESTARTING],
    "main could not be started by its driver": [driver_failure("failed to launch command with executor")],
    "main could not download an artifact": [event("Failed Artifact Download", "bad response code: 404")],
    "main could not be set up": [event("Killing", "Template failed: no such key", FailsTask=True)],
    "main failed its health check": [told_to_restart('healthcheck: check "up" unhealthy'), terminated(143), RESTARTING],
    "main was not healthy by its deadline": [STARTED, LATE],
}


def stored(events):
    timed = [{"Time": at, **one} for at, one in enumerate(events, 1)]
    return as_stored({"main": read({"Events": timed}, TaskState)}, 0)


@pytest.mark.parametrize("failure", HISTORIES)
def test_failures_are_told_apart_with_or_without_their_messages(failure):
    states = stored(HISTORIES[failure])
    assert Allocation(task_states=states).failure == failure
    bare = {"main": TaskState(events=[one.without_text() for one in states["main"].events])}
    assert Allocation(task_states=as_stored(bare, 0)).failure == failure
    assert as_stored(states, 0) == states


@pytest.mark.parametrize(
    "events",
    [
        [STARTED, terminated(0)],
        [STARTED, KILLING, terminated(137)],
        [STARTED, told_to_restart("User requested task to restart"), terminated(130), RESTARTING, STARTED],
        [STARTED, told_to_restart("Template with change_mode restart re-rendered"), terminated(0), RESTARTING],
    ],
)
def test_an_end_that_was_meant_is_no_failure(events):
    assert Allocation(task_states=stored(events)).failure == ""


def test_the_latest_ten_events_are_kept_with_the_start_of_each_text():
    long = event("Driver", "x" * 5000, {f"key{number}": "y" * 5000 for number in range(100)})
    events = stored([*[STARTED] * 30, long])["main"].events
    assert [one.time for one in events] == list(range(22, 32))
    assert events[-1].display_message == "x" * 1023 + "…"
    assert [len(text) for text in events[-1].details.values()] == [1024] * 16


def test_no_text_is_left_of_an_event_but_its_type():
    texts = [
        *("DisplayMessage", "Message", "RestartReason", "SetupError", "DriverError", "DriverMessage", "DownloadError"),
        *("ValidationError", "VaultError", "KillError", "KillReason", "TaskSignalReason", "Cause"),
    ]
    details = {"s3cret": "1", "signal": "s3cret", "exit_message": "s3cret", "exit_code": "3"}
    [one] = stored([{"Type": "Terminated", "Details": details, **dict.fromkeys(texts, "s3cret")}])["main"].events
    assert "s3cret" not in str(one.without_text())
    assert (one.without_text().exit_code, one.without_text().details) == (3, {"exit_code": "3"})
