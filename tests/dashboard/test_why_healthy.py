"""`why` on a rollout, against the cluster in this process. Each of its waits lets the next thing happen."""

import httpx
import pytest

from dashboard.management.commands.why import Command
from dashboard.why import client
from dashboard.why.stalls import looks_at
from scheduler.explain.answers import Explanation, Stall
from tests.support.builders import SECOND, node
from tests.support.stalling import newest, rest, roll


@pytest.fixture
def lab(reporting):
    reporting.add_nodes([node("a")])
    return reporting


@pytest.fixture
def why(lab, monkeypatch, capsys):
    def run(*arguments, meanwhile=()):
        steps = list(meanwhile)

        def send(self, method, path, params):
            if params.pop("index", None) and params.pop("wait") and steps:
                steps.pop(0)()
            answer = lab.client.get(path, params)
            request = httpx.Request(method, f"http://lab{path}")
            return httpx.Response(
                answer.status_code, headers=dict(answer.headers), content=answer.content, request=request
            )

        monkeypatch.setattr(client.Client, "_send", send)
        monkeypatch.setattr(client, "_REST_SECONDS", 0)
        try:
            code = Command().run_from_argv(["placewise", "why", "web", "--timeout", "5s", *arguments]) or 0
        except SystemExit as end:
            code = end.code
        assert not steps
        return code, *capsys.readouterr()

    monkeypatch.setattr("django.db.connections.close_all", lambda: None)
    return run


def test_it_waits_until_the_last_allocation_is_healthy(lab, why):
    roll(lab, count=2)
    code, out, err = why("--wait", "--healthy", meanwhile=[lambda: rest(lab, rounds=1), lambda: rest(lab)])
    assert (code, out.split()[0]) == (0, "PLACED")
    assert err.splitlines() == [f"Version 1 of web is rolling out: {number} of 2 healthy." for number in (0, 1)]


def test_placed_is_not_yet_healthy(lab, why):
    roll(lab, count=1)
    assert why("--wait")[0] == 0
    code, _, err = why("--healthy", "--timeout", "0s")
    assert code == 2 and "Timed out" in err


def test_a_stall_with_a_deadline_is_waited_out_and_a_rollback_exits_2(lab, why):
    roll(lab, AutoRevert=True)
    lab.report(newest(lab), "running", healthy=False)
    code, out, err = why("--healthy", meanwhile=[lambda: lab.wait(601)])
    assert code == 2 and "halted by 1 unhealthy allocation" in err and "Version 1 of web failed" in out
    rest(lab)
    code, out, _ = why()
    assert code == 0 and "PLACED, AND STALLED" in out and "nomad job revert -namespace=default web 1\n" in out
    assert why("--healthy")[0] == 2


def test_a_stall_that_needs_a_person_exits_2_at_once_with_its_command(lab, why):
    roll(lab, Canary=1)
    rest(lab)
    code, out, err = why("--wait", "--healthy", "--format", "markdown")
    assert (code, err) == (2, "")
    assert out.startswith("### ❌ web: pending, and stalled") and "   ```sh\n   nomad deployment promote" in out


def test_nomad_has_five_seconds_to_try_a_job_again():
    stalls = [Stall("not-retried", "default", "web", "")]
    seen = [Explanation("", {}, state="blocked", time=second * SECOND, stalls=stalls) for second in (10, 14, 15)]
    assert [is_over for is_over, _ in looks_at(seen)] == [False, False, True]
