"""Reports of tasks, and what each role sees of them."""

import pytest

from tests.support.builders import group, job, node
from tests.support.expect import refused
from tests.support.task_events import NO_RESCHEDULE, NOT_RESTARTING, STARTED, driver_failure, report_events


@pytest.fixture
def running(lab):
    lab.add_nodes([node("n1")])
    lab.run(job("web", group(ReschedulePolicy=NO_RESCHEDULE)))
    return lab.live("web")[0]


def test_the_page_names_the_failure_and_quotes_the_message_only_for_a_submitter(lab, running, signed_in):
    report_events(lab, [running], [driver_failure("Failed to pull <b>bob:hunter2@registry</b>"), NOT_RESTARTING])
    for role, quoted in (("submitter", True), ("viewer", False)):
        text = signed_in(role).open(f"/allocations/{running['ID']}").text
        assert "Task main could not pull its image." in text
        assert ("<b>bob:hunter2@registry</b>" in text) == quoted


def test_a_report_without_states_keeps_them_and_a_late_one_revives_no_task(lab, running):
    def task():
        return lab.allocs("web")[0]["TaskStates"]["main"]

    report_events(lab, [running], [STARTED], "running")
    lab.report([running], "running", healthy=True)
    assert task()["State"] == "running"
    lab.report([running], "complete")
    report_events(lab, [running], [STARTED, STARTED], "running")
    assert (task()["State"], len(task()["Events"])) == ("dead", 1)


@pytest.mark.parametrize(
    ("states", "complaint"),
    [
        ({"mian": {}}, "names 'mian', but the tasks of allocation"),
        ({"main": {"State": "failed"}}, "State must be one of pending, running, dead"),
        ({"main": {"StartedAt": "2026-01-31 12:00"}}, "StartedAt must be a time such as"),
        ({"main": {"Restarts": -1}}, "Restarts can't be negative"),
        ({"main": {"Events": [{"Time": 1}]}}, "needs a Type"),
        ({"main": {"Events": [{"Type": "Terminated", "ExitCode": "1"}]}}, "ExitCode must be an integer"),
    ],
)
def test_a_bad_report_is_refused_whole(lab, running, states, complaint):
    body = {"Allocs": [{"ID": running["ID"], "ClientStatus": "failed", "TaskStates": states}]}
    refused(lab, "PUT", "/v1/allocations/status", body, (400,), complaint)
    assert lab.live("web") == [running]
