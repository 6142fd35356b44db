"""The order of the queue."""

from random import Random

import pytest
from msgspec.structs import replace

from cluster.spec.evaluation import Evaluation
from scheduler.core.queue import Entry, Queue, in_order, rank_of


def entry(name, *, priority=50, everywhere=False, since=0, serial=0, created=10, tried=0):
    return Entry(rank_of(priority, everywhere), since, serial, name, ("default", name), created, tried_index=tried)


@pytest.mark.parametrize(
    ("pending", "retries", "order"),
    [
        ([entry("low"), entry("high", priority=51, since=9)], [], ["high", "low"]),
        ([entry("web"), entry("agent", everywhere=True, since=9)], [], ["agent", "web"]),
        ([entry("a", since=2), entry("b", since=1)], [], ["b", "a"]),
        ([entry("a", serial=2), entry("z", serial=1)], [], ["z", "a"]),
        ([entry("new", since=5)], [entry("old", tried=9)], ["old", "new"]),
        ([entry("new", since=5)], [entry("old", tried=10)], ["new", "old"]),
        ([entry("new", since=5)], [entry("vip", priority=90, tried=10)], ["vip", "new"]),
        ([entry("new", since=5)], [entry("lowly", priority=10)], ["new", "lowly"]),
    ],
    ids=[
        "priority",
        "jobs on every node",
        "the longest wait",
        "the first made, not the first by name",
        "a retry passes a pending equal",
        "but only once",
        "unless it outranks it",
        "and never its better",
    ],
)
def test_order(pending, retries, order):
    assert [found.id for found in in_order(Queue(pending, [], list).due(0), retries)] == order


def test_the_order_is_the_same_wherever_a_pass_ends():
    rng = Random(1)
    for _ in range(300):
        entries = [
            entry(
                str(n),
                priority=rng.choice([40, 50]),
                since=rng.randrange(4),
                serial=n,
                created=rng.randrange(5),
                tried=rng.randrange(5),
            )
            for n in range(8)
        ]
        pending, retries = sorted(entries[:4]), entries[4:]
        whole = list(in_order(pending, retries))
        assert sorted(whole) == sorted(entries)
        for cut in range(len(whole)):
            left = [[one for one in some if one not in whole[:cut]] for some in (pending, retries)]
            assert list(in_order(*left)) == whole[cut:]


def test_what_is_due_follows_what_is_stored_and_a_copy_goes_its_own_way():
    queue = Queue([entry("stored")], [], list)
    urgent = Evaluation(id="urgent", priority=90, status="pending")
    queue.store(Evaluation(id="lowly", priority=10, status="pending"))
    queue.store(urgent)
    copy, as_it_was = queue.copied(), queue.due(0)
    queue.store(replace(urgent, status="complete"))
    assert [found.id for found in queue.due(0)] == ["stored", "lowly"]
    assert [found.id for found in copy.due(0)] == [found.id for found in as_it_was] == ["urgent", "stored", "lowly"]
