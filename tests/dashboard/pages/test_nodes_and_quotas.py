import pytest
from django.urls import reverse

from tests.support.builders import group, job, listening, node, node_id, with_addresses
from tests.support.failures import gpus


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("", ["far", "fast", "plain"]),
        ("q=FA", ["far", "fast"]),
        ("datacenter=dc1&node_class=fast", ["fast"]),
        ("sort=memory", ["fast", "far", "plain"]),
        ("state=down", []),
    ],
)
def test_nodes_are_filtered_and_sorted(stuck, visitor, query, names):
    links = visitor.open(f"/nodes?{query}").links
    assert [label for url, label in links if url.startswith("/nodes/") and label] == names


def test_a_node_says_why_a_waiting_job_is_not_on_it(stuck, visitor):
    assert "Is in datacenter dc2, not dc1" in visitor.open(f"/nodes/{node_id('far')}").text
    assert "hog is not waiting" in visitor.open(f"/nodes/{node_id('far')}?job=default/hog").text


def test_a_node_names_the_holders_of_its_ports(lab, visitor):
    lab.add_nodes([node("n1")])
    lab.run(job("proxy", group(port=443)))
    assert "Ports 443 proxy" in visitor.follow("/nodes", "n1").text


def test_a_node_lists_its_ports_by_address(lab, visitor):
    addresses = ("db", "10.0.1.1", ""), ("db", "10.0.1.2", ""), ("admin", "10.0.1.2", "22")
    lab.add_nodes([with_addresses(node("n1", gpus=1), *addresses)])
    lab.run(listening("store", 9042, "db", count=3))
    text = visitor.follow("/nodes", "n1").text
    assert "10.0.1.1 db 9042 store Address 10.0.1.2 db, admin · reserves 22 9042 store" in text
    assert "9042 (main) is held on each of its addresses by" in text
    assert "memory: 16384 MiB" in text


def test_nodes_that_take_no_work_are_no_capacity(lab, visitor):
    lab.add_nodes([node("up", memory=1000), node("gone", memory=3000) | {"Status": "down"}])
    lab.run(job("web", group(memory=780)))
    for url in ("/", "/nodes"):
        assert "Memory 780 of 1000 MB 78%" in visitor.open(url).text
    assert "Without those that take no work: 1 down." in visitor.open("/nodes").text
    assert "A node that is down has no room." in visitor.open("/nodes?state=down").text


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        (500, "CPU 1450 of 500 MHz 290%"),
        (-1, "CPU 1450 MHz in use, and none allowed over"),
        (1451, "CPU 1450 of 1451 MHz 99%"),
        (1449, "CPU 1450 of 1449 MHz 101%"),
        (100_000, "CPU 1450 MHz of 100 GHz 1% web 1450 MHz"),
        (1_000_000, "CPU 1450 MHz of 1000 GHz <1%"),
    ],
)
def test_a_gauge_tells_the_true_share(lab, visitor, limit, words):
    lab.add_nodes([node("n1")])
    lab.quota("team")
    lab.run(job("web", group(cpu=1450), Namespace="team"))
    lab.quota("team", CPU=limit)
    assert words in visitor.open("/quotas/team").text


def test_a_quota_shows_each_share_and_who_waits(lab, visitor):
    lab.add_nodes([node("n1")])
    lab.quota("team", MemoryMB=1000)
    for name, memory in (("small", 200), ("large", 700), ("late", 500)):
        lab.run(job(name, group(memory=memory), Namespace="team"))
    page = visitor.follow("/quotas", "team")
    assert "Memory 900 of 1000 MB 90% large 700 MB small 200 MB" in page.text
    assert "late Blocked Quota team: memory" in page.text
    assert "Quota hit team: memory 1400 MB needed, limit 1000 MB" in visitor.open(page.link("late")).text


def test_use_by_namespace_needs_no_quota(lab, visitor):
    lab.add_nodes([node("n1", memory=2000, gpus=1), node("gone") | {"Status": "down"}])
    lab.put("/v1/namespace", {"Name": "data"})
    lab.submit(job("train", group(cpu=400, memory=500, resources=gpus(1)), Namespace="data"))
    lab.run(job("web", group(count=2, memory=100)))
    assert "data none 10% 400 MHz 25% 500 MB 0 default none 5% 200 MHz 10% 200 MB 0" in visitor.open("/quotas").text
    assert "Memory 500 of 2000 MB 25% train 500 MB" in visitor.follow("/quotas", "data").text
    data, default = (usage["Used"] for usage in lab.get("/v1/namespace-usages"))
    assert (data["MemoryMB"], data["Devices"], default["CPU"]) == (500, [{"Name": "nvidia/gpu/T4", "Count": 1}], 200)


def test_the_smaller_shares_can_be_opened(lab, visitor):
    lab.add_nodes([node("n1")])
    for number in range(14):
        lab.submit(job(f"j{number:02}"))
    lab.settle()
    assert "j13" not in visitor.open("/namespaces/default").text
    assert "j13 100 MHz" in visitor.follow("/namespaces/default", "and 2 more").text


@pytest.mark.parametrize(("id", "written"), [("-force", "-- -force"), ("a\x1b\rb", r"$'a\033\015b'")])
def test_the_drain_command_is_safe_to_paste(lab, client, id, written):
    lab.add_nodes([node("odd") | {"ID": id}])
    assert client.get(reverse("pages:drain", args=[id])).context["command"] == f"nomad node drain -enable {written}"
