import itertools
import os
import random

import msgspec
import pytest

from cluster.spec.errors import Invalid
from scheduler.core.budget import Unwanted
from scheduler.core.status import missing
from scheduler.studies.shapes import admit_question
from scheduler.studies.study import Progress
from tests.support.builders import constraint, group, job, node
from tests.support.paper import Paper
from tests.support.studies import carry_out, random_cluster, run_study, study

EXAMPLES = int(os.environ.get("EXAMPLES", "4"))
AGENT = job("agent", group(memory=1000), kind="system")
APART = [constraint("", "distinct_hosts", "true")]
RACK = "${meta.rack}"


def offer(name, price, **fields):
    return {"Node": node(name, **fields), "Price": price}


SMALL, LARGE = offer("small", 1, memory=4000), offer("large", 3.2, memory=15_500)


def cluster(*jobs, nodes=(), **change):
    paper = Paper()
    paper.make(Nodes=list(nodes), Jobs=list(jobs), **change)
    return paper


def bought(result):
    return {some.name: some.count for some in result.buy}


def waiting(world):
    return {entry.key[1]: missing(world, entry.key) for entry in world.queue.blocked.values()}


def stranded_by_each(paper, by):
    return {domain.name: domain.stranded for domain in study(paper, "survival", By=by).domains}


def test_without_prices_a_purchase_counts_nodes_and_names_no_sum():
    paper = cluster(job("web", group(memory=3000)), job("db", group(cpu=9000, memory=100)))
    offers = [offer("roomy", 1, cpu=1000, memory=4000), offer("fast", 1, cpu=10_000, memory=1000)]
    summary = study(paper, "purchase", Offers=offers).summary
    assert summary == "Buy 2 nodes (1 × roomy and 1 × fast): 2 more allocations would be placed."


def test_system_jobs_take_their_room_on_each_new_node():
    paper = cluster(AGENT, job("web", group(count=7, memory=3000)), nodes=[node("a", memory=1000)])
    result = study(paper, "purchase", Offers=[SMALL, LARGE])
    assert (bought(result), result.price, result.lower_bound) == ({"small": 3, "large": 1}, 6.2, 6.2)
    assert result.summary == "Buy 3 × small and 1 × large, for 6.2: 7 more allocations would be placed."
    assert result.notes == ["No cheaper mix of these offers works."]
    carry_out(paper, result.change)
    assert (len(paper.live("web")), len(paper.live("agent"))) == (7, 5)


def test_a_mix_on_which_a_service_would_crowd_out_a_system_job_is_not_chosen():
    paper = cluster(AGENT, job("web", group(count=5, memory=3000), Priority=70), nodes=[node("a", memory=1000)])
    result = study(paper, "purchase", Offers=[offer("small", 1, memory=4000), offer("large", 2, memory=15_500)])
    carry_out(paper, result.change)
    assert not waiting(paper.world)
    assert result.price <= 5


def test_an_offer_too_small_for_a_system_job_is_left_out():
    paper = cluster(AGENT, job("web", group(count=2, memory=500)), nodes=[node("a", memory=1000)])
    result = study(paper, "purchase", Offers=[offer("tiny", 0.1, memory=600), SMALL])
    assert bought(result) == {"small": 1}
    assert "tiny is left out: it has no room for the system job agent." in result.notes


def test_coming_work_uses_the_free_room_first_and_is_part_of_the_change():
    paper = cluster(nodes=[node("a", memory=4000)])
    result = study(paper, "purchase", Offers=[SMALL], Change={"Job": job("web", group(count=5, memory=2000))})
    assert (bought(result), result.lower_bound) == ({"small": 2}, 2)
    carry_out(paper, result.change)
    assert len(paper.live("web")) == 5


def test_nothing_is_bought_for_work_that_fits():
    result = study(cluster(nodes=[node("a")]), "purchase", Offers=[SMALL], Change={"Job": job("web")})
    assert (result.buy, result.price, result.summary) == ([], 0, "Nothing needs to be bought: the coming work fits.")


def test_coming_work_may_name_a_pool_that_only_an_offer_brings():
    paper, coming = cluster(nodes=[node("a")]), {"Job": job("train", NodePool="gpu")}
    result = study(paper, "purchase", Offers=[SMALL, offer("gpu", 9, pool="gpu")], Change=coming)
    carry_out(paper, result.change)
    assert paper.where("train") == ["gpu-1"]


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        ([job("db", group(count=3), Constraints=APART)], {"small": 3}),
        ([job("a", group(count=2, port=80)), job("b", group(port=80)), job("c", group(port=81))], {"small": 3}),
        ([job("ml", group(count=3, resources={"Devices": [{"Name": "nvidia/gpu"}]})), job("web")], {"gpu": 2}),
        ([job("db", group(Volumes={"data": {"Type": "host", "Source": "data"}}))], {"store": 1}),
        ([job("pinned", group(count=3, resources={"Cores": 2, "CPU": 0}))], {"small": 2}),
        ([job("db", group(count=2), Constraints=[constraint(RACK, "distinct_property")])], {"gpu": 1, "store": 1}),
    ],
    ids=["distinct hosts", "ports", "devices", "volume", "cores", "distinct property"],
)
def test_every_kind_of_need_is_met_and_counts_in_the_bound(jobs, expected):
    gpu, store = (
        offer("gpu", 5, gpus=2, meta={"rack": "a"}),
        offer("store", 2, volumes={"data": False}, meta={"rack": "b"}),
    )
    paper = cluster(*jobs)
    result = study(paper, "purchase", Offers=[SMALL, gpu, store])
    assert bought(result) == expected
    assert result.lower_bound == pytest.approx(result.price)
    carry_out(paper, result.change)
    assert not waiting(paper.world)


