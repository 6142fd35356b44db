"""`?filter=` picks what Nomad picks, and refuses what it refuses."""

from urllib.parse import quote

from tests.support.builders import group, job, node
from tests.support.clusters import ApiError
from tests.support.lab import Lab

JOBS = r"""
ID == web
ID == `web`
ID=="w\x65b"
ID == 'web'
ID == "\d"
ID == web-1
ID == a/b
ID == -1.5
"web" == ID
id == web
Stop
(ID == web
ID == web AND Type == service
ID == web or ID == api and Type == service
(ID == web or ID == api) and Type == batch
not ID == web and not not Type == batch
ID == web or Nope == 1
ID != none or Nope == 1
ID contains e
"e" not in ID
ID matches "^.e"
ID not matches `\d|b$`
ID matches "("
ID is nil
ParentID is empty
Status == running
Meta.team == a
Meta["team"] != a
"/Meta/team" == a
Meta.team is empty
Meta.team is not empty
Meta.team not matches "a"
a in Meta.team
Meta.team is nil
Meta.none is nil
Meta.none is not nil
Meta.none.deeper == a
team in Meta
Meta is empty
Meta is nil
Meta == a
Priority == 70
Priority != "70"
Priority == "0x46"
Priority == "0106"
Priority == 0x46
Priority == 70.0
Priority > 60
Priority is empty
Priority matches "7"
7 in Priority
Stop == false
Stop == "T"
Stop == no
Periodic is not nil
Periodic == true
Periodic is empty
Periodic.Enabled == true
Periodic is not nil and Periodic.Enabled == true
ParentID == "" and ParameterizedJob is not nil
dc1 in Datacenters
dc in Datacenters
Datacenters == dc1
Datacenters.0 == dc1
Datacenters.5 == dc1
Datacenters[0] == dc1
x in TaskGroups
TaskGroups.0.Count == 2
TaskGroups.0.Tasks.0.Config.image == "app:1"
any TaskGroups as g { g.Count == 2 }
all TaskGroups as i, g { g.Count == 1 and i == 0 }
any TaskGroups as _, g { any g.Tasks as t { t.Driver == docker and Type == batch } }
any Meta as k { k == team }
all Meta as k, v { v == b }
any Meta.none as k { k == a }
all Meta.none as k { k == a }
any ID as k { k == a }
JobSummary.JobID == web
"""
NODES = """
Meta.zone == a
Attributes["kernel.name"] == linux
Attributes.kernel.name == linux
DrainStrategy is nil
NodeResources.Memory.MemoryMB == 2000
Drivers.docker.Healthy == true
Drivers.none.Healthy != true
none in Drivers and Drivers.none.Healthy == true
Status == ready and SchedulingEligibility == eligible and NodePool == default
Address is empty
"""
ALLOCATIONS = """
JobID == web and ClientStatus == pending
Job.Type == batch
Job.Meta.team == a
AllocatedResources.Tasks.main.Memory.MemoryMB == 128
DeploymentID is not empty
DeploymentStatus.Healthy == true
DesiredTransition.Migrate is nil
TaskStates is empty
"""
EVALUATIONS = """
JobID == api and TriggeredBy == "job-register"
FailedTGAllocs is not empty
FailedTGAllocs is nil
BlockedEval == ""
Status == blocked
"""
DEPLOYMENTS = """
Status == running
TaskGroups.app.DesiredTotal == 2
any TaskGroups as name, state { state.DesiredTotal == 3 }
"""
FILTERS = {
    "jobs": JOBS,
    "nodes": NODES,
    "allocations": ALLOCATIONS,
    "evaluations": EVALUATIONS,
    "deployments": DEPLOYMENTS,
    "node/pool/default/jobs": "Priority == 70",
    "node/pools": "Name != all",
}


def answers(cluster):
    cluster.add_nodes([node("n1", meta={"zone": "a"}), node("n2", memory=2000)])
    cluster.run(job("web", group(count=2), Meta={"team": "a"}, Datacenters=["dc1"]))
    cluster.run(job("api", kind="batch", Priority=70))
    cluster.submit(job("cron", kind="batch", Periodic={"Spec": "0 0 1 1 *", "SpecType": "cron", "Enabled": True}))

    def answer(route, text):
        try:
            return sorted(one.get("JobID") or one["Name"] for one in cluster.get(f"/v1/{route}?filter={quote(text)}"))
        except ApiError as error:
            return error.status

    return {
        (route, text): answer(route, text) for route, texts in FILTERS.items() for text in texts.strip().split("\n")
    }


def test_filters_give_what_they_give_in_nomad(db, reference):
    ours, nomads = answers(Lab(wait_for_reports=True)), answers(reference)
    assert {key: (ours[key], wanted) for key, wanted in nomads.items() if ours[key] != wanted} == {}
