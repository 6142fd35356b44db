"""Slow work beside the passes."""

import threading

from scheduler.worker.lanes import Lane
from scheduler.worker.tasks import Sender, app


def test_a_task_returns_at_once_and_one_lane_does_not_wait_for_another():
    began, may_end, delivered = threading.Event(), threading.Event(), threading.Event()
    slow = Lane("slow", lambda: began.set() or not may_end.wait(30))
    quick = Lane("quick", lambda: bool(delivered.set()))
    slow.task()
    assert began.wait(10)
    quick.task()
    assert delivered.wait(10) and not may_end.is_set()
    may_end.set()


def test_a_lane_sends_its_task_to_a_queue_of_its_own():
    Lane("unserved", bool).wake()
    with app.connection_for_read() as broker, broker.SimpleQueue("placewise.unserved") as queue:
        assert queue.get(timeout=10).headers["task"] == "placewise.unserved"


def test_a_lane_goes_on_after_its_work_raised(caplog):
    tried, again = threading.Event(), threading.Event()

    def work():
        if not tried.is_set():
            tried.set()
            raise ValueError("once")
        again.set()

    lane = Lane("faulty", work)
    lane.rouse()
    assert tried.wait(10)
    lane.rouse()
    assert again.wait(10) and "The faulty will be tried again" in caplog.text


def test_a_lone_wake_skips_the_broker_where_the_worker_is_in_this_process():
    ran = threading.Event()
    sender = Sender(ran.set, "placewise.nearby")
    sender.runs_here = True
    sender.wake()
    assert ran.wait(10)  # no worker serves that queue
