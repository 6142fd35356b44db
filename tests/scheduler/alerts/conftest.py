import pytest

from tests.support.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started
