import pytest

from tests.support.builders import group, job, node, node_id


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


def test_a_quota_shows_each_share_and_who_waits(lab, visitor):
    lab.add_nodes([node("n1")])
    lab.quota("team", MemoryMB=1000)
    for name, memory in (("small", 200), ("large", 700), ("late", 500)):
        lab.run(job(name, group(memory=memory), Namespace="team"))
    page = visitor.follow("/quotas", "team")
    assert "Memory 900 of 1,000 MB 90% large 700 small 200" in page.text
    assert "late Blocked Quota team: memory" in page.text
    assert "Quota hit team: memory 1,400 needed, limit 1,000" in visitor.open(page.link("late")).text
