"""The conventions of Nomad's HTTP API."""

import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

from tests.conformance.moves import deployment, get_with_headers, ids
from tests.support.builders import NO_DEPLOYMENT, group, job, node, node_id
from tests.support.expect import REJECTED, failure, has, refused, same


def test_namespaces_separate_jobs_and_share_nodes(cluster):
    """One job ID can live in two namespaces, which compete for the same nodes."""
    cluster.add_nodes([node("n1", cpu=1000)])
    refused(cluster, "PUT", "/v1/jobs", {"Job": job("web", Namespace="team")}, REJECTED, "nonexistent namespace")
    cluster.put("/v1/namespace/team", {"Name": "team"})
    same(sorted(n["Name"] for n in cluster.get("/v1/namespaces")), ["default", "team"], "namespaces")
    cluster.run(job("web", group(cpu=600)))
    evaluation = cluster.submit(job("web", group(cpu=600), Namespace="team"))
    cluster.settle()
    has(
        failure(cluster.get(f"/v1/evaluation/{evaluation}?namespace=team")), "the reason", DimensionExhausted={"cpu": 1}
    )
    for query, wanted in (("", ["default"]), ("?namespace=team", ["team"]), ("?namespace=*", ["default", "team"])):
        same(sorted(j["Namespace"] for j in cluster.get(f"/v1/jobs{query}")), wanted, f"/v1/jobs{query}")
    same(cluster.get("/v1/job/web/allocations?namespace=team"), [], "the team's allocations")
    refused(cluster, "DELETE", "/v1/namespace/team", None, REJECTED)


def test_pagination(cluster):
    """Following X-Nomad-NextToken gives every job once, in order of ID."""
    for name in "dbeac":
        cluster.submit(job(name))
    pages, token = [], ""
    for _ in range(3):
        page, headers = get_with_headers(cluster, f"/v1/jobs?per_page=2&next_token={quote(token)}")
        pages.append([j["ID"] for j in page])
        token = headers.get("X-Nomad-NextToken", "")
    same(pages, [["a", "b"], ["c", "d"], ["e"]], "pages")
    same(token, "", "the token after the last page")


def test_prefix_filters_lists(cluster):
    """?prefix= keeps the jobs, nodes, evaluations and allocations whose ID starts with it."""
    cluster.add_nodes([node("n1"), node("n2")])
    evaluations = [cluster.run(job(name))["ID"] for name in ("web", "web-2", "my-web")]
    same(ids(cluster.get("/v1/jobs?prefix=web")), ["web", "web-2"], "jobs")
    same(cluster.get("/v1/jobs?prefix=zzz"), [], "jobs with no match")
    wanted = {"nodes": node_id("n2"), "evaluations": evaluations[0], "allocations": cluster.live("web")[0]["ID"]}
    for kind, full in wanted.items():
        same(ids(cluster.get(f"/v1/{kind}?prefix={full[:8]}")), [full], kind)


def test_blocking_query(server):
    """A read with ?index= waits for a change, or until ?wait= has passed."""
    server.add_nodes([node("n1")])
    server.run(job("a", kind="batch"))
    index = int(get_with_headers(server, "/v1/jobs")[1]["X-Nomad-Index"])
    began = time.monotonic()
    same(ids(server.get(f"/v1/jobs?index={index}&wait=300ms")), ["a"], "jobs after the wait")
    assert time.monotonic() - began >= 0.25, "with no change the read should last as long as its wait"
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(get_with_headers, server, f"/v1/jobs?index={index}&wait=10s")
        time.sleep(0.2)
        assert not waiting.done(), "the read returned before anything changed"
        began = time.monotonic()
        server.submit(job("b", kind="batch"))
        found, headers = waiting.result()
    assert time.monotonic() - began < 5, "the change should have ended the wait"
    same(ids(found), ["a", "b"], "jobs after the change")
    assert int(headers["X-Nomad-Index"]) > index, f"the index should have risen above {index}"


def test_check_index(cluster):
    """With EnforceIndex a job is written only if JobModifyIndex is current; 0 means it must be new."""

    def request(index, count):
        return {"Job": job("web", group(count=count)), "EnforceIndex": True, "JobModifyIndex": index}

    refused(cluster, "PUT", "/v1/jobs", request(5, 1), (*REJECTED, 409), "job does not exist")
    index = cluster.put("/v1/jobs", request(0, 1))["JobModifyIndex"]
    cluster.settle()
    has(cluster.plan(job("web", group(count=2))), "the plan", JobModifyIndex=index)
    refused(cluster, "PUT", "/v1/jobs", request(0, 2), (*REJECTED, 409), "job already exists")
    cluster.put("/v1/jobs", request(index, 2))
    refused(cluster, "PUT", "/v1/jobs", request(index, 3), (*REJECTED, 409), "conflicting job modify index")
    has(cluster.get("/v1/job/web")["TaskGroups"][0], "the stored group", Count=2)


def test_unknown_things_are_404(cluster):
    """Reading something that does not exist is a 404, but an unknown job's lists are just empty."""
    absent = node_id("absent")
    for kind, word in (("job", "job"), ("evaluation", "eval"), ("allocation", "alloc"), ("node", "node")):
        refused(cluster, "GET", f"/v1/{kind}/{absent}", None, (404,), f"{word} not found")
    refused(cluster, "GET", "/v1/job/absent/summary", None, (404,))
    refused(cluster, "GET", "/v1/namespace/absent", None, (404,))
    same((cluster.allocs("absent"), cluster.evals("absent")), ([], []), "an unknown job's allocations and evaluations")


