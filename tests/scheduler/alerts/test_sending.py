"""One message to one receiver: what it gets, and what is said when it fails."""

import io
import json
import logging
from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from scheduler.alerts import sending
from scheduler.alerts.models import Message
from scheduler.alerts.sending import Failure, send
from tests.support.receiver import SECRET, Receiver
from tests.support.team import Team

NAME = "<b>x</b>*y*[z](http://a.invalid)<!channel>@everyone"
MESSAGE = Message("1", "firing", f"{NAME} is stuck.", "Add a node.", "http://testserver/", [], 1, [], "a1", "stuck", 0)


@pytest.fixture
def log(caplog):
    """All that a server would print at its most talkative. `caplog` also hears loggers that are cut off from it."""
    caplog.set_level(logging.DEBUG)
    handler = logging.StreamHandler(io.StringIO())
    logging.root.addHandler(handler)
    yield handler.stream
    logging.root.removeHandler(handler)


@pytest.fixture
def posted(monkeypatch):
    """The bodies that Apprise would have sent to services whose addresses are fixed."""
    bodies = []

    def post(url, data, **_):
        bodies.append(json.loads(data))
        return Mock(status_code=200, content=b"ok", text="ok", headers={})

    monkeypatch.setattr("socket.getaddrinfo", Mock(side_effect=AssertionError("a test must not leave this machine")))
    monkeypatch.setattr("requests.sessions.Session.request", lambda _, method, url, **more: post(url, **more))
    return bodies


@pytest.mark.parametrize("url", ["http://{}/SECRET", "json://{}/SECRET", "json://{}/SECRET?redirect=yes"])
def test_a_redirect_is_not_followed_and_no_log_has_the_url(receiver, log, url):
    with Receiver() as elsewhere:
        receiver.status, receiver.headers = 307, {"Location": elsewhere.url}
        failure = send(url.format(receiver.address).replace("SECRET", SECRET), MESSAGE)
    assert failure.text.endswith(" answered 307, and redirects are not followed.")
    assert (len(receiver.calls), elsewhere.calls) == (1, [])
    assert SECRET not in log.getvalue() and receiver.address not in log.getvalue()


def test_a_server_with_only_webhooks_does_not_load_apprise(tmp_path):
    script = (
        "import sys, dashboard.urls, scheduler.worker.process; from scheduler.alerts.sending import check_url;"
        "check_url('http://127.0.0.1/hook'); print('apprise' in sys.modules)"
    )
    with Team(tmp_path) as team:
        done = team.run("shell", "-v0", "-c", script)
    assert done.stdout == "False\n", done.stderr


def test_a_receiver_that_never_answers_is_left(receiver, monkeypatch):
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 0.2)
    receiver.open.clear()
    assert send(receiver.url, MESSAGE) == Failure("The receiver did not answer within 0.2 s.")


def test_a_receiver_that_can_not_be_spoken_to_is_not_named(receiver, log):
    assert send(receiver.url.replace("http", "https"), MESSAGE) == Failure("The receiver could not be reached.")
    assert send(receiver.url.replace("http", "jsons"), MESSAGE) == Failure(
        "JSON was not reached, or refused the message."
    )
    assert SECRET not in log.getvalue()


def test_apprise_sends_the_sentence_the_fix_and_the_link(receiver):
    assert send(f"json://{receiver.address}/", MESSAGE) is None
    [body] = receiver.taken
    assert (body["title"], body["type"]) == ("Placewise stuck: needs attention", "failure")
    assert body["message"].splitlines() == [f"{NAME} is stuck.", "Fix: Add a node.", "http://testserver/"]


@pytest.mark.parametrize(("format", "escaped"), [("html", "&lt;b&gt;x&lt;/b&gt;"), ("markdown", r"\*y\*\[z\]\(")])
def test_a_name_stays_text_in_markup(receiver, format, escaped):
    assert send(f"json://{receiver.address}/?format={format}", MESSAGE) is None
    assert escaped in receiver.taken[0]["message"] and "<b>" not in receiver.taken[0]["message"]


@pytest.mark.parametrize("url", ["slack://T1/B2/c3", "slack://T1/B2/c3?format=markdown", "discord://1234/abcd"])
def test_a_name_calls_nobody_in_a_chat(posted, url):
    assert send(url, MESSAGE) is None
    text = json.dumps(posted)
    assert "everyone" in text and "@everyone" not in text and "](" not in text
    assert "<!channel>" not in text or url.startswith("discord")


@pytest.mark.parametrize(("url", "field"), [("discord://1234/abcd", "content"), ("mmost://127.0.0.1/abcd", "text")])
def test_a_name_is_escaped_where_plain_text_is_rendered_too(posted, url, field):
    message = replace(MESSAGE, summary="*y*<!channel><http://a.invalid|ok>", link="http://testserver/a_b")
    assert send(url, message) is None
    assert posted[0][field].splitlines()[1:] == [
        r"\*y\*\<!channel\>\<http://a.invalid\|ok\>",
        "Fix: Add a node.",
        "http://testserver/a_b",
    ]


@pytest.mark.parametrize(("name", "is_given"), [("web", True), ("@all", False), ("'a\nb'", False)])
def test_a_chat_gets_commands_as_they_are_or_not_at_all(posted, name, is_given):
    commands = ["nomad job stop old", f"nomad job eval {name}"]
    assert send("slack://T1/B2/c3", replace(MESSAGE, commands=commands)) is None
    assert posted[0]["attachments"][0]["text"].splitlines()[3:] == commands * is_given


def test_a_url_can_not_have_a_failure_pass_for_a_delivery(receiver):
    receiver.status = 503
    assert send(f"json://{receiver.address}/?optional=yes&retry=3", MESSAGE) == Failure("JSON answered 503.", 503)
    assert len(receiver.calls) == 1


def test_the_all_clear_resolves_the_incident_in_pagerduty(posted):
    for status in ("firing", "resolved"):
        assert send("pagerduty://integration@key", replace(MESSAGE, status=status)) is None
    assert [(body["event_action"], body["dedup_key"]) for body in posted] == [("trigger", "a1"), ("resolve", "a1")]
