"""Finding things in lists, and taking a list away as CSV."""

from time import time_ns

import pytest

from cluster import models, operations
from cluster.spec.base import HOUR
from cluster.spec.evaluation import Evaluation
from dashboard.pages import export
from tests.support.builders import group, job, node


def store_evaluation(id, hours_ago=0):
    with operations.writing(now=time_ns() - hours_ago * HOUR) as write:
        write.save(models.Evaluation, [Evaluation(id=id, namespace="default", job_id="old", status="complete")])


def test_evaluations_show_their_namespace_and_number_and_are_found_by_their_words(lab, stuck, visitor):
    page = visitor.open("/evaluations")
    assert "hog default Succeeded" in page.text
    assert "3 in all" in page.text
    assert '<option value="queued-allocs">Wait for a place</option>' in page.html
    for words, found in {
        "Job submitted": [("cache", "fell short"), ("hog", "succeeded")],
        "wait for": [("cache", "blocked")],
        "queued-allocs": [("cache", "blocked")],
        "Fell short": [("cache", "fell short")],
        "could not place": [("cache", "fell short")],
    }.items():
        assert [(row["Job"], row["Result"]) for row in visitor.download(f"/evaluations?q={words}")] == found


def test_evaluations_are_filtered_by_the_age_that_they_show(lab, visitor):
    for id, hours_ago in (("a", 50), ("b", 5), ("c", 2), ("d", 0)):
        store_evaluation(id, hours_ago)
    with operations.writing() as write:  # changed just now, but no younger for that
        write.save(models.Evaluation, [models.Evaluation.find(uuid="a")])
    for within, ids in {"1h": "d", "6h": "dcb", "7d": "dcba"}.items():
        assert "".join(row["ID"] for row in visitor.download(f"/evaluations?within={within}")) == ids


def test_the_short_id_that_pages_print_opens_its_page(lab, stuck, visitor):
    for path in ("evaluations", "allocations", "nodes"):
        id = lab.get(f"/v1/{path}")[0]["ID"]
        short, full = (visitor.open(f"/{path}/{start}") for start in (id[:8], id))
        assert short.text.partition("Placewise")[0] == full.text.partition("Placewise")[0] != "Not found · "
    for id in ("twin-1", "twin-2"):
        store_evaluation(id)
    assert "Several evaluations start with twin, such as twin-1, twin-2" in visitor.open("/evaluations/twin", 404).text


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("/jobs?state=blocked", [{"Job": "cache", "Desired": "1", "Missing": "1"}]),
        ("/evaluations?job_id=hog", [{"Trigger": "Job submitted", "What it did": "placed 1"}]),
        ("/nodes?node_class=fast", [{"Node": "fast", "Used memory (MB)": "3000", "Usable memory (MB)": "4000"}]),
        ("/jobs/default/hog/allocations", [{"Job": "hog", "Node": "fast", "Memory (MB)": "3000"}]),
        ("/quotas", [{"Quota": "team", "Region": "global", "Unit": "MB", "Used": "3000", "Limit": "9000"}]),
        ("/jobs/default/cache?q=fast", [{"Node": "fast", "Reason": "memory", "Needed": "2048", "Has": "1000"}]),
    ],
)
def test_a_viewer_gets_each_list_as_csv_with_its_filters_and_no_secret(lab, stuck, signed_in, url, expected):
    lab.put("/v1/quota", {"Name": "team", "Limits": [{"RegionLimit": {"MemoryMB": 9000}}]})
    lab.put("/v1/namespace", {"Name": "default", "Quota": "team"})
    rows = signed_in("viewer").download(url)
    assert [{column: row[column] for column in expected[0]} for row in rows] == expected
    assert "hunter2" not in str(rows)


def test_a_file_has_the_rows_of_all_pages_or_is_refused(lab, visitor, monkeypatch):
    lab.add_nodes([node(f"n{number}") for number in range(60)])
    lab.run(job("huge", group(memory=10**6)))
    assert [row["Node"] for row in visitor.download("/nodes?page=2")] == [f"n{number}" for number in range(60)]
    assert len(visitor.download("/jobs/default/huge?page=3")) == 60
    monkeypatch.setattr(export, "MOST_ROWS", 59)
    assert "Narrow it with a filter" in visitor.open("/nodes?format=csv", 400).text


def test_names_stay_text_in_a_spreadsheet(lab, visitor):
    formulas, plain = ["=1+1", "+1", "-1", "@A1", " =1", "\t1"], ['a,"b";=c', "名前"]
    lab.add_nodes([node(f"n{at}") | {"Name": name} for at, name in enumerate(formulas + plain)])
    assert {row["Node"] for row in visitor.download("/nodes")} == {*(f"'{name}" for name in formulas), *plain}
