"""A mirror's history: it begins once the mirror is whole, shows its gaps, and holds nothing that may not be stored."""

import pytest

from cluster import models
from cluster.spec.times import rfc3339
from scheduler.worker.following import Explainer
from tests.cluster.mirror.linked import linked
from tests.support import clock
from tests.support.builders import SECOND, group, job, node, node_id
from tests.support.clusters import nomad
from tests.support.lab import Lab

pytestmark = pytest.mark.usefixtures("hasty")


def in_step(mirror):
    mirror.settle()
    explainer = Explainer()
    while explainer.run_round():
        pass


def test_an_episode_and_a_gap(db, settings):
    settings.HISTORY_DAYS = 0
    lab = Lab()
    settings.HISTORY_DAYS = 7
    hog = job("hog", group(memory=777))
    hog["TaskGroups"][0]["Tasks"][0]["Env"] = {"PASSWORD": "hunter2"}
    with nomad() as source:
        source.add_nodes([node("old", memory=1000)])
        source.run(hog)
        with linked(source.url) as mirror:
            source.run(job("web", group(memory=600)))
            in_step(mirror)
            then = rfc3339(clock.now_ns())
            source.add_nodes([node("new", memory=700)])
            source.settle()
            source.stop("hog", purge=True)
            in_step(mirror)
        lab.ahead += 60 * SECOND
        unseen = rfc3339(clock.now_ns() - 30 * SECOND)
        assert (lab.get("/v1/timeline")[0]["Kind"], lab.get("/v1/timeline")[0]["End"]) == ("gap", 0)
        source.set_node_status("old", "down")
        with linked(source.url) as mirror:
            in_step(mirror)

    past = lab.get(f"/v1/job/web/explain?at={then}")
    assert "held by hog" in past["Summary"] and not past["Warnings"]
    assert "was not following Nomad" in lab.get(f"/v1/stuck?at={unseen}")["Warnings"][0]
    [episode] = lab.get("/v1/episodes?job=web")
    assert ([one["JobID"] for one in episode["LedUpTo"]], episode["EndedBy"]["Text"]) == (["hog"], "Node new joined.")
    events = lab.get(f"/v1/timeline?node={node_id('old')}")
    assert [one["Kind"] for one in events if one["JobID"] != "hog"] == ["down", "gap", "beginning"]
    assert "hunter2" not in repr([list(past.objects.values()) for past in models.PAST.values()])
