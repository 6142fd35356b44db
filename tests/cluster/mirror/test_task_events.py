import pytest

from cluster import models
from tests.cluster.mirror.linked import linked
from tests.cluster.mirror.source import MARKER
from tests.support.builders import group, job, node
from tests.support.clusters import nomad
from tests.support.task_events import (
    NO_RESCHEDULE,
    NOT_RESTARTING,
    OUT_OF_MEMORY,
    RESTARTING,
    STARTED,
    driver_failure,
    report_events,
    terminated,
)

pytestmark = pytest.mark.usefixtures("hasty")


def test_messages_are_stored_only_while_the_operator_wants_them(lab, settings):
    def stored():
        return "".join(models.Allocation.objects.values_list("document", flat=True))

    def causes(name):
        return [one["Cause"] for one in lab.allocs(name)[0]["TaskStates"]["main"]["Events"] if "Cause" in one]

    with nomad() as source:
        source.add_nodes([node("n1")])
        for name in ("listed", "streamed", "looping"):
            source.run(job(name, group(ReschedulePolicy=NO_RESCHEDULE, Update={"MaxParallel": 0})))
        report_events(source, source.live("listed"), [driver_failure(f"Failed to pull {MARKER}"), NOT_RESTARTING])
        with linked(source.url) as mirror:
            report_events(source, source.live("streamed"), OUT_OF_MEMORY)
            report_events(source, source.live("looping"), [STARTED, terminated(3), RESTARTING] * 3, "running")
            mirror.settle()
        assert (causes("listed"), causes("streamed")) == (["image"], ["oom"])
        assert MARKER not in stored()
        stalls = {one["JobID"]: (one["Kind"], one["Text"].split(". ")[-1]) for one in lab.get("/v1/stuck")["Stalls"]}
        assert stalls["listed"] == ("gave-up", "Task main could not pull its image.")
        assert stalls["looping"] == ("failing", "Task main exited with code 3.")
        for wanted in (True, False):
            settings.KEEP_TASK_MESSAGES = wanted
            with linked(source.url):
                assert (MARKER in stored(), causes("listed")) == (wanted, ["image"])
