import time

import pytest

from cluster import models
from cluster.mirror.status import update_status

NOMAD = "http://nomad.example:4646"


@pytest.fixture
def become_a_mirror():
    def become():
        models.Ledger.objects.update(mirror_of=NOMAD)
        update_status(NOMAD, connected=True, heard_at=time.time_ns())

    return become
