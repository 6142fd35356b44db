"""What is refused, and in which words."""

from tests.support.builders import SECOND, constraint, group, job, on_node
from tests.support.expect import REJECTED, refused, same


def with_task(**fields):
    app = group()
    app["Tasks"][0] |= fields
    return job("web", app)


def affinity(weight):
    return [{**on_node("n1"), "Weight": weight}]


def spread(weight, *percents):
    targets = [{"Value": f"r{i}", "Percent": percent} for i, percent in enumerate(percents)]
    return [{"Attribute": "${meta.rack}", "Weight": weight, "SpreadTarget": targets}]


def cron(**fields):
    return {"SpecType": "cron", "Specs": ["@daily"], **fields}


TWICE_80 = [{"ReservedPorts": [{"Label": "a", "Value": 80}, {"Label": "b", "Value": 80}]}]
INVALID = {
    "redefines 'app'": job("web", group(), group()),
    "redefines 'main'": job("web", group(Tasks=group()["Tasks"] * 2)),
    "Missing tasks": job("web", {"Name": "app"}),
    "count can't be negative": job("web", group(count=-1)),
    "50001 > 50000": job("web", group(count=50_001)),
    "minimum CPU value is 1": job("web", group(cpu=-1)),
    "not both": job("web", group(resources={"Cores": 1})),
    "should be larger than MemoryMB": job("web", group(resources={"MemoryMaxMB": 50})),
    "minimum DiskMB value is 10": job("web", group(disk=5)),
    "log storage (100 MB)": job("web", group(disk=100)),
    "unsupported attribute": job("web", Constraints=[constraint("${foo.a}", "=", "b")]),
    "Regular expression failed to compile": job("web", Constraints=[constraint("${meta.a}", "regexp", "(")]),
    "Version constraint is invalid": job("web", Constraints=[constraint("${meta.a}", "version", "x")]),
    "Semver constraint is invalid": job("web", Constraints=[constraint("${meta.a}", "semver", "~> 1.0")]),
    "count of 1 or greater": job("web", Constraints=[constraint("${meta.a}", "distinct_property", "0")]),
    "does not support an RTarget": job("web", Constraints=[constraint("${meta.a}", "is_set", "x")]),
    "disallowed Operand at task level": with_task(Constraints=[constraint("", "distinct_hosts", "true")]),
    "weight cannot be zero": job("web", Affinities=affinity(0)),
    "within the range [-100,100]": job("web", Affinities=affinity(101)),
    "positive weight": job("web", Spreads=spread(101)),
    "not be greater than 100%": job("web", Spreads=spread(50, 60, 50)),
    "may not have an affinity": job("web", kind="system", Affinities=affinity(5)),
    "may not have a spread": job("web", kind="system", Spreads=spread(5)),
    "should not have a reschedule policy": job("web", group(ReschedulePolicy={"Attempts": 1}), kind="system"),
    "does not allow update block": job("web", group(Update={"MaxParallel": 1}), kind="batch"),
    "Periodic can only be used with": job("web", Periodic=cron()),
    "Parameterized job can only be used with": job("web", ParameterizedJob={}),
    "Invalid cron spec": job("web", kind="batch", Periodic=cron(Specs=["bad"])),
    "Invalid time zone": job("web", kind="batch", Periodic=cron(TimeZone="Mars/Olympus")),
    "less than healthy deadline": job("web", group(Update={"MinHealthyTime": 400 * SECOND})),
    "less than progress deadline": job("web", group(Update={"HealthyDeadline": 700 * SECOND})),
    "longer than the group's ProgressDeadline": with_task(KillTimeout=700 * SECOND),
    "requires a Canary count": job("web", group(Update={"AutoPromote": True})),
    "Delay cannot be less than 5s": job("web", group(ReschedulePolicy={"Delay": SECOND})),
    "Missing task driver": with_task(Driver=""),
    "Static port 80 already reserved": job("web", group(Networks=TWICE_80)),
    "Port label a already in use": job("web", group(Networks=[{"DynamicPorts": [{"Label": "a"}] * 2}])),
    "cannot be greater than 65535": job("web", group(port=70_000)),
    "undefined volume": with_task(VolumeMounts=[{"Volume": "v", "Destination": "/data"}]),
}


def test_bad_requests_are_refused(cluster):
    """Malformed requests are a 400; invalid jobs are refused with the reason, and nothing is stored."""
    for body in (b"{", {}, {"Job": {}}):
        refused(cluster, "PUT", "/v1/jobs", body, (400,))
    refused(cluster, "PUT", "/v1/job/other", {"Job": job("web")}, (400,))
    refused(cluster, "GET", "/v1/jobs?index=soon", None, (400,))
    invalid = {
        "Job ID contains a space": job("my web"),
        "Invalid job type": job("web", kind="daemon"),
        "priority must be between": job("web", Priority=101),
        "Missing job task groups": job("web", TaskGroups=[]),
        "minimum MemoryMB value is 10": job("web", group(memory=5)),
        "Count cannot exceed 1": job("web", group(count=2), kind="system"),
        "Unknown constraint type": job("web", Constraints=[constraint("${meta.a}", "like", "b")]),
    }
    for reason, spec in invalid.items():
        refused(cluster, "PUT", "/v1/jobs", {"Job": spec}, REJECTED, reason)
    same((cluster.get("/v1/jobs"), cluster.get("/v1/evaluations")), ([], []), "jobs and evaluations")


def test_invalid_jobs_are_refused_in_nomads_words(cluster):
    """Registering and planning refuse them; validating answers 200 with the reason."""
    unnamed = [
        reason
        for reason, spec in INVALID.items()
        if reason not in cluster.put("/v1/validate/job", {"Job": spec})["Error"]
    ]
    same(unnamed, [], "reasons that validation did not give")
    for reason, spec in INVALID.items():
        for path in ("/v1/jobs", "/v1/job/web/plan"):
            refused(cluster, "PUT", path, {"Job": spec}, REJECTED, reason)
    same(cluster.get("/v1/jobs"), [], "jobs")
