"""What is said about ports on a node with several addresses."""

from tests.support.builders import group, job, listening, node, with_addresses

TWO = ("db", "127.0.0.2", ""), ("db", "127.0.0.3", "")


def reason(lab, name):
    [found] = lab.explain(name)["Groups"]["app"]["Nodes"][0]["Reasons"]
    return found["Text"], [holder["JobID"] for holder in found["Holders"]]


def test_the_holders_on_every_address_are_named(lab):
    lab.add_nodes([with_addresses(node("a"), *TWO)])
    for name, network in (("bystander", "default"), ("one", "db"), ("two", "db"), ("web", "db")):
        lab.run(listening(name, 80, network))
    assert reason(lab, "web") == ("port 80 (main) is held on each of its addresses by one and two", ["one", "two"])


def test_a_new_node_counts_once_for_each_address(lab):
    lab.add_nodes([with_addresses(node("a"), *TWO)])
    lab.run(listening("store", 80, "db", count=6))
    remedies = lab.explain("store")["Groups"]["app"]["Remedies"]
    assert [(len(one["Change"]["Nodes"]), one["Places"]) for one in remedies if one["Change"].get("Nodes")] == [(2, 4)]


def test_dynamic_ports_are_counted_on_the_addresses_that_are_asked_for(lab):
    host = with_addresses(node("a"), *TWO, ("admin", "127.0.0.4", "20000-20001"))
    host["NodeResources"]["MaxDynamicPort"] = 20001
    lab.add_nodes([host])
    for name, network, count in (("bystander", "default", 2), ("holder", "db", 4), ("web", "db", 1)):
        lab.run(listening(name, 0, network, count))
    text, holders = reason(lab, "web")
    assert holders == ["holder"] and "0 free: 1 short; held by holder (4)" in text


def test_one_number_is_not_given_twice_on_a_shared_address(lab):
    lab.add_nodes([with_addresses(node("a"), ("front", "127.0.0.2", ""), ("back", "127.0.0.2", ""))])
    ports = [{"Label": name, "Value": 80, "HostNetwork": name} for name in ("front", "back")]
    lab.run(job("web", group(Networks=[{"ReservedPorts": ports}])))
    assert reason(lab, "web")[0] == "port 80 (back) is asked for twice on one address"
    assert "change port back to 8080" in lab.explain("web")["Groups"]["app"]["Remedies"][0]["Text"].lower()