def test_it_says_what_no_offer_can_place_and_buys_for_the_rest():
    arm = job("arm", group(count=2), Constraints=[constraint("${attr.cpu.arch}", "=", "arm64")])
    paper = cluster(arm, job("huge", group(memory=20_000)), job("web", group(count=2, memory=3000)))
    result = study(paper, "purchase", Offers=[SMALL, LARGE])
    assert bought(result) == {"small": 2}
    assert result.summary.endswith("3 allocations of arm and huge would still wait.")
    reasons = {job.id: job.reason for job in result.unhelped}
    assert reasons["arm"].startswith("No offer suits it. On small and large:")
    assert "amd64" in reasons["arm"]
    assert "On large" in reasons["huge"]


def test_it_buys_only_for_what_a_quota_allows():
    quota = {"Name": "team", "Limits": [{"Region": "global", "RegionLimit": {"MemoryMB": 6000}}]}
    paper = cluster(job("web", group(count=5, memory=3000), Namespace="team"), Quotas=[quota])
    result = study(paper, "purchase", Offers=[SMALL])
    assert (bought(result), result.lower_bound) == ({"small": 2}, 2)
    [left] = result.unhelped
    assert (left.id, left.missing) == ("web", 3)
    assert left.reason.startswith("No node makes up for a quota.")


def test_a_rollout_that_is_held_up_gets_room_to_its_end():
    paper = cluster(job("web", group(count=6, memory=1000)), nodes=[node(f"n{n}", memory=1000) for n in range(6)])
    paper.make(Job=job("web", group(count=6, memory=2000)))
    result = study(paper, "purchase", Offers=[SMALL])
    assert bought(result) == {"small": 3}
    carry_out(paper, result.change)
    assert [allocation.job_version for allocation in paper.live("web")] == [1] * 6


def test_the_bound_counts_room_that_the_scheduler_wastes():
    """The small job takes the only node that the large one fits on."""
    paper = cluster(nodes=[node("a", memory=3000, cpu=200), node("b", memory=1000, cpu=100_000)])
    coming = {
        "Jobs": [
            job("first", group(memory=300, cpu=100), Affinities=[constraint("${node.unique.name}", "=", "a")]),
            job("second", group(memory=3000)),
        ]
    }
    coming["Jobs"][0]["Affinities"][0]["Weight"] = 100
    result = study(paper, "purchase", Offers=[SMALL], Change=coming)
    assert (result.price, result.lower_bound, result.cheapest) == (1, 0, True)


def full_racks():
    nodes = [node(f"n{n}", memory=4000, meta={"rack": f"r{n % 3}"}) for n in range(6)]
    return cluster(job("web", group(count=6, memory=4000)), nodes=nodes)


@pytest.mark.parametrize("meta", [{}, {"rack": "r0"}], ids=["no rack", "a rack of the cluster's"])
def test_to_survive_a_rack_new_nodes_are_put_in_several(meta):
    paper = full_racks()
    result = study(paper, "purchase", Offers=[offer("spare", 1, memory=4000, meta=meta)], Survive=RACK)
    assert (result.buy[0].domains, result.lower_bound, result.survives) == ({"r0": 1, "r1": 1, "r2": 1}, 3, True)
    assert result.summary == "Buy 3 × spare: losing any one rack strands nothing."
    carry_out(paper, result.change)
    assert stranded_by_each(paper, RACK) == {"r0": 0, "r1": 0, "r2": 0}


def test_an_offer_in_a_new_rack_stays_there():
    result = study(full_racks(), "purchase", Offers=[offer("spare", 1, memory=4000, meta={"rack": "r9"})], Survive=RACK)
    assert result.buy[0].domains == {"r9": 2}


def test_the_loss_of_a_new_node_is_survived_too():
    paper = cluster(job("web", group(count=2, memory=4000)))
    result = study(paper, "purchase", Offers=[SMALL], Survive="node")
    assert (bought(result), result.survives) == ({"small": 3}, True)


def test_a_loss_that_no_offer_softens_is_told():
    paper = full_racks()
    paper.make(Nodes=[node("db", meta={"rack": "r1"}, memory=200, volumes={"data": False})])
    paper.make(Job=job("db", group(Volumes={"data": {"Type": "host", "Source": "data"}})))
    result = study(paper, "purchase", Offers=[SMALL], Survive=RACK)
    assert (bought(result), result.survives) == ({"small": 3}, False)
    assert result.summary.endswith("Losing r1 would still strand some of db.")
    assert [(job.id, job.lost) for job in result.unhelped] == [("db", "r1")]


