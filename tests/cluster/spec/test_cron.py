import pytest

from cluster.spec.cron import next_launch
from cluster.spec.job import Periodic
from cluster.spec.times import NEVER, rfc3339, unix_ns

FRIDAY = "2026-12-25T18:57:14Z"


def launch(after, *specs, **fields):
    return rfc3339(next_launch(Periodic(specs=list(specs), **fields), unix_ns(after)))


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("* * * * *", "2026-12-25T18:58:00Z"),
        ("5/15 * * * *", "2026-12-25T19:05:00Z"),
        ("@weekly", "2026-12-27T00:00:00Z"),
        ("0 0 * * * 2030", "2030-01-01T00:00:00Z"),
        ("5 0 0 * * * 2030", "2030-01-01T00:00:05Z"),
        ("0 0 13 * 5", "2027-01-01T00:00:00Z"),
        ("0 0 ? JANUARY mon", "2027-01-04T00:00:00Z"),
        ("0 0 * * 7", "2026-12-27T00:00:00Z"),
        ("0 0 1,L * *", "2026-12-31T00:00:00Z"),
        ("0 0 LW 2 *", "2027-02-26T00:00:00Z"),
        ("0 0 16W * *", "2027-01-15T00:00:00Z"),
        ("0 0 * * 5L", "2027-01-29T00:00:00Z"),
        ("0 0 * * 5#3", "2027-01-15T00:00:00Z"),
        ("0 0 1 1 * 2020", NEVER),
        ("0 0 31 2 *", NEVER),
        ("0 22-2 * * *", NEVER),
    ],
)
def test_the_next_launch_is_nomads(spec, expected):
    assert launch(FRIDAY, spec) == expected


def test_the_earliest_spec_wins_and_a_launch_is_not_repeated():
    assert launch("2027-01-01T00:00:00Z", "@daily", "@hourly") == "2027-01-01T01:00:00Z"


def test_a_disabled_job_never_launches():
    assert launch(FRIDAY, "@daily", enabled=False) == NEVER


def test_daylight_saving_skips_a_missing_time_and_repeats_a_doubled_one():
    zone = {"time_zone": "America/New_York"}
    assert launch("2027-03-14T05:00:00Z", "30 2 * * *", **zone) == "2027-03-15T06:30:00Z"
    assert launch("2027-11-07T05:30:00Z", "30 1 * * *", **zone) == "2027-11-07T06:30:00Z"
