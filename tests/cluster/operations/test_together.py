"""Registrations that wait for the lock at the same time."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from cluster import models, operations
from cluster.operations import together
from cluster.operations.write import actor
from cluster.spec.admission import admit
from cluster.spec.errors import Invalid
from cluster.transactions import write_lock
from tests.support.builders import group, job
from tests.support.clusters import eventually
from tests.support.lab import Lab


@pytest.fixture
def lab(transactional_db):
    cluster = Lab()
    yield cluster
    cluster.settle()
    cluster.check()


def registration(name, user="", count=1, **options):
    def register():
        actor.set(user)
        try:
            return operations.register_job(admit(job(name, group(count=count))).job, **options)
        finally:
            connection.close()

    return register


def all_at_once(*registrations):
    with ThreadPoolExecutor(len(registrations)) as pool, write_lock:
        futures = []
        for register in registrations:
            futures.append(pool.submit(register))
            eventually(lambda: len(together._line) == len(futures), "it waits in line", 10, 0.001)
    return futures


def test_they_share_one_write_and_each_gets_its_own_evaluation(lab):
    receipts = [future.result() for future in all_at_once(*map(registration, "abc"))]

    assert len({receipt.index for receipt in receipts}) == 1
    assert [lab.get(f"/v1/evaluation/{receipt.eval_id}")["JobID"] for receipt in receipts] == ["a", "b", "c"]


def test_one_that_is_refused_fails_alone_and_the_others_are_stored_once(lab):
    first, refused, last = all_at_once(registration("a"), registration("b", enforce_index=7), registration("c"))

    with pytest.raises(Invalid, match="job does not exist"):
        refused.result()
    assert {evaluation.id for evaluation in models.Evaluation.where()} == {
        first.result().eval_id,
        last.result().eval_id,
    }
    assert [found["ID"] for found in lab.get("/v1/jobs")] == ["a", "c"]


def test_two_versions_of_one_job_get_two_indexes_in_the_order_of_asking(lab):
    older, newer = (future.result() for future in all_at_once(registration("a"), registration("a", count=2)))

    assert (older.job.version, newer.job.version, newer.index) == (0, 1, older.index + 1)


def test_history_names_each_job_s_own_user(lab):
    all_at_once(registration("a", "ops"), registration("b", "dev"), registration("c", "ops"))

    told = models.Event.objects.exclude(job_id="").values_list("job_id", "user")
    assert set(told) == {("a", "ops"), ("b", "dev"), ("c", "ops")}
