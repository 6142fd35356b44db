"""The lab's clock."""

import pytest

from tests.support.builders import SECOND, job
from tests.support.clock import real_time_ns


def test_a_request_is_stamped_by_the_clock_that_passes_use(lab):
    lab.wait(3600)
    assert lab.run(job("web"))["CreateTime"] > real_time_ns() + 3000 * SECOND


def test_waiting_in_vain_fails_once_the_clock_reaches_the_deadline(lab):
    with pytest.raises(AssertionError, match="not within 2 s: a job"):
        lab.eventually(lambda: lab.get("/v1/jobs"), "a job", 2)
    assert lab.ahead == 2 * SECOND
