"""The small tables that are known by a name: namespaces, node pools and quotas."""

from typing import TypeVar

import msgspec
from django.db.models import Q

from cluster.models.stored import Columns, KeyField, Stored, in_sight
from cluster.spec import quota, scopes
from cluster.spec.sight import is_confined
from cluster.spec.writes.namespaces import pool_rules_of

N = TypeVar("N", scopes.Namespace, scopes.NodePool, quota.Quota)


class Named(Stored[N]):
    name = KeyField(unique=True)

    identity = ("name",)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return str(self.name)

    @classmethod
    def columns(cls, document: N) -> Columns:
        return {"name": document.name}


class Namespace(Named[scopes.Namespace]):
    decoder = msgspec.json.Decoder(scopes.Namespace)
    table = "namespaces"

    @classmethod
    def in_sight(cls) -> Q:
        return in_sight("name")

    @classmethod
    def default_pool(cls, name: str) -> str:
        return pool_rules_of(cls.known_as(name)).default_pool


class NodePool(Named[scopes.NodePool]):
    decoder = msgspec.json.Decoder(scopes.NodePool)
    table = "node_pools"


class Quota(Named[quota.Quota]):
    decoder = msgspec.json.Decoder(quota.Quota)
    table = "quotas"

    @classmethod
    def in_sight(cls) -> Q:
        """Those that limit one of the reader's namespaces."""
        return (
            Q(name__in=[namespace.quota for namespace in Namespace.specs(Namespace.seen())]) if is_confined() else Q()
        )
