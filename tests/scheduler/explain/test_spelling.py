"""What a job likely meant, from the names that the nodes have."""

import pytest

from scheduler.explain.spelling import nearest
from tests.support.builders import constraint
from tests.support.documents import job, node, snapshot
from tests.support.failures import accounts, dynamic_ports, gpus, volume, web

# Two letters in five may be slips, and at most three.
WORDS = {
    "two letters swapped": ("dokcer", ["docker", "exec"], "docker"),
    "a letter left out": ("linx", ["linux"], "linux"),
    "another case": ("LINUX", ["linux"], "linux"),
    "the nearer of two": ("stagin", ["stage", "staging"], "staging"),
    "of equals, the first by name": ("dc3", ["dc2", "dc1"], "dc1"),
    "two letters allow no slip": ("r1", ["r2"], None),
    "four letters allow one": ("east", ["west"], None),
    "never four": ("production-aaaa", ["production-bbbb"], None),
    "not itself, nor an unset value": ("linux", ["linux", None], None),
}


@pytest.mark.parametrize("case", WORDS)
def test_nearest(case):
    word, names, meant = WORDS[case]
    assert nearest(word, names) == meant


CLUSTER = snapshot(node("a", dc="east", gpus=1, meta={"rack": "r1", "app": "2.0.0-rc1"}, volumes={"certs": True}))
JOBS = {
    "a datacenter": (job("web", Datacenters=["eats"]), ("name", "eats", "east")),
    "a pool": (job("web", NodePool="defualt"), ("name", "defualt", "default")),
    "a driver": (web(driver="exce"), ("name", "exce", "exec")),
    "a volume": (web(Volumes=volume("cert")), ("name", "cert", "certs")),
    "a volume that is there, but read-only": (web(Volumes=volume("certs")), None),
    "a device": (web(resources=gpus(1, "nvida/gpu")), ("name", "nvida/gpu", "nvidia/gpu")),
    "too few of a device": (web(resources=gpus(2)), None),
    "a host network": (web(Networks=dynamic_ports("http", host_network="defalt")), ("name", "defalt", "default")),
    "a value": (web(constraint("${attr.cpu.arch}", "=", "amd46")), ("value", "amd46", "amd64")),
    "a value that is just another": (web(constraint("${attr.kernel.name}", "=", "windows")), None),
    "an attribute": (web(constraint("${meta.rakc}", "=", "r1")), ("attribute", "${meta.rakc}", "${meta.rack}")),
    "only the key counts for its length": (web(constraint("${meta.zone}", "=", "r1")), None),
    "the wrong scope": (web(constraint("${attr.rack}", "=", "r1")), ("attribute", "${attr.rack}", "${meta.rack}")),
    "no braces": (web(constraint("meta.rack", "=", "r1")), ("attribute", "meta.rack", "${meta.rack}")),
    "a distinct property": (
        web(constraint("${meta.rakc}", "distinct_property")),
        ("attribute", "${meta.rakc}", "${meta.rack}"),
    ),
    "a pre-release": (web(constraint("${meta.app}", "version", ">= 1.0")), ("operator", "version", "semver")),
}


@pytest.mark.parametrize("case", JOBS)
def test_corrections(case):
    asking, correction = JOBS[case]
    [account] = accounts(CLUSTER, asking)
    assert [check.correction for check in account.failed] == [correction]


def test_a_datacenter_is_corrected_even_if_nodes_pass_by_another():
    cluster = snapshot(node("a", dc="east"), node("b", memory=10))
    [account] = accounts(cluster, job("web", Datacenters=["dc1", "eats"]))
    assert [check.hint for check in account.failed] == ["did you mean east?", ""]
