"""Task events as Nomad's clients write them, and reporting them to either server."""

from datetime import UTC, datetime

from tests.support import clock
from tests.support.builders import SECOND
from tests.support.nomad_driver import Nomad, _go_time

SOONEST_RESCHEDULE = {"Delay": 5 * SECOND, "DelayFunction": "constant", "Unlimited": True}
NO_RESCHEDULE = {"Attempts": 0, "Unlimited": False}


def event(kind, shown, details=None, **fields):
    return {"Type": kind, "DisplayMessage": shown, "Details": details or {}, **fields}


def driver_failure(error):
    return event("Driver Failure", error, {"driver_error": error}, DriverError=error)


def terminated(code, *, oom=False):
    message = "OOM Killed" if oom else f"Docker container exited with non-zero exit code: {code}"
    details = {"exit_code": str(code), "exit_message": message, "oom_killed": str(oom).lower(), "signal": "0"}
    return event("Terminated", f'Exit Code: {code}, Exit Message: "{message}"', details, ExitCode=code, Message=message)


def told_to_restart(reason):
    return event("Restart Signaled", reason, {"restart_reason": reason}, RestartReason=reason)


def unhealthy(message="Unhealthy because of failed task"):
    return event("Alloc Unhealthy", message, {"message": message}, Message=message)


RECEIVED = event("Received", "Task received by client")
STARTED = event("Started", "Task started by client")
KILLING = event("Killing", "Sent interrupt. Waiting 5s before force killing", KillTimeout=5 * SECOND)
RESTARTING = event(
    "Restarting", "Task restarting in 15s", RestartReason="Restart within policy", StartDelay=15 * SECOND
)
NOT_RESTARTING = event("Not Restarting", "Policy allows no restarts", {"fails_task": "true"}, FailsTask=True)
OUT_OF_MEMORY = [RECEIVED, STARTED, terminated(137, oom=True), NOT_RESTARTING]


def _rfc3339(unix_ns):
    return f"{datetime.fromtimestamp(unix_ns // SECOND, UTC):%Y-%m-%dT%H:%M:%S}.{unix_ns % SECOND:09d}Z"


def report_events(cluster, allocs, events, status="failed", **fields):
    """For the task `main`. The events, oldest first, lie a millisecond apart and end now."""
    now, on_nomad = clock.now_ns(), isinstance(cluster, Nomad)
    timed = [{"Time": now - (len(events) - at) * 1_000_000, **one} for at, one in enumerate(events, 1)]
    last = {one["Type"]: one["Time"] for one in timed}
    failed, spelled = status == "failed", _go_time if on_nomad else _rfc3339
    times = {"StartedAt": last.get("Started"), "LastRestart": last.get("Restarting"), "FinishedAt": failed and now}
    task = {
        "State": "dead" if failed else status,
        "Failed": failed,
        "Restarts": sum(one["Type"] == "Restarting" for one in timed),
        "Events": timed,
        **{name: spelled(time) for name, time in times.items() if time},
        **fields,
    }
    for alloc in allocs:
        update = {"ID": alloc["ID"], "NodeID": alloc["NodeID"], "ClientStatus": status, "TaskStates": {"main": task}}
        if on_nomad:
            cluster._rpc("Node.UpdateAlloc", alloc["NodeID"], {"Alloc": [update]})
        else:
            cluster.put("/v1/allocations/status", {"Allocs": [update]})
    cluster.settle()
