"""Alerts from real processes, some of which are killed."""

from tests.support.builders import group, job, node
from tests.support.driver import eventually
from tests.support.receiver import SECRET, Receiver
from tests.support.team import Team, kill


def block_web(server, **receivers):
    for name, receiver in receivers.items():
        server.put(f"/v1/alert-rule/{name}", {"URL": receiver.url, "After": 0})
    server.add_nodes([node("small", memory=1000)])
    server.submit(job("web", group(memory=2000)))


def test_a_hanging_receiver_holds_up_nothing_and_a_kill_meanwhile_loses_no_alert(tmp_path):
    with Team(tmp_path, PLACEWISE_LOG_LEVEL="debug") as team, Receiver() as slow, Receiver() as quick:
        slow.open.clear()
        server = team.server()
        block_web(server, a=slow, b=quick)
        eventually(lambda: slow.calls and quick.taken, "the alert", 60)
        server.add_nodes([node("large")])
        eventually(lambda: len(quick.taken) == 2, "a pass, and the other rule's all-clear", 60)
        assert not slow.taken

        kill(server.process)
        slow.open.set()
        team.server()
        eventually(lambda: len(slow.taken) == 2, "both messages, once the lease has run out", 90)
        assert slow.told() == [("firing", ["web"]), ("resolved", ["web"])]
        assert slow.taken[0]["ID"] == slow.calls[0]["ID"]
        assert SECRET not in team.log and "Traceback" not in team.log


def test_several_workers_send_once(on_postgres):
    with Receiver() as receiver:
        on_postgres.worker(), on_postgres.worker()
        server = on_postgres.server()
        eventually(lambda: b"placewise_workers 2.0" in server.raw("GET", "/metrics"), "both workers", 90)
        block_web(server, stuck=receiver)
        eventually(lambda: receiver.calls, "the alert", 60)
        for _ in range(10):
            server.put("/v1/alert-rule/stuck/test")
        server.add_nodes([node("large")])
        eventually(lambda: len(receiver.calls) >= 12 and "resolved" in dict(receiver.told()), "the all-clear", 60)
        assert sorted(call["Status"] for call in receiver.calls) == ["firing", "resolved", *["test"] * 10]
        assert "Traceback" not in on_postgres.log
