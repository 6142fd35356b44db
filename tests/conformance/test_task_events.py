from tests.conformance.moves import alloc, summary
from tests.support.builders import group, job, node
from tests.support.expect import has, only
from tests.support.task_events import (
    NO_RESCHEDULE,
    NOT_RESTARTING,
    OUT_OF_MEMORY,
    RECEIVED,
    driver_failure,
    report_events,
)


def test_failed_allocation_shows_its_task_events(cluster):
    cluster.add_nodes([node("n1")])
    no_image = [RECEIVED, driver_failure("Failed to pull `app:1`: manifest unknown"), NOT_RESTARTING]
    for name, events in {"image": no_image, "hungry": OUT_OF_MEMORY}.items():
        cluster.run(job(name, group(ReschedulePolicy=NO_RESCHEDULE)))
        report_events(cluster, cluster.live(name), events)
        stub = only(cluster.allocs(name), "allocations")
        for found in (stub, alloc(cluster, stub)):
            task = found["TaskStates"]["main"]
            has(task, "the task", State="dead", Failed=True, Restarts=0)
            for got, wanted in zip(task["Events"], events, strict=True):
                has({**got, "Details": got["Details"] or {}}, "an event", **wanted)
            times = [one["Time"] for one in task["Events"]]
            assert times == sorted(set(times))
        has(summary(cluster, name), "the summary", Failed=1, Running=0)
    assert not any(one.get("TaskStates") for one in cluster.get("/v1/allocations?task_states=false"))
