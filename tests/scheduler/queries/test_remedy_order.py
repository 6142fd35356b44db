"""A remedy says all that it edits and all that it risks, and the safer ones come first."""

import pytest

from tests.dashboard.pages.visitor import Visitor
from tests.support.builders import constraint, group, job, node
from tests.support.failures import dynamic_ports, volume

DISTINCT = [constraint("", "distinct_hosts", "true")]


def remedies(lab, spec, name="app"):
    lab.run(spec)
    return lab.explain(spec["ID"])["Groups"][name]["Remedies"]


def test_like_edits_to_two_groups_are_both_named_and_listed_once(lab):
    lab.add_nodes([node("a", reserved_ports="8000,9000")])
    found = remedies(lab, job("web", group("api", port=8000), group("db", port=9000)), "api")
    both = "Change port http to 8001 in group api, and change port http to 9001 in group db"
    assert [remedy["Text"] for remedy in found if "port http" in remedy["Text"]] == [
        both,
        "Change port http to 8001 in group api",
    ]
    page = Visitor().open("/jobs/default/web").text
    assert page.count(both) == 1
    assert f"{both} Places 1 of 1 in api Places 1 of 1 in db" in page


def test_an_edit_to_the_whole_job_names_no_group(lab):
    lab.add_nodes([node("a")])
    spec = job("web", group("api"), group("db"), Constraints=[constraint("${attr.kernel.name}", "=", "linxu")])
    assert remedies(lab, spec, "db")[0]["Text"] == "Correct linxu to linux in the constraint on ${attr.kernel.name}"


@pytest.mark.parametrize("right", "ab")
@pytest.mark.parametrize(
    ("has", "asks"),
    [
        ({"meta": {"role": "edge"}}, {"Constraints": [constraint("${meta.rol}", "=", "edge")]}),
        ({"meta": {"rack": "r1"}}, {"Constraints": [constraint("${meta.rak}", "distinct_property")]}),
        ({"volumes": {"certs": False}}, {"Volumes": volume("cert")}),
    ],
    ids=["constraint", "distinct_property", "volume"],
)
def test_a_spelling_is_corrected_whichever_node_has_the_right_name(lab, right, has, asks):
    lab.add_nodes([node(name, **(has if name == right else {})) for name in "ab"])
    assert remedies(lab, job("web", group(**asks)))[0]["Text"].startswith("Correct ")


# The nodes and the job; the start of a remedy's text, and a part of its cost.
WEAKENING = {
    "distinct_hosts": (
        [node("a", volumes={"data": False})],
        job("web", group(count=2, Volumes=volume("data")), Constraints=DISTINCT),
        "Drop the constraint distinct_hosts",
        "would all write to host volume data",
    ),
    "distinct_property": (
        [node("a", meta={"rack": "r1"})],
        job("web", group(count=2), Constraints=[constraint("${meta.rack}", "distinct_property")]),
        "Let distinct_property allow 2",
        "share one ${meta.rack}",
    ),
    "pool": (
        [node("a", memory=50), node("b", pool="payments")],
        job("web"),
        "Switch the job to node pool payments",
        "pools keep apart",
    ),
    "read-only volume": (
        [node("a", volumes={"certs": True})],
        job("web", group(Volumes=volume("certs"))),
        "Make host volume certs writable",
        "Any job may then write",
    ),
    "host network": (
        [node("a")],
        job("web", group(Networks=dynamic_ports("http", host_network="private"))),
        "Put port http on host network default",
        "reached from outside host network private",
    ),
    "constraint": (
        [node("a", meta={"zone": "public"})],
        job("web", Constraints=[constraint("${meta.zone}", "=", "pci")]),
        "Drop the constraint",
        "nodes that the constraint kept it from",
    ),
}


