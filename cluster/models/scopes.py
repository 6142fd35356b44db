"""The small tables that are known by a name: namespaces, node pools and quotas."""

from typing import TypeVar

import msgspec

from cluster.models.stored import Columns, KeyField, Stored
from cluster.spec import quota, scopes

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


class NodePool(Named[scopes.NodePool]):
    decoder = msgspec.json.Decoder(scopes.NodePool)
    table = "node_pools"


class Quota(Named[quota.Quota]):
    decoder = msgspec.json.Decoder(quota.Quota)
    table = "quotas"
