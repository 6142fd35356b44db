"""Routes for namespaces, node pools and quotas."""

from typing import Any, TypeVar

from django.db.models import Q
from django.http import HttpResponse
from msgspec.structs import replace
from rest_framework.request import Request

from cluster import models, operations
from cluster.spec import quota, scopes
from cluster.spec.base import Document
from cluster.spec.quota import Amounts
from cluster.spec.standing import JobListing
from dashboard.api.endpoint import found, same_id
from dashboard.api.jobs import JobList
from dashboard.api.listing import Listing
from dashboard.api.nodes import NodeList, NodeStub
from scheduler.queries import snapshot_at

N = TypeVar("N", scopes.Namespace, scopes.NodePool, quota.Quota)


class Named(Listing):
    def all(self, model: type[models.Namespace | models.NodePool | models.Quota]) -> list[Any]:
        return [
            model.decoder.decode(text) for text in self.page(model.objects.filter(self.prefixed("name")), ("name",))
        ]

    def one(self, document: N | None, noun: str) -> N:
        self.as_of()
        return found(document, noun)

    def named(self, kind: type[N], name: str = "") -> N:
        document = self.body(kind)
        same_id("Name", document.name, name)
        return replace(document, name=document.name or name)


class Namespaces(Named):
    tables = ("namespaces",)
    takes = scopes.Namespace

    def get(self, request: Request) -> list[scopes.Namespace]:
        return self.all(models.Namespace)

    def put(self, request: Request) -> HttpResponse:
        return self.done(operations.apply_namespace(self.named(scopes.Namespace)))


class Namespace(Named):
    tables = ("namespaces",)
    takes = scopes.Namespace

    def get(self, request: Request, name: str) -> scopes.Namespace:
        return self.one(models.Namespace.find(name=name), "namespace")

    def put(self, request: Request, name: str) -> HttpResponse:
        return self.done(operations.apply_namespace(self.named(scopes.Namespace, name)))

    def delete(self, request: Request, name: str) -> HttpResponse:
        return self.done(operations.delete_namespace(name))


class NamespaceUsage(Document, frozen=True):
    name: str
    quota: str
    used: Amounts


class NamespaceUsages(Named):
    tables = ("namespaces", "allocations")

    def get(self, request: Request) -> list[NamespaceUsage]:
        uses = snapshot_at(self.ledger).usage.by_namespace
        return [
            NamespaceUsage(namespace.name, namespace.quota, uses.get(namespace.name, quota.Use()).in_full())
            for namespace in self.all(models.Namespace)
        ]


class Pools(Named):
    tables = ("node_pools",)
    takes_filter = True
    takes = scopes.NodePool

    def get(self, request: Request) -> list[scopes.NodePool]:
        return self.all(models.NodePool)

    def put(self, request: Request) -> HttpResponse:
        return self.done(operations.apply_pool(self.named(scopes.NodePool)))


class Pool(Named):
    tables = ("node_pools",)
    takes = scopes.NodePool

    def get(self, request: Request, name: str) -> scopes.NodePool:
        return self.one(models.NodePool.find(name=name), "node pool")

    def put(self, request: Request, name: str) -> HttpResponse:
        return self.done(operations.apply_pool(self.named(scopes.NodePool, name)))

    def delete(self, request: Request, name: str) -> HttpResponse:
        return self.done(operations.delete_pool(name))


class PoolNodes(NodeList):
    def get(self, request: Request, name: str) -> list[NodeStub]:
        found(models.NodePool.find(name=name), "node pool")
        return self.stubs(Q() if name == scopes.ALL_POOLS else Q(node_pool=name))


class PoolJobs(JobList):
    def get(self, request: Request, name: str) -> list[JobListing]:
        found(models.NodePool.find(name=name), "node pool")
        return self.jobs(Q(node_pool=name))


class Quotas(Named):
    tables = ("quotas",)
    takes = quota.Quota

    def get(self, request: Request) -> list[quota.Quota]:
        return self.all(models.Quota)

    def put(self, request: Request) -> HttpResponse:
        return self.done(operations.apply_quota(self.named(quota.Quota)))


class Quota(Named):
    tables = ("quotas",)
    takes = quota.Quota

    def get(self, request: Request, name: str) -> quota.Quota:
        return self.one(models.Quota.find(models.Quota.in_sight(), name=name), "quota")

    def put(self, request: Request, name: str) -> HttpResponse:
        return self.done(operations.apply_quota(self.named(quota.Quota, name)))

    def delete(self, request: Request, name: str) -> HttpResponse:
        return self.done(operations.delete_quota(name))


class QuotaUsage(Document, frozen=True):
    name: str
    used: dict[str, quota.Limit]  # by each limit's hash
    create_index: int
    modify_index: int


class UsageEndpoint(Named):
    tables = ("quotas", "namespaces", "allocations")

    def usage(self, spec: quota.Quota) -> QuotaUsage:
        use = snapshot_at(self.ledger).use_of(spec.name)
        used = {limit.hash or "": replace(limit, region_limit=use.against(limit.region_limit)) for limit in spec.limits}
        return QuotaUsage(spec.name, used, spec.create_index, self.index)


class Usages(UsageEndpoint):
    def get(self, request: Request) -> list[QuotaUsage]:
        return [self.usage(spec) for spec in self.all(models.Quota)]


class Usage(UsageEndpoint):
    def get(self, request: Request, name: str) -> QuotaUsage:
        return self.usage(self.one(models.Quota.find(models.Quota.in_sight(), name=name), "quota"))
