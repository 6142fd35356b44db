"""Price lists as people save them, and the nodes that are made of them."""

import json

import pytest

from cluster.spec.errors import Invalid
from cluster.spec.node import Node
from cluster.spec.node_rules import admit_node
from cluster.spec.reading import read
from dashboard.capacity.node_shapes import failure_properties, shapes_of
from dashboard.capacity.offers import read_offers
from tests.support.builders import node

FLEET = [
    admit_node(read(raw, Node))
    for raw in (
        node("app-1", cpu=8000, cores=4, meta={"zone": "a"}, volumes={"data": False}, reserved_memory=512),
        node("app-2", cpu=8000, cores=4, meta={"zone": "b", "timezone": "UTC"}),
        node("gpu-1", cpu=12_000, cores=4, pool="ml", gpus=2, dc="dc2"),
    )
]
CLEAN = "name,vcpu,memory (GB),price\nsmall,2,4,0.096\nlarge,16,64,1234.5\n"
AS_JSON = [
    {"Name": "small", "VCPU": 2, "MemoryMB": 4096, "Price": 0.096},
    {"name": "large", "cores": "16", "memory": "64 GiB", "price": 1234.5},
]


def sizes(given, fleet=FLEET):
    return [
        (offer["Node"]["Name"], has["Cpu"]["CpuShares"], has["Memory"]["MemoryMB"], offer["Price"])
        for offer in read_offers(given, fleet).entries
        for has in [offer["Node"]["NodeResources"]]
    ]


@pytest.mark.parametrize(
    "given",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", ",,\n\n"),
        "Prices, March\n\n" + CLEAN.upper().replace("SMALL", "small").replace("LARGE", "large"),
        "Name;vCPUs;RAM [GiB];Price per hour (€)\nsmall;2;4,0;0,096 €\nlarge;16;64,0;1.234,50 €",
        'Type, CPU, Memory, Hourly cost\nsmall, 2 vCPUs, 4 GiB, $0.096\nlarge, 16 vCPUs, "65,536 MB", "$1,234.50"',
        "price,cpu_ghz,memory_mb,name\n9.6e-2,4,4096,small\n1 234.5,32,65536,large",
        f"```csv\n{CLEAN}Total,18,68,1234.596\n```",
        AS_JSON,
        json.dumps({"Offers": AS_JSON}),
    ],
)
def test_the_same_list_gives_the_same_offers_however_it_is_written(given):
    assert sizes(given) == [("small", 4000, 4096, 0.096), ("large", 32_000, 65_536, 1234.5)]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("small,2,4,1", "needs a header"),
        ("name,price", "has no offers"),
        ("name,cpu,memory,price\nsmall,2,4096,1", "line 2: cpu 2 has no unit"),
        ("name,vcpu,memory,price\nsmall,2,16,1", "line 2: memory 16 has no unit"),
        ("name,vcpu,memory,price\nsmall,2,16 KB,1", "memory is given in 'kb'"),
        ('name,like,price\nsmall,app-1,"1,234"', "could be 1234 or 1.234"),
        ("name,like,price\nsmall,app-1,0,5", "line 2 has more cells"),
        ("name,like,price\nsmall,app-1,-1", "price '-1' is not a number"),
        ("name,like,price\nsmall,app-1,1.2k", "price '1.2k'"),
        ("name,like,price\n\nsmall,app-1,", "line 3: it has no price"),
        ("name,like,price\nsmall,nope,1", 'no node has the name or the ID "nope"'),
        ("name,like,price,spot price\nsmall,app-1,2,1", "both 'price' and 'spot price'"),
        ("name,vcpu,memroy,price\nsmall,2,4096,1", "it needs cpu .* and memory"),
        ("name,like,gpus,price\nsmall,app-1,1,1", "no node with one to copy"),
        ("name,like,price\n" + "x,app-1,1\n" * 201, "more than 200 offers"),
        ([{"Like": "app-1", "Price": True}], r"Offers\[0\]: price True is not a number"),
        ("// prices\n[{}]", "JSON has no comments"),
        ('[{"Like": "app-1",]', "Invalid JSON at line 1"),
    ],
)
def test_what_is_unclear_is_refused_with_its_line(given, said):
    with pytest.raises(Invalid, match=said):
        read_offers(given, FLEET)


def test_what_a_row_does_not_say_comes_from_the_nearest_node_and_that_is_told():
    text = "name,vcpu,memory (GB),gpus,zone,meta.Team,network,price\nplain,2,4,0,c,web,fast,1\nml,8,32,4,,,fast,9"
    offers = read_offers(text, FLEET)
    plain, ml = (offer["Node"] for offer in offers.entries)
    assert (plain["Meta"], plain["HostVolumes"], plain["NodePool"]) == ({"zone": "c", "Team": "web"}, {}, "default")
    assert plain["Drivers"]["docker"]["Healthy"] and plain["ReservedResources"]["Memory"]["MemoryMB"] == 512
    assert (ml["NodePool"], ml["NodeResources"]["Cpu"]["CpuShares"]) == ("ml", 24_000)
    assert len(ml["NodeResources"]["Devices"][0]["Instances"]) == 4
    assert "like app-1, gpu-1" in offers.warnings[0] and "passed over: network" in offers.warnings[1]


def test_like_copies_a_node_whole_and_a_whole_node_is_taken_as_it_is():
    copy, whole = read_offers([{"Like": "app-1", "Price": 2}, {"Node": node("new"), "Price": 3}], FLEET).entries
    assert (copy["Node"]["Name"], list(copy["Node"]["HostVolumes"])) == ("like-app-1", ["data"])
    assert whole == {"Node": node("new"), "Price": 3}


def test_an_empty_cluster_can_be_bought():
    assert sizes(CLEAN, [])[0] == ("small", 5000, 4096, 0.096)


def test_shapes_and_failure_domains_are_found():
    assert [(shape.model.name, shape.nodes) for shape in shapes_of(FLEET)] == [("app-1", 2), ("gpu-1", 1)]
    assert failure_properties(FLEET) == ["${meta.zone}", "${node.datacenter}", "${node.unique.id}"]


def test_a_place_is_spelled_as_the_cluster_does_and_a_new_one_is_pointed_out():
    offers = read_offers("name,like,pool,dc,price\na,app-1,Default,DC2,1\nb,app-1,ML,dc9,1", FLEET)
    places = [(offer["Node"]["NodePool"], offer["Node"]["Datacenter"]) for offer in offers.entries]
    assert places == [("default", "dc2"), ("ml", "dc9")]
    assert offers.warnings == ["The offers name what no node has yet: datacenter dc9."]
