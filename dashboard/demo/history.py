"""What happened in the shop's cluster, oldest first."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from cluster import models, operations
from cluster.spec.admission import admit
from cluster.spec.base import HOUR, SECOND
from cluster.spec.files import is_json, read_job_file
from cluster.spec.job import Submission
from cluster.spec.node import DrainSpec
from cluster.spec.quota import Amounts, Limit, Quota
from cluster.spec.scopes import Namespace, NodePool
from cluster.spec.tasks import TaskEvent, TaskState
from cluster.spec.times import rfc3339
from dashboard.demo.fleet import node_id, nodes, volumes
from dashboard.demo.past import Past

_JOBS = Path(__file__).with_name("jobs")

# A job that is stuck from the start, and how many minutes ago it came.
_NEWCOMERS = {
    "invoicing": 410,  # its driver is unhealthy
    "rack-sensor": 335,  # pinned to a host that is not there, and sent with a ParentID
    "db-backup": 280,  # its volume is read-only
    "image-tagger": 245,  # every GPU is held or unhealthy
    "session-store": 190,  # two constraints exclude each other
    "video-transcode": 160,  # its nodes are in another pool
    "status-page": 135,  # the ingress holds its port
    "help-centre": 110,  # two faults at once
    "log-shipper": 95,  # a system job, with too little disk on two of its nodes
    "sales-report": 75,  # over quota
    "order-broker": 68,  # the job that it succeeds still holds their volume
    "fraud-scan": 62,  # preemption is off
    "notifications": 55,  # a typo
    "reviews": 52,  # no node has the memory free
}


def live_through(past: Past) -> None:
    _open_shop(past)
    _ordinary_days(past)
    _night_outage(past)
    _morning(past)
    for name, minutes in _NEWCOMERS.items():
        with past.ago(minutes=minutes):
            _run(name)
    _last_hour(past)
    _stalls(past)
    _lose_a_rack(past)
    past.refresh_reasons()


def _run(name: str, **variables: str) -> None:
    source = next(_JOBS.glob(f"{name}.*")).read_text(encoding="utf-8")
    job = admit(read_job_file(source, variables=variables)).job
    operations.register_job(job, submission=Submission(source, "json" if is_json(source) else "hcl2", variables))


def _add_team(name: str, description: str, limits: Amounts) -> None:
    operations.apply_quota(Quota(name, f"The share of the {name} team", [Limit(region_limit=limits)]))
    operations.apply_namespace(Namespace(name, description, quota=name))


def _open_shop(past: Past) -> None:
    with past.ago(hours=72):
        operations.apply_pool(NodePool("gpu", "Machines with GPUs"))
        operations.apply_pool(NodePool("batch", "Spot machines, for work that can wait"))
        operations.apply_pool(NodePool("shops", "Machines with a line to the shops"))
        operations.upsert_nodes(list(nodes()))
        operations.register_volumes(list(volumes()))
        _add_team("payments", "Taking and returning money", Amounts(cpu=3000, memory_mb=4096))
        _add_team("analytics", "Figures and reports", Amounts(cpu=12_000, memory_mb=8192))
    with past.ago(hours=71):
        for name in ("storefront", "catalog", "postgres", "price-cache", "ingress", "waf", "recommender"):
            _run(name)
        _run("feature-store", zones="c")
    with past.ago(hours=70):
        _run("load-test")
    with past.ago(hours=69):
        _run("node-exporter")  # queued on the two nodes that the load test fills
    with past.ago(hours=67):
        operations.stop_job(("default", "load-test"))  # and now placed there


def _ordinary_days(past: Past) -> None:
    with past.ago(hours=52):
        for name in ("checkout", "coordinator", "ledger", "clickstream", "arm-builder"):
            _run(name)
    with past.ago(hours=50):
        for name in ("receipts", "stock-count", "till-sync"):
            _run(name)
    with past.ago(hours=46):
        _run("refunds")
        _run("order-queue")
    with past.ago(hours=29):
        _run("feature-store")  # no longer tied to its zone, but it stays where it is
    with past.ago(hours=22):
        _run("storefront", release="7.3.0")
    with past.ago(hours=20):
        _run("label-printer")
    with past.ago(hours=15):
        operations.set_node_status(node_id("old-dc1-01"), "disconnected")


def _night_outage(past: Past) -> None:
    """A hall in Amsterdam loses power, while an import has the room that the catalog could have moved to."""
    app, rest = (
        [f"app-ams-{number:02}" for number in range(1, 9)],
        ["db-ams-01", "db-ams-02", "edge-ams-01", "edge-ams-02"],
    )
    with past.ago(hours=14, minutes=20):
        _run("price-import")
    for second, names in enumerate((app[:3], app[3:] + rest[:1], rest[1:])):  # heartbeats are missed one by one
        with past.ago(hours=14, seconds=-4 * second):
            _set_status(names, "down")
    with past.ago(hours=12, minutes=40):
        _set_status(rest, "ready")
    with past.ago(hours=12):
        _set_status(app[:6], "ready")
    with past.ago(hours=11, minutes=10):
        operations.stop_job(("default", "price-import"), purge=True)
    with past.ago(hours=10):
        _set_status(app[6:], "ready")


def _set_status(names: Iterable[str], status: str) -> None:
    for name in names:
        operations.set_node_status(node_id(name), status)


def _morning(past: Past) -> None:
    with past.ago(hours=9):
        _run("thumbnails")
    with past.ago(hours=8):
        _run("search-index", datacenter="fra")
    with past.ago(hours=7):
        for name in ("gift-cards", "wishlist", "price-feed"):
            _run(name)
        operations.force_periodic(("default", "price-feed"))  # it hangs, so every later launch is skipped


def _stalls(past: Past) -> None:
    with past.ago(minutes=11):
        operations.set_drain(node_id("spot-ams-03"), DrainSpec(), meta={"message": "Giving the machine back"})
    with past.ago(minutes=10):
        _run("wishlist", release="3.2.0")
    with past.ago(minutes=8):
        [canary] = models.Allocation.where(job_id="wishlist", job_version=1)
        operations.set_health(canary.deployment_id, [], [canary.id])  # and the job is rolled back
    with past.ago(minutes=6):
        _run("gift-cards", release="1.9.0")  # its canary awaits promotion
    with past.ago(minutes=5):
        _run_out_of_memory("price-cache", "redis")


def _run_out_of_memory(job_id: str, task: str) -> None:
    """Three times in as many minutes, after which the task waits out its restart policy's interval."""
    with operations.writing() as write:
        killed = TaskEvent("Terminated", 0, 'Exit Code: 137, Exit Message: "OOM Killed"', {"oom_killed": "true"}, 137)
        round_of = [
            TaskEvent("Started", 0, "Task started by client"),
            killed,
            TaskEvent("Restarting", 0, "Task restarting"),
        ]
        events = [replace(event, time=write.now - (8 - at) * 20 * SECOND) for at, event in enumerate(round_of * 3)]
        state = TaskState("pending", restarts=3, last_restart=rfc3339(write.now), events=events)
        first = min(models.Allocation.where(job_id=job_id), key=lambda allocation: allocation.name)
        operations.report_allocations([operations.Report(first.id, "running", task_states={task: state})])


def _lose_a_rack(past: Past) -> None:
    with past.ago(minutes=4):
        _set_status(("shop-ams-01", "shop-ams-02"), "down")


def _last_hour(past: Past) -> None:
    with past.ago(minutes=48):
        _run("search-index")  # with the datacenter put right, the cause becomes fragmented memory
    with past.ago(minutes=41):
        operations.set_drain(node_id("arm-ams-01"), DrainSpec(HOUR), meta={"message": "Kernel upgrade"})
    with past.ago(minutes=33):
        _run("coordinator", release="2.1.0")  # no zone is left for its canary
    with past.ago(minutes=18):
        _run("checkout", release="4.0.0", memory="10240")
    with past.ago(minutes=12):
        for _ in range(3):  # an impatient operator: the duplicate is canceled
            operations.evaluate_job(("default", "checkout"))
