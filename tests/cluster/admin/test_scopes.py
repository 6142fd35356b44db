from django.contrib.admin.models import LogEntry

from cluster.models import Ledger, Namespace, NodePool, Quota
from cluster.spec.quota import Amounts, DeviceLimit
from cluster.spec.scopes import PoolConfig
from tests.support.builders import group, job, node


def test_a_quota_shows_its_use_and_raising_it_places_the_waiting_job(lab, operator):
    lab.add_nodes([node("n1")])
    assert not operator.add(Quota, name="team", memory_mb=1000, devices="nvidia/gpu=-1")
    assert not operator.add(Namespace, name="shop", quota="team")
    lab.run(job("web", group(count=2, memory=600), Namespace="shop"))
    assert "600 of 1000 MB" in operator.client.get(operator.url(Quota, "changelist")).text
    assert not operator.edit(Quota, "team", memory_mb=1200)
    lab.settle()
    assert lab.placement("web", "shop")["State"] == "placed"
    assert Quota.find().limit_in("global") == Amounts(memory_mb=1200, devices=[DeviceLimit("nvidia/gpu", -1)])


def test_editing_a_quota_keeps_its_other_regions_and_limits(lab, operator):
    limits = [{"Region": "eu", "RegionLimit": {"CPU": 1}}, {"Region": "global", "VariablesLimit": 9}]
    lab.put("/v1/quota", {"Name": "team", "Limits": limits})
    assert not operator.edit(Quota, "team", cpu=500, name="renamed")
    eu, everywhere = Quota.find(name="team").limits
    assert (eu.region_limit.cpu, everywhere.region_limit.cpu, everywhere.variables_limit) == (1, 500, 9)


def test_editing_a_namespace_keeps_its_capabilities(lab, operator):
    lab.put("/v1/namespace", {"Name": "shop", "Capabilities": {"EnabledTaskDrivers": ["docker"]}})
    assert not operator.edit(Namespace, "shop", description="The shop", meta="owner=sales")
    shop = Namespace.find(name="shop")
    assert (shop.description, shop.meta) == ("The shop", {"owner": "sales"})
    assert shop.capabilities == {"EnabledTaskDrivers": ["docker"]}


def test_a_namespaces_rules_are_edited_and_then_hold(lab, operator):
    assert not operator.add(Namespace, name="shop", disabled_task_drivers="raw_exec,  java", allowed_pools="team-*")
    shop = lab.get("/v1/namespace/shop")
    assert shop["Capabilities"] == {"DisabledTaskDrivers": ["raw_exec", "java"]}
    assert shop["NodePoolConfiguration"] == {"Allowed": ["team-*"]}
    draft = {"Job": job("web", group(driver="java"), Namespace="shop")}
    assert "is not allowed" in lab.put("/v1/validate/job", draft)["Error"]
    assert "can't be used together" in operator.edit(Namespace, "shop", denied_pools="gpu")["__all__"][0]
    assert not operator.edit(Namespace, "shop", disabled_task_drivers="")
    assert lab.put("/v1/validate/job", draft)["Error"] == ""


def test_an_operations_refusal_is_a_form_error_and_writes_nothing(operator):
    index = Ledger.read().index
    assert "letters, digits and -" in operator.add(Namespace, name="my team")["__all__"][0]
    assert "exists already" in operator.add(Namespace, name="default", description="Mine")["name"][0]
    assert Ledger.read().index == index


def test_a_refused_deletion_says_why_and_deletes_none(lab, operator):
    lab.quota("used", CPU=100)
    operator.add(Quota, name="spare")
    assert "is used by namespace" in operator.delete(Quota, "used")
    assert "is used by namespace" in operator.act(Quota, "delete_selected", "spare", "used")
    assert Quota.objects.count() == 2
    assert not any(entry.is_deletion() for entry in LogEntry.objects.all())
    operator.delete(Namespace, "used")
    operator.act(Quota, "delete_selected", "spare", "used")
    assert not Quota.objects.exists()


def test_a_pool_overrides_only_what_is_chosen(operator):
    assert not operator.add(NodePool, name="gpu")
    assert NodePool.find(name="gpu").scheduler_configuration is None
    assert not operator.edit(NodePool, "gpu", oversubscription=False)
    assert not operator.edit(NodePool, "gpu", algorithm="spread")
    assert NodePool.find(name="gpu").scheduler_configuration == PoolConfig("spread", False)
    operator.delete(NodePool, "gpu")
    assert NodePool.find(name="gpu") is None


def test_turning_preemption_on_places_the_urgent_job(lab, operator):
    lab.add_nodes([node("n1", memory=1000)])
    lab.run(job("idle", group(memory=900), Priority=10))
    lab.run(job("urgent", group(memory=900), Priority=90))
    url = operator.client.get(operator.url(Ledger, "changelist")).url
    assert not operator.submit(operator.open_url(url), service_scheduler_enabled=True)
    lab.settle()
    assert lab.where("urgent") == ["n1"]
    assert Ledger.read().config.preempts("system")
