"""Whatever is accepted can be read and purged, whatever its name."""

from urllib.parse import quote

import pytest
from django.apps import apps
from django.urls import reverse
from msgspec.structs import replace

from cluster import models, operations
from cluster.spec.node import Node
from cluster.spec.node_rules import admit_node
from cluster.spec.reading import read
from dashboard.api.routes import ENDPOINTS
from dashboard.pages.links import job_url
from tests.support.builders import job, node
from tests.support.driver import ApiError

PARTS = [route.removeprefix("job/<path:id>/") for route in ENDPOINTS if route.startswith("job/<path:id>/")]
LIKE_ROUTES = [f"x/{part}" for part in (*PARTS, "services", "versions/v1/tag")]
ODD = ["a\nb", "a\n", "a\rb\t\x1b", "..", ".", "é?#", "%2F", "%", "-force", "~2F", "\u2028"]
SLASHED = ["/a", "a/", "a//b", "a/../b"]


def escaped(name):
    return quote(name, safe="")


def job_ids(lab):
    return sorted(listed["ID"] for listed in lab.get("/v1/jobs"))


def test_a_job_is_read_and_purged_under_its_escaped_id(lab, client):
    lab.add_nodes([node("n1")])
    lab.run(job("x"))
    for id in (*LIKE_ROUTES, *ODD, *SLASHED):
        lab.run(job(id))
        url = f"/v1/job/{escaped(id)}"
        assert lab.get(url)["ID"] == id
        assert [allocation["JobID"] for allocation in lab.get(f"{url}/allocations")] == [id]
        assert client.get(job_url("default", id)).status_code == 200, id
        lab.call("DELETE", f"{url}?purge=true")
        assert job_ids(lab) == ["x"]


def test_an_unescaped_id_does_where_it_can_mean_nothing_else(lab):
    lab.submit(job("x/versions"))
    assert lab.get("/v1/job/x/versions")["ID"] == "x/versions"
    lab.submit(job("x"))
    assert lab.get("/v1/job/x/versions")["Versions"][0]["ID"] == "x"
    for id in LIKE_ROUTES:
        lab.submit(job(id))
        lab.stop(id, purge=True)
        assert id not in job_ids(lab)
    assert not lab.get("/v1/job/x")["Stop"]
    with pytest.raises(ApiError, match="405"):
        lab.stop("x/versions")


@pytest.mark.parametrize("parent", ["x/plan", "a\n", "a" * 512], ids=["like a route", "newline", "longest"])
def test_so_are_its_children(lab, parent):
    url = f"/v1/job/{escaped(parent)}"
    lab.submit(job(parent, kind="batch", ParameterizedJob={}))
    lab.put(f"{url}/dispatch", {"IdPrefixTemplate": "/versions/"})
    lab.call("DELETE", f"{url}?purge=true")
    lab.submit(job(parent, kind="batch", Periodic={"Spec": "0 3 1 1 *"}))
    lab.put(f"{url}/periodic/force")
    ids = job_ids(lab)
    assert len(ids) == 3
    for id in ids:
        assert lab.get(f"/v1/job/{escaped(id)}")["ID"] == id
        lab.call("DELETE", f"/v1/job/{escaped(id)}?purge=true")
    assert job_ids(lab) == []


def test_so_is_a_node(lab, admin_client):
    for id in (*ODD, "a b", "purge"):
        lab.add_nodes([node("n") | {"ID": id}])
        assert lab.get(f"/v1/node/{escaped(id)}")["ID"] == id
        assert admin_client.get(reverse("pages:node", args=[id])).status_code == 200, id
        row = models.Node.objects.get(uuid=id)
        assert admin_client.get(reverse("admin:cluster_node_change", args=[row.pk])).status_code == 200, id
        lab.put(f"/v1/node/{escaped(id)}/purge")
        assert lab.get("/v1/nodes") == []


@pytest.mark.parametrize("id", ["pool", "pools"])
def test_a_node_named_like_the_pools_route_is_refused_and_an_old_one_can_be_purged(lab, id):
    with pytest.raises(ApiError, match="route of node pools"):
        lab.add_nodes([node("n") | {"ID": id}])
    with operations.writing() as write:
        write.save(models.Node, [replace(admit_node(read(node("n"), Node)), id=id)])
    assert lab.get(f"/v1/node/%70{id[1:]}")["ID"] == id
    lab.put(f"/v1/node/%70{id[1:]}/purge")
    assert lab.get("/v1/nodes") == []


@pytest.mark.parametrize(
    ("route", "model"), [("namespace", "namespace"), ("node/pool", "nodepool"), ("quota", "quota")]
)
def test_so_is_a_namespace_a_pool_or_a_quota(lab, admin_client, route, model):
    for name in ("usage", "jobs", "nodes", "purge", "drain", "allocations", "status", "add", "upload", "-"):
        lab.put(f"/v1/{route}/{name}", {"Name": name})
        assert lab.get(f"/v1/{route}/{name}")["Name"] == name
        row = apps.get_model("cluster", model).objects.get(name=name)
        assert admin_client.get(reverse(f"admin:cluster_{model}_change", args=[row.pk])).status_code == 200, name
        lab.call("DELETE", f"/v1/{route}/{name}")
        with pytest.raises(ApiError, match="404"):
            lab.get(f"/v1/{route}/{name}")