def test_order_of_lists(cluster):
    """Jobs and nodes are listed by ID, the rest by age; ?reverse= turns all but nodes around."""
    cluster.add_nodes([node(name) for name in "bca"])
    for name in "bca":
        cluster.run(job(name))
    lists = {"jobs": ("ID", "abc"), **dict.fromkeys(("evaluations", "allocations", "deployments"), ("JobID", "bca"))}
    for kind, (key, order) in lists.items():
        same("".join(item[key] for item in cluster.get(f"/v1/{kind}")), order, kind)
        same("".join(item[key] for item in cluster.get(f"/v1/{kind}?reverse=true")), order[::-1], f"{kind} reversed")
        page, headers = get_with_headers(cluster, f"/v1/{kind}?reverse=true&per_page=2")
        page += cluster.get(f"/v1/{kind}?reverse=true&per_page=2&next_token={quote(headers['X-Nomad-NextToken'])}")
        same("".join(item[key] for item in page), order[::-1], f"{kind} reversed, in pages")
    same([n["ID"] for n in cluster.get("/v1/nodes")], sorted(map(node_id, "abc")), "nodes")
    same([e["JobID"] for e in cluster.get("/v1/evaluations?job=c")], ["c"], "one job's evaluations")


def test_namespace_and_pool_rules(cluster):
    """Names are checked, built-in ones are fixed, and one in use can't be deleted."""
    cluster.add_nodes([node("n1", pool="used")])
    cluster.put("/v1/namespace", {"Name": "team"})
    cluster.put("/v1/node/pools", {"Name": "lab"})
    cluster.put("/v1/jobs?namespace=team", {"Job": job("web", NodePool="lab")})
    cluster.settle()
    for method, path, body, text in (
        ("PUT", "namespace/a", {"Name": "b"}, "does not match"),
        ("PUT", "namespace", {"Name": "bad name"}, "invalid name"),
        ("DELETE", "namespace/default", None, "default namespace"),
        ("DELETE", "namespace/team", None, "non-terminal jobs"),
        ("PUT", "node/pools", {"Name": "bad name"}, "invalid name"),
        ("PUT", "node/pools", {"Name": "all"}, "not allowed"),
        ("PUT", "node/pools", {"Name": "default"}, "not allowed"),
        ("DELETE", "node/pool/default", None, "not allowed"),
        ("DELETE", "node/pool/used", None, "has nodes"),
        ("DELETE", "node/pool/lab", None, "non-terminal jobs"),
    ):
        refused(cluster, method, f"/v1/{path}", body, REJECTED, text)
    same(ids(cluster.get("/v1/node/pool/lab/jobs?namespace=team")), ["web"], "the pool's jobs")
    for pool, wanted in (("used", [node_id("n1")]), ("all", [node_id("n1")]), ("lab", [])):
        same(ids(cluster.get(f"/v1/node/pool/{pool}/nodes") or []), wanted, f"nodes of {pool}")
    cluster.call("DELETE", "/v1/job/web?namespace=team")
    cluster.settle()
    for path in ("/v1/namespace/team", "/v1/node/pool/lab"):
        cluster.call("DELETE", path)
        refused(cluster, "GET", path, None, (404,))


def test_requests_that_cannot_be_met(cluster):
    cluster.add_nodes([node("n1")])
    cluster.run(job("web", group(Update=NO_DEPLOYMENT)))
    absent, missing, config = node_id("absent"), (404, 500), "operator/scheduler/configuration"
    for method, path, body, statuses in (
        ("GET", "job/absent/versions", None, (404,)),
        ("GET", f"deployment/{absent}", None, (404,)),
        ("PUT", f"allocation/{absent}/stop", None, (404,)),
        ("PUT", "job/absent/scale", {"Count": 1, "Target": {"Group": "app"}}, (404,)),
        ("PUT", "job/absent/evaluate", None, missing),
        ("PUT", f"node/{absent}/eligibility", {"Eligibility": "eligible"}, missing),
        ("PUT", "job/web/scale", {"Count": 1, "Target": {"Group": "absent"}}, (400,)),
        ("PUT", "job/web/scale", {"Count": -1, "Target": {"Group": "app"}}, (400,)),
        ("PUT", "job/web/dispatch", {}, REJECTED),
        ("PUT", "job/web/periodic/force", None, REJECTED),
        ("PUT", f"node/{node_id('n1')}/eligibility", {"Eligibility": "maybe"}, REJECTED),
        ("PUT", config, {"SchedulerAlgorithm": "random"}, (400,)),
        ("GET", "jobs?filter=%3D%3D", None, (400,)),
        ("DELETE", "jobs", None, (405,)),
    ):
        refused(cluster, method, f"/v1/{path}", body, statuses)
    has(cluster.call("DELETE", "/v1/job/absent"), "stopping an unknown job", EvalID="")
    same((deployment(cluster, "web"), cluster.get("/v1/job/web/deployments")), (None, []), "deployments")
    same(cluster.get("/v1/jobs?namespace=absent"), [], "an unknown namespace's jobs")
    has(cluster.put(f"/v1/{config}?cas=999", {"SchedulerAlgorithm": "spread"}), "a stale write", Updated=False)
    has(cluster.get(f"/v1/{config}")["SchedulerConfig"], "the configuration", SchedulerAlgorithm="binpack")
