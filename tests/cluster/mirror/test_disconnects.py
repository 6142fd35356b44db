import time

import pytest

from tests.cluster.mirror.linked import linked
from tests.conformance.moves import start
from tests.support.builders import SECOND, node, on_node
from tests.support.clusters import nomad
from tests.support.disconnects import HOUR, disconnect, reconnect, states, tolerant

pytestmark = pytest.mark.usefixtures("hasty")


def test_a_mirror_shows_what_is_unknown_and_until_when(lab):
    def stalls():
        return {one["JobID"]: one for one in lab.get("/v1/stuck")["Stalls"]}

    with nomad() as source:
        for name, host in (("listed", "n1"), ("streamed", "n2")):
            source.add_nodes([node(host)])
            start(source, tolerant(name, Replace=False) | {"Constraints": [on_node(host)]})
        disconnect(source, "n1")
        [original] = source.allocs("listed")
        time.sleep(0.1)
        source.run(tolerant("listed", Replace=False) | {"Constraints": [on_node("n1")], "Priority": 60})
        with linked(source.url) as mirror:
            foretold = lab.put("/v1/what-if", {"Lose": [on_node("n2")]})["Stalls"]
            disconnect(source, "n2")
            mirror.settle()
            assert [one["Text"] for one in foretold] == [stalls()["streamed"]["Text"]]
            for name in ("listed", "streamed"):
                assert lab.placement(name)["Groups"]["app"] == {"Desired": 1, "Placed": 0, "Missing": 1, "Unknown": 1}
                assert stalls()[name]["Until"] == stalls()[name]["Since"] + HOUR
            assert 0 <= original["ModifyTime"] - stalls()["listed"]["Since"] < SECOND  # not the time of its update
            reconnect(source, "n1", [original])
            mirror.settle()
            assert (states(lab, "listed"), list(stalls())) == (["n1 run/running"], ["streamed"])


def test_a_replacement_that_nomad_gave_up_on_is_promised_no_room(lab):
    with nomad() as source:
        source.add_nodes([node("n1")])
        start(source, tolerant("edge"))
        start(source, tolerant("agent", kind="system"))
        disconnect(source, "n1")
        source.eventually(lambda: source.allocs("edge")[0]["RescheduleTracker"], "the attempt to replace it")
        with linked(source.url):
            assert "does not try again" in lab.explain("edge")["Stalls"][0]["Text"]
            assert "finds nothing left" not in lab.explain("edge")["Summary"]
            assert lab.placement("agent")["State"] == "pending"
            foretold = lab.put("/v1/what-if", {"Nodes": [node("n2")]})["Jobs"]
        source.add_nodes([node("n2")])
        source.put("/v1/job/edge/evaluate", {"JobID": "edge"})
        source.settle()
        assert [one["ID"] for one in foretold if one["Placed"]] == ["agent"]
        assert states(source, "edge") == ["n1 run/unknown"]