@pytest.mark.parametrize("case", WEAKENING)
def test_one_that_weakens_isolation_says_so_and_comes_last(lab, case):
    nodes, spec, text, cost = WEAKENING[case]
    lab.add_nodes(nodes)
    found = remedies(lab, spec)
    remedy = next(remedy for remedy in found if remedy["Text"].startswith(text))
    assert remedy["WeakensIsolation"] and remedy["Cost"].startswith("This weakens isolation.")
    assert cost in remedy["Cost"]
    weakening = [remedy["WeakensIsolation"] for remedy in found]
    assert weakening == sorted(weakening)
    assert ("weakens" in lab.get("/v1/stuck")["Remedies"][0]["Cost"]) == all(weakening)


def test_one_that_restarts_running_work_says_so_and_follows_those_that_do_not(lab):
    lab.add_nodes([node("a", memory=1000)])
    add, lower = remedies(lab, job("web", group(count=2, memory=600)))
    assert (add["Text"], add["Restarts"]) == ("Add 1 node like a", False)
    assert (lower["Text"], lower["Restarts"]) == ("Lower memory from 600 to 400 MB", True)
    assert "1 running allocation of this job will be replaced, and so restart." in lower["Cost"]
    assert lab.get("/v1/stuck")["Remedies"][0]["Text"] == add["Text"]


def test_what_a_rollout_replaces_in_any_case_is_not_held_against_a_remedy(lab):
    lab.add_nodes([node("a", memory=1000)])
    lab.run(job("web", group(memory=500)))
    first = remedies(lab, job("web", group(memory=1200)))[0]
    assert (first["Text"], first["Restarts"]) == ("Lower memory from 1200 to 1000 MB", False)


def test_a_restart_that_a_stalled_rollout_only_puts_off_is_told_too(lab):
    lab.add_nodes([node("a", memory=1000)])
    lower = next(one for one in remedies(lab, job("web", group(count=9, memory=600))) if "to 400 MB" in one["Text"])
    assert lower["Restarts"] and "1 running allocation will restart later" in lower["Cost"]


def test_cores_are_lowered_where_their_mhz_are_short(lab):
    lab.add_nodes([node("a", cpu=8000, cores=8)])
    lab.run(job("hog", group(cpu=3500)))
    assert remedies(lab, job("web", group(cpu=0, resources={"Cores": 6})))[0]["Text"].startswith(
        "Lower cores from 6 to 4"
    )


def test_a_new_node_is_described_by_what_the_job_asks_of_it(lab):
    lab.add_nodes([node("a", memory=100, attrs={"cpu.arch": "arm64"})])
    found = remedies(lab, job("web", Constraints=[constraint("${attr.cpu.arch}", "=", "arm64")]))
    [config] = [remedy["ClientConfig"] for remedy in found if remedy["Text"].startswith("Add 1 node")]
    assert '# Its attribute "cpu.arch" must be "arm64".' in config and "kernel.name" not in config


def test_nodes_that_the_job_itself_rules_out_are_counted(lab):
    lab.add_nodes([node("a"), node("b"), node("small", memory=100)])
    lab.run(job("web", group(count=3), Constraints=DISTINCT))
    assert lab.explain("web")["Summary"].endswith("; 2 more would match, but for distinct_hosts.")


def test_the_remedy_for_the_whole_job_comes_before_those_for_one_group(lab):
    lab.add_nodes([node("a", memory=1000)])
    first = remedies(lab, job("web", group("g", memory=1200), group("h", driver="dokcer")), "g")[0]
    assert "dokcer" in first["Text"]


def test_a_dispatched_job_is_offered_no_edit_of_its_own(lab):
    lab.add_nodes([node("a", memory=1000)])
    lab.submit(job("task", group(memory=1200), kind="batch", ParameterizedJob={}))
    child = lab.put("/v1/job/task/dispatch", {})["DispatchedJobID"]
    lab.settle()
    found = lab.explain(child)["Groups"]["app"]
    offered = found["Remedies"] + lab.get("/v1/stuck")["Remedies"]
    assert offered and not [remedy for remedy in offered if remedy["Change"].get("Job")]
    assert "edit task first: Lower memory from 1200 to 1000 MB" in found["Notes"][0]
