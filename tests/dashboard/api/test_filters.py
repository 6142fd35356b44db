from urllib.parse import quote

import pytest

from cluster.mirror.allowed import is_kept
from cluster.spec.errors import Invalid
from cluster.spec.filters import Filter, matching
from cluster.spec.job import Job
from tests.support.builders import job
from tests.support.expect import refused


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ID = web", "line 1, column 4, at '= web': expected one of ==, !="),
        ('ID == a and\n  (Name == "b"', "line 2, column 15, at its end: expected )"),
        ("ID == web or Nope == 1", "column 14, at 'Nope == 1': there is no field 'Nope'. There are Affinities,"),
        ("Priority == high", "it is a whole number, and 'high' is not"),
        ("Periodic.Enabled == true", "put `Periodic is not nil and` first"),
        ('ID matches "(a"', "column 12, at '\"(a\"': invalid regular expression"),
        (r'ID matches "\ud800"', "invalid escape"),
        (r'ID == "\Uffffffff"', "invalid escape"),
        ('ID matches "(a{1000}){1000}"', "invalid regular expression"),
        ("(" * 5000, "nested more than 32 levels"),
        ("not " * 5000, "nested more than 32 levels"),
        (" or ".join(f'ID matches "{n}"' for n in range(21)), "more than 20 regular expressions"),
        ("ID == a or " * 3000, "longer than 32,768 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_refusal_names_the_place_and_the_cause(text, message):
    with pytest.raises(Invalid) as refusal:
        Filter(text).accepts(Job("api"))
    assert message in str(refusal.value)


def test_a_long_list_of_choices_is_no_nesting():
    assert Filter(" or ".join(f'ID == "{n}"' for n in range(2000))).accepts(Job("1999"))


def test_work_is_bounded(monkeypatch):
    monkeypatch.setattr(matching, "MOST_STEPS", 1000)
    with pytest.raises(Invalid, match="more than 1,000 steps"):
        Filter("all Datacenters as d { " * 30 + "d == a" + " }" * 30).accepts(Job(datacenters=["a"] * 9))


def test_a_mirror_refuses_a_field_that_it_does_not_keep():
    assert Filter("Priority == 70", is_kept).accepts(Job(priority=70))
    with pytest.raises(Invalid, match="a mirror does not keep Meta"):
        Filter("Meta.team != a", is_kept).accepts(Job())


@pytest.mark.parametrize(("reverse", "wanted"), [("false", ["bc", "ef"]), ("true", ["fe", "cb"])])
def test_pages_count_what_matches(lab, reverse, wanted):
    for name in "abcdefg":
        lab.submit(job(name, Priority=60 if name in "bcef" else 50))
    pages, token = [], ""
    while token is not None:
        reply = lab.client.get(f"/v1/jobs?filter=Priority==60&per_page=2&reverse={reverse}&next_token={quote(token)}")
        pages.append("".join(one["ID"] for one in reply.json()))
        token = reply.headers.get("X-Nomad-NextToken")
    assert pages == wanted


def test_a_route_that_would_ignore_a_filter_refuses_it(lab):
    refused(lab, "GET", "/v1/namespaces?filter=Name==a", None, (400,), "takes no filter")