def test_a_loss_outside_the_sample_is_found_and_bought_for():
    nodes = [node(f"n{n}", memory=4000) for n in range(150)] + [node("arm", memory=500, attrs={"cpu.arch": "arm64"})]
    arm = job("arm", Constraints=[constraint("${attr.cpu.arch}", "=", "arm64")])
    paper = cluster(job("web", group(count=140, memory=4000)), arm, nodes=nodes)
    result = study(paper, "purchase", Offers=[SMALL, offer("arm", 2, attrs={"cpu.arch": "arm64"})], Survive="node")
    assert (bought(result), result.survives) == ({"arm": 1}, True)


def test_on_a_mirror_it_says_where_nomad_could_differ():
    paper = cluster(AGENT, job("web", group(count=2, memory=3000)), nodes=[node("a", memory=1000)])
    paper.world.source.is_mirror = True
    result = study(paper, "purchase", Offers=[SMALL])
    assert result.notes[-1].startswith("Nomad samples nodes at random") and "before its system jobs" in result.notes[-1]
    assert 'New: "small-1", "small-2"' in result.client_config


def test_free_offers_are_not_bought_without_end():
    result = study(
        cluster(job("web", group(count=3, memory=4000))), "purchase", Offers=[offer("lent", 0, memory=4000), LARGE]
    )
    assert (bought(result), result.price) == ({"lent": 3}, 0)


def test_new_nodes_replace_none_that_the_cluster_has():
    paper = cluster(job("web", group(count=1, memory=4000)))
    for count in (1, 2):
        paper.make(Job=job("web", group(count=count, memory=4000)))
        carry_out(paper, study(paper, "purchase", Offers=[SMALL]).change)
    assert paper.where("web") == ["small-1", "small-2"]


@pytest.mark.parametrize(
    ("question", "error"),
    [
        ({"Survive": "meta.rak"}, "No node has"),
        ({"Change": {"Job": job("web", NodePool="nowhere")}}, "nowhere"),
        ({"Change": {"Job": job("web", group(count=11_000, memory=4000))}}, "about 11000 nodes"),
    ],
)
def test_what_makes_no_sense_is_refused(question, error):
    with pytest.raises(Invalid, match=error):
        study(cluster(nodes=[node("a", memory=1000)]), "purchase", Offers=[SMALL], **question)


def test_it_ends_when_it_is_no_longer_wanted():
    question = admit_question({"Kind": "purchase", "Offers": [SMALL]})
    with pytest.raises(Unwanted):
        run_study(cluster(job("web")).world, question, Progress(lambda share: False))


@pytest.mark.parametrize("seed", range(1, 1 + EXAMPLES))
def test_no_mix_works_that_is_much_cheaper_or_under_the_bound(seed):
    rng = random.Random(seed)
    shapes = {"cpu": (8000, 4000), "even": (4000, 8000), "memory": (2000, 16_000)}
    prices = {name: rng.randint(8, 14) for name in shapes}
    asks = [(rng.randint(1, 3), rng.choice([500, 1000, 2000]), rng.choice([1000, 2000, 4000])) for _ in range(5)]
    paper = cluster(*(job(f"job-{i}", group(count=n, cpu=cpu, memory=mb)) for i, (n, cpu, mb) in enumerate(asks)))

    def made(name, number):
        return node(f"{name}-{number}", cpu=shapes[name][0], memory=shapes[name][1])

    def works(**change):
        trial = Paper()
        trial.world = paper.world
        return not waiting(trial.make(**change).world)

    result = study(paper, "purchase", Offers=[{"Node": made(name, 0), "Price": prices[name]} for name in shapes])
    assert works(**msgspec.json.decode(msgspec.json.encode(result.change)))
    for counts in itertools.product(range(9), repeat=3):
        price = sum(prices[name] * count for name, count in zip(shapes, counts, strict=True))
        if 0 < price < max(result.price / 1.05, result.lower_bound):
            nodes = [made(name, n) for name, count in zip(shapes, counts, strict=True) for n in range(count)]
            assert not works(Nodes=nodes), counts


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_what_is_said_comes_true_and_is_said_again(seed):
    rng = random.Random(seed)
    paper = random_cluster(rng, 6)
    question = {
        "Offers": [offer("a", 3, memory=2500, dc="east"), offer("b", 5, memory=5000, dc="west")],
        "Change": {"Job": job("new", group(count=rng.randint(3, 8), memory=rng.choice([900, 2200])))},
        "Survive": rng.choice([RACK, "node", "datacenter"]),
    }
    result = study(paper, "purchase", **question)
    assert result == study(paper, "purchase", **question)
    assert result.lower_bound <= result.price
    carry_out(paper, result.change)
    assert waiting(paper.world) == {job.id: job.missing for job in result.unhelped if not job.lost}
    assert result.survives
    assert not any(stranded_by_each(paper, question["Survive"]).values())
