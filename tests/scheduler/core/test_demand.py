"""Stored demands, and the quick test of them."""

import pytest

from scheduler.core.demand import QuickTest, read_demands
from tests.support.builders import group, job, node
from tests.support.paper import Paper

# As the first release stored it, with no format number, for a job that wants 1500 MB and port 80.
FORMAT_1 = (
    '[{"ask":{"namespace":"default","job_id":"","group":"","job_type":"service","region":"global","priority":50,'
    '"count":0,"datacenters":["*"],"pool":"default","drivers":["docker"],'
    '"tasks":[{"name":"main","cpu":100,"memory_mb":1500}],"disk_mb":300,"networks":[{"Mode":"","Device":"","CIDR":"",'
    '"IP":"","Hostname":"","MBits":0,"DNS":null,"CNI":null,"ReservedPorts":[{"Label":"http","Value":80,"To":0,'
    '"HostNetwork":"default","IgnoreCollision":false}],"DynamicPorts":[]}],"passed_over":[]}}]'
)


def cluster_with(memory):
    paper = Paper()
    paper.make(Nodes=[node("a", memory=memory)])
    return paper


def test_what_is_stored_now_is_format_3():
    """If this fails, `Ask` has changed: raise the format, and keep a reader for the old one."""
    paper = cluster_with(1000)
    paper.make(Job=job("web", group(memory=1500, port=80)))
    assert [entry.demand for entry in paper.world.queue.blocked.values()] == [f"3{FORMAT_1}"]


@pytest.mark.parametrize("text", [FORMAT_1, f"2{FORMAT_1}", f"3{FORMAT_1}"])
@pytest.mark.parametrize(("memory", "met"), [(1499, False), (1500, True)])
def test_each_format_is_read_and_tested(text, memory, met):
    [demand] = read_demands(text)
    assert [(port.value, static) for port, static in demand.ask.ports()] == [(80, True)]
    assert QuickTest().passes(cluster_with(memory).world.snapshot, text) is met


@pytest.mark.parametrize("text", ["", "not JSON", '[{"ask":{}}]', f"4{FORMAT_1}"])
def test_a_demand_that_cannot_be_read_has_its_evaluation_run(text):
    assert QuickTest().passes(cluster_with(10).world.snapshot, text)


def test_a_demand_that_no_empty_node_could_meet_is_not_tested_again_until_a_node_changes():
    test, small = QuickTest(), cluster_with(1499).world.snapshot
    assert not test.passes(small, FORMAT_1)
    test.follow("an allocation has ended")
    work = test.surveys
    assert (test.passes(small, FORMAT_1), test.surveys) == (False, work)
    assert test.passes(cluster_with(1500).world.snapshot, FORMAT_1)


def test_a_demand_that_only_lacks_room_is_tested_again_when_room_is_made():
    test, paper = QuickTest(), cluster_with(1500)
    paper.make(Job=job("holder", group(memory=10)))
    assert not test.passes(paper.world.snapshot, FORMAT_1)
    paper.make(StopJobs=[{"ID": "holder"}])
    test.follow("an allocation has ended")
    assert test.passes(paper.world.snapshot, FORMAT_1)
