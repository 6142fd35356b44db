import pytest

from cluster.events.changes import changes_after
from cluster.events.frames import encoded
from dashboard.server.answers import WATCH
from tests.support.builders import group, job, node
from tests.support.task_events import driver_failure, report_events

TASK = "TaskGroups.0.Tasks.0"


@pytest.mark.parametrize(("role", "matches"), [("viewer", 0), ("submitter", 1)])
def test_a_filter_tells_a_viewer_nothing_that_is_hidden(lab, caller, role, matches):
    app = group()
    app["Tasks"][0]["Env"] = {"PASSWORD": "hunter2"}
    lab.add_nodes([node("n1")])
    lab.run(job("web", app))
    client = caller(role)
    for route, text in [
        ("jobs", f'{TASK}.Env.PASSWORD matches "^h"'),
        ("jobs", "any TaskGroups as g { any g.Tasks as t { image in t.Config } }"),
        ("allocations", f"Job.{TASK}.Env.PASSWORD == hunter2"),
        ("job/web/allocations", f'"/Job/{TASK.replace(".", "/")}/Env" is not empty'),
    ]:
        assert len(client.get(f"/v1/{route}", {"filter": text}).json()) == matches, text
    assert len(client.get("/v1/allocations", {"filter": f"Job.{TASK}.Driver == docker"}).json()) == 1


@pytest.mark.parametrize("role", ["viewer", "submitter"])
def test_a_viewers_events_are_redacted(lab, caller, role):
    lab.run(job("web"))
    subscription = getattr(caller(role).get("/v1/event/stream?topic=Job"), WATCH)
    [frame] = subscription.frames(encoded(changes_after({"Job": 0}).found, subscription.redaction), 0, 0)
    assert (b"app:1" in frame) == (role == "submitter")
    assert caller("anonymous").get("/v1/event/stream").status_code == 403


@pytest.mark.parametrize("role", ["viewer", "submitter"])
def test_a_tasks_messages_reach_a_viewer_by_no_event_and_no_filter(lab, caller, role):
    lab.add_nodes([node("n1")])
    lab.run(job("web"))
    report_events(lab, lab.live("web"), [driver_failure("hunter2")], "running")
    client, told = caller(role), role == "submitter"
    subscription = getattr(client.get("/v1/event/stream?topic=Allocation"), WATCH)
    [frame] = subscription.frames(encoded(changes_after({"Allocation": 0}).found, subscription.redaction), 0, 0)
    assert (b"Driver Failure" in frame, b"hunter2" in frame) == (True, told)
    guess = {"filter": "TaskStates.main.Events.0.DisplayMessage == hunter2"}
    assert len(client.get("/v1/allocations", guess).json()) == told
