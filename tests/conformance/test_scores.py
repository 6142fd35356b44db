"""Which of the fitting nodes is chosen."""

import math
from collections import Counter

import pytest

from tests.conformance.moves import alloc, configure, evaluate, scores, set_eligibility, start, versions
from tests.support.builders import NO_DEPLOYMENT, constraint, group, job, node, node_id, on_node
from tests.support.expect import has, only, same


def by_index(cluster, name):
    return [scores(cluster, a) for a in sorted(cluster.live(name), key=lambda a: a["Name"])]


def test_affinity(cluster):
    """Affinities pick the best-matching node by weight, and never prevent a placement."""
    cluster.add_nodes([node(f"n{i}") for i in range(6)] + [node("ssd", meta={"disk": "ssd"})])
    likes = {**constraint("${meta.disk}", "=", "ssd"), "Weight": 75}
    dislikes = {**on_node("n0"), "Weight": -25}
    cluster.run(job("web", Affinities=[likes, dislikes]))
    same(cluster.where("web"), ["ssd"], "the node")
    scores = {s["NodeID"]: s["Scores"] for s in alloc(cluster, cluster.live("web")[0])["Metrics"]["ScoreMetaData"]}
    has(scores[node_id("ssd")], "the winner's scores", **{"node-affinity": 0.75})
    cluster.run(job("api", Affinities=[{**constraint("${meta.disk}", "=", "tape"), "Weight": 100}]))
    only(cluster.live("api"), "allocations of a job whose affinity matches nowhere")


def test_spread(cluster):
    """A spread without targets is even; with targets it follows the percentages."""
    cluster.add_nodes([node(f"{dc}{i}", dc=dc, cpu=100_000, memory=100_000) for dc in "ab" for i in range(8)])
    even = {"Attribute": "${node.datacenter}", "Weight": 100}
    cluster.run(job("even", group(count=6, Spreads=[even])))
    same(Counter(name[0] for name in cluster.where("even")), {"a": 3, "b": 3}, "an even spread")
    targets = [{"Value": "a", "Percent": 75}, {"Value": "b", "Percent": 25}]
    cluster.run(job("skewed", group(count=8, Spreads=[{**even, "SpreadTarget": targets}])))
    same(Counter(name[0] for name in cluster.where("skewed")), {"a": 6, "b": 2}, "a 75/25 spread")


def test_binpack_and_spread_algorithms(cluster):
    """Of two nodes, binpack takes the fuller and spread the emptier, each with Nomad's score."""
    cluster.add_nodes([node(name, cpu=1000, memory=1000) for name in ("busy", "idle")])
    cluster.run(job("base", group(cpu=500, memory=300, Constraints=[on_node("busy")])))
    cases = (("binpack", "busy", (20 - 10**0.4 - 10**0.6) / 18), ("spread", "idle", (2 * 10**0.9 - 2) / 18))
    for algorithm, winner, score in cases:
        configure(cluster, SchedulerAlgorithm=algorithm)
        cluster.run(job(algorithm, group(cpu=100, memory=100)))
        same(cluster.where(algorithm), [winner], f"the node under {algorithm}")
        best = alloc(cluster, cluster.live(algorithm)[0])["Metrics"]["ScoreMetaData"][0]
        for got in (best["Scores"]["binpack"], best["NormScore"]):
            assert math.isclose(got, score, abs_tol=1e-6), f"the score under {algorithm}: got {best}, wanted {score}"


def test_scores_of_successive_placements(cluster):
    """On one node, each further allocation is penalised, and the final score is the mean of those that count."""
    cluster.add_nodes([node("n1", cpu=1000, memory=1000, meta={"rack": "r1"})])
    rack = {"Attribute": "${meta.rack}", "Weight": 50, "SpreadTarget": [{"Value": "r1", "Percent": 50}]}
    likes = [{**on_node("n1"), "Weight": 30}, {**on_node("n2"), "Weight": -90}]
    cluster.run(job("web", group(count=4, cpu=100, memory=100, Spreads=[rack]), Affinities=likes))
    for before, got in enumerate(by_index(cluster, "web")):
        wanted = {
            "binpack": (20 - 2 * 10 ** (0.9 - before / 10)) / 18,
            "job-anti-affinity": -(before + 1) / 4 if before else 0,
            "node-affinity": 30 / 120,
            "allocation-spread": (2 - before - 1) / 2,
        }
        counted = [score for score in wanted.values() if score]
        wanted["NormScore"] = sum(counted) / len(counted)
        assert {key: got.get(key, 0) for key in wanted} == pytest.approx(wanted), f"allocation {before}"


