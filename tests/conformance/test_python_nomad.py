"""Drive a server with the python-nomad client, which POSTs, capitalises booleans and relies on status codes."""

import nomad
import pytest
from nomad.api.exceptions import BadRequestNomadException, URLNotFoundNomadException

from tests.conformance.moves import ids, of_version
from tests.support.builders import NO_DEPLOYMENT, SECOND, group, job, node, node_id
from tests.support.clusters import eventually
from tests.support.expect import has, only, same

HCL = 'job "parsed" {\n group "app" {\n task "main" {\n driver = "docker"\n }\n }\n}'


@pytest.fixture
def client(server):
    server.add_nodes([node("n1")])
    client = nomad.Nomad(address=server.url, timeout=30)
    yield client
    for endpoint in vars(client).values():
        if session := getattr(endpoint, "session", None):
            session.close()


def test_life_of_a_job(client, server):
    assert client.status.leader.get_leader()
    has(client.jobs.parse(HCL, canonicalize=True), "the parsed job", ID="parsed", Priority=50)
    first, second = ({"Job": job("web", group(memory=memory, Update=NO_DEPLOYMENT))} for memory in (128, 256))
    has(client.validate.validate_job(first).json(), "validation", Error="")
    has(client.job.plan_job("web", first, diff=True)["Diff"], "the plan", Type="Added")
    evaluation = client.jobs.register_job(first)["EvalID"]
    server.settle()
    has(client.evaluation.get_evaluation(evaluation), "the evaluation", Status="complete")
    same(ids(client.evaluations.get_evaluations(prefix=evaluation[:8])), [evaluation], "evaluations")
    placed = only(client.evaluation.get_allocations(evaluation), "the evaluation's allocations")
    same(ids(client.job.get_allocations("web")), [placed["ID"]], "the job's allocations")
    listed = only(client.allocations.get_allocations(resources=True, task_states=False), "allocations")
    has(listed["AllocatedResources"]["Tasks"]["main"]["Memory"], "its resources", MemoryMB=128)
    has(client.allocation.get_allocation(placed["ID"]), "the allocation", JobID="web")
    assert client.allocation.stop_allocation(placed["ID"])["EvalID"]
    same((len(client.jobs), "web" in client.jobs, client.jobs["web"]["ID"]), (1, True, "web"), "the jobs container")
    same(("web" in client.job, "absent" in client.job), (True, False), "the job container")
    client.job.stable_job("web", 0, True)
    client.job.register_job("web", second)
    client.job.revert_job("web", 0, 1)
    assert client.job.evaluate_job("web")["EvalID"] in ids(client.job.get_evaluations("web"))
    history = [(v["Version"], v["Stable"]) for v in client.job.get_versions("web")["Versions"]]
    same(history[1:], [(1, False), (0, True)], "earlier versions")
    has(client.job.get_summary("web"), "the summary", JobID="web")
    server.settle()
    client.job.deregister_job("web", purge=False)
    has(client.job.get_job("web"), "the stopped job", Stop=True)
    server.settle()
    client.job.deregister_job("web", purge=True)
    with pytest.raises(URLNotFoundNomadException):
        client.job.get_job("web")
    with pytest.raises(BadRequestNomadException):
        client.job.register_job("other", first)
    assert client.system.initiate_garbage_collection()


def test_deployments_and_child_jobs(client, server):
    server.run(job("web"))
    server.run(job("web", group(memory=256, Update={"Canary": 1})))
    current = client.job.get_deployment("web")["ID"]
    same(ids(client.job.get_deployments("web")), ids(client.deployments.get_deployments()), "deployments")
    canary = only(client.deployment.get_deployment_allocations(current), "the deployment's allocations")
    same(ids(of_version(server, "web", 1)), [canary["ID"]], "canaries")
    for pause, status in ((True, "paused"), (False, "running")):
        client.deployment.pause_deployment(current, pause)
        has(client.deployment.get_deployment(current), "the deployment", Status=status)
    client.deployment.deployment_allocation_health(current, healthy_allocations=[canary["ID"]])
    client.deployment.promote_deployment_all(current)
    eventually(lambda: client.deployment.get_deployment(current)["Status"] == "successful", "the deployment ending")
    server.run(job("web", group(memory=300)))
    client.deployment.fail_deployment(client.job.get_deployment("web")["ID"])
    has(client.job.get_deployment("web"), "the next deployment", Status="failed")

    server.submit(job("cron", kind="batch", Periodic={"SpecType": "cron", "Specs": ["@yearly"]}))
    server.submit(job("call", kind="batch", ParameterizedJob={"MetaRequired": ["file"]}))
    assert client.job.periodic_job("cron")["EvalID"]
    child = client.job.dispatch_job("call", meta={"file": "a"})["DispatchedJobID"]
    has(client.job.get_job(child), "the dispatched job", ParentID="call", Meta={"file": "a"})
    only(client.jobs.get_jobs(prefix="cron/"), "launches")


def test_nodes_and_namespaces(client, server):
    host = node_id("n1")
    server.run(job("work", kind="batch"))
    listed = only(client.nodes.get_nodes(resources=True, os=True), "nodes")
    has(listed["NodeResources"]["Memory"], "the node's memory", MemoryMB=8192)
    has(only(client.node.get_allocations(host), "the node's allocations"), "the allocation", JobID="work")
    evaluation = only(client.node.evaluate_node(host)["EvalIDs"], "evaluations of the node")
    has(client.evaluation.get_evaluation(evaluation), "the evaluation", JobID="work", TriggeredBy="node-update")
    client.node.eligible_node(host, ineligible=True)
    has(client.node.get_node(host), "the node", SchedulingEligibility="ineligible")
    with pytest.raises(BadRequestNomadException):
        client.node.drain_node(host, enable=True)
    client.node.drain_node_with_spec(host, {"Deadline": 3600 * SECOND})
    has(client.node.get_node(host), "the draining node", Drain=True)
    client.node.drain_node_with_spec(host, None, mark_eligible=True)
    has(client.node.get_node(host), "the node", Drain=False, SchedulingEligibility="eligible")
    client.node.purge_node(host)
    assert host not in client.node

    client.namespace.create_namespace({"Name": "team"})
    client.namespace.update_namespace("team", {"Name": "team", "Description": "ours"})
    has(client.namespace.get_namespace("team"), "the namespace", Description="ours")
    client.namespace.delete_namespace("team")
    same([n["Name"] for n in client.namespaces.get_namespaces()], ["default"], "namespaces")


def test_the_event_stream(client, server):
    thread, stop, frames = client.event.stream.get_stream(topic="Job:web")
    thread.start()
    try:
        for name in ("api", "web"):
            server.submit(job(name, kind="batch"))
        event = only(frames.get(timeout=30)["Events"], "events")
        has(event, "the event", Topic="Job", Type="JobRegistered", Key="web", Namespace="default")
        has(event["Payload"]["Job"], "its job", ID="web", Type="batch")
    finally:
        stop.set()
        server.stop("web")  # the thread looks at `stop` after each line
        thread.join(40)
        client.event.stream.session.close()
