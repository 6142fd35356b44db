"""A reason names what is really in the way, and its figures can be squared with the node's own."""

import pytest

from cluster import operations
from cluster.spec.change import admit_change
from tests.dashboard.pages.visitor import Visitor
from tests.support.builders import constraint, group, job, node, node_id
from tests.support.failures import gpus


def reason(explanation):
    [found] = explanation["Groups"]["app"]["Nodes"][0]["Reasons"]
    return found


def now_and_recorded(lab, evaluation):
    return lab.explain("web"), lab.get(f"/v1/evaluation/{evaluation['ID']}/explain")


def with_broken_gpu(name):
    host = node(name, gpus=2)
    host["NodeResources"]["Devices"][0]["Instances"][1] |= {"Healthy": False, "HealthDescription": "ECC errors"}
    return host


def test_an_unhealthy_device_is_named_and_its_repair_is_a_remedy(lab):
    lab.add_nodes([node("sound", gpus=1), with_broken_gpu("a")])
    lab.run(job("holder", group(count=2, resources=gpus(1))))
    evaluation = lab.run(job("web", group(resources=gpus(1))))
    for told in now_and_recorded(lab, evaluation):
        texts = {row["Name"]: row["Reasons"][0]["Text"] for row in told["Groups"]["app"]["Nodes"]}
        assert texts["a"] == "needs 1 × device nvidia/gpu, 0 free; 1 unhealthy (a-gpu1: ECC errors); in use by holder"
        assert "(in use by holder; 1 unhealthy on a)" in told["Summary"]
    page = Visitor().open(f"/nodes/{node_id('a')}").text
    assert "Devices 1 of 1, and 1 unhealthy 100%" in page
    assert "a-gpu1 is unhealthy: ECC errors" in page
    remedy = lab.explain("web")["Groups"]["app"]["Remedies"][0]
    assert remedy["Text"] == "Repair the unhealthy nvidia/gpu on a (a-gpu1: ECC errors)"
    operations.apply_change(admit_change(remedy["Change"]))
    lab.settle()
    assert lab.where("web") == ["a"]


def test_a_node_with_too_few_healthy_devices_says_what_is_wrong(lab):
    lab.add_nodes([with_broken_gpu("a")])
    lab.run(job("web", group(resources=gpus(2))))
    assert reason(lab.explain("web"))["Text"].endswith("1 of 2 nvidia/gpu/T4 healthy (a-gpu1: ECC errors)")


def test_the_holder_of_a_device_that_would_not_do_is_not_in_the_way(lab):
    host = node("a", gpus=1)
    host["NodeResources"]["Devices"] += node("b", gpus=1, gpu_model="A100")["NodeResources"]["Devices"]
    lab.add_nodes([host])
    for name, model in (("bystander", "T4"), ("holder", "A100"), ("web", "A100")):
        lab.run(job(name, group(resources=gpus(1, Constraints=[constraint("${device.model}", "=", model)]))))
    assert [holder["JobID"] for holder in reason(lab.explain("web"))["Holders"]] == ["holder"]


def test_the_holder_of_a_port_is_on_the_same_address(lab):
    host = node("a")
    host["NodeResources"]["NodeNetworks"][0]["Addresses"] += [{"Alias": "back", "Address": "127.0.0.3"}]
    lab.add_nodes([host])
    for name, network in (("bystander", "default"), ("holder", "back"), ("web", "back")):
        lab.run(job(name, group(Networks=[{"ReservedPorts": [{"Label": "p", "Value": 80, "HostNetwork": network}]}])))
    told = lab.explain("web")
    assert reason(told)["Text"] == "port 80 (p) is held by holder"
    assert "bystander" not in told["Summary"]


def test_room_that_its_own_old_allocation_would_give_up_is_said_to_be_that(lab):
    lab.add_nodes([node("a", memory=1000)])
    lab.run(job("db", group(memory=500)))
    lab.run(job("web", group(memory=300)))
    for told in now_and_recorded(lab, lab.run(job("web", group(memory=600)))):
        for text in (told["Summary"], reason(told)["Text"]):
            assert "500 MB free (with the 300 MB that its own old allocation would give up)" in text


def test_so_is_quota_that_it_would_give_up(lab):
    lab.add_nodes([node("a")])
    lab.quota("team", MemoryMB=1000)
    for name, memory in (("db", 500), ("web", 300), ("web", 600)):
        lab.submit(job(name, group(memory=memory), Namespace="team"))
        lab.settle()
    words = "has 500 of its 1000 MB of memory used (without the 300 MB that its own old allocation would give up)"
    assert words in lab.explain("web", "team")["Summary"]


@pytest.mark.parametrize(("jobs", "end"), [(10, "and 7 more, and"), (12, "and others, and")])
def test_a_quotas_holders_are_not_miscounted(lab, jobs, end):
    lab.add_nodes([node("a")])
    lab.quota("team", MemoryMB=128 * jobs)
    for name in [*range(jobs), "web"]:
        lab.submit(job(str(name), Namespace="team"))
    lab.settle()
    assert end in lab.explain("web", "team")["Groups"]["app"]["Quota"][0]["Text"]