def test_spread_scores_of_odd_values(cluster):
    """A missing attribute scores -1; unlisted values share what the targets leave; an unmatched affinity counts."""
    cluster.add_nodes([node("n1", meta={"rack": "r1"})])

    def spread(attribute, percent):
        return [{"Attribute": attribute, "Weight": 50, "SpreadTarget": [{"Value": "r2", "Percent": percent}]}]

    cases = {
        "missing": (spread("${meta.row}", 50), -1),
        "rest": (spread("${meta.rack}", 20), 0.75),
        "none": (spread("${meta.rack}", 100), -1),
    }
    for name, (spreads, wanted) in cases.items():
        cluster.run(job(name, group(count=5, Spreads=spreads)))
        assert by_index(cluster, name)[0]["allocation-spread"] == pytest.approx(wanted), name
    cluster.run(job("unmatched", Affinities=[{**on_node("n2"), "Weight": 50}]))
    [got] = by_index(cluster, "unmatched")
    assert got["NormScore"] == pytest.approx(got["binpack"] / 2)


def test_stopping_allocations_count_for_anti_affinity_but_not_for_spread(cluster):
    cluster.add_nodes([node("n1")])
    spec = job("web", group(count=2, Update=NO_DEPLOYMENT), Spreads=[{"Attribute": "${node.datacenter}", "Weight": 50}])
    start(cluster, spec)
    cluster.stop("web")
    cluster.run(spec)
    got = [(s["job-anti-affinity"], s.get("allocation-spread", 0)) for s in by_index(cluster, "web")]
    same(got, [(-1.5, 0), (-2, -1)], "anti-affinity and spread")


def test_sticky_disk_outweighs_affinity(cluster):
    cluster.add_nodes([node("old")])

    def spec(memory):
        app = group(memory=memory, Update=NO_DEPLOYMENT, EphemeralDisk={"SizeMB": 300, "Sticky": True})
        return job("db", app, Affinities=[{**on_node("liked"), "Weight": 100}])

    start(cluster, spec(100))
    cluster.add_nodes([node("liked")])
    cluster.run(spec(200))
    same((cluster.where("db"), versions(cluster, "db")), (["old"], [1]), "after an update")
    cluster.report(cluster.live("db"), "failed")
    cluster.settle()
    evaluate(cluster, "db", force=True)
    same(cluster.where("db"), ["old"], "after a failure")
    set_eligibility(cluster, "old", "ineligible")
    cluster.run(spec(300))
    same(cluster.where("db"), ["liked"], "once the old node is ineligible")


def test_device_affinity_picks_the_model(cluster):
    cluster.add_nodes([node("t4", gpus=1), node("a100", gpus=1, gpu_model="A100")])
    likes = [{**constraint("${device.model}", "=", "A100"), "Weight": 50}]
    cluster.run(job("train", group(resources={"Devices": [{"Name": "gpu", "Affinities": likes}]})))
    same(cluster.where("train"), ["a100"], "nodes")
    has(scores(cluster, cluster.live("train")[0]), "the scores", devices=1)


def test_even_spread_scores(cluster):
    """Without targets, a value scores by how far it is behind the others in use."""
    cluster.add_nodes([node("a", dc="a", cpu=300)])
    cluster.run(job("web", group(count=6, Spreads=[{"Attribute": "${node.datacenter}", "Weight": 50}])))
    cluster.add_nodes([node("b", dc="b")])
    cluster.eventually(lambda: cluster.where("web") == ["a"] * 3 + ["b"] * 3, "the rest being placed")
    same([s.get("allocation-spread", 0) for s in by_index(cluster, "web")], [0, -1, -1, 1, 2, 0.5], "spread scores")
