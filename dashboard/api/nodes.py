"""Routes for nodes."""

from django.db.models import Q
from rest_framework.request import Request

from cluster import models, operations
from cluster.operations.nodes import NodeReceipt
from cluster.spec import node as spec
from cluster.spec.base import Document, Json
from cluster.spec.errors import Invalid
from dashboard.api.endpoint import Endpoint, found, same_id
from dashboard.api.listing import Listing

MOST_NODES = 10_000  # in one request


class NodeStub(Document, frozen=True, omit_defaults=True):
    """A node as lists give it."""

    id: str
    name: str
    address: str
    datacenter: str
    node_class: str
    node_pool: str
    version: str
    drain: bool
    scheduling_eligibility: str
    status: str
    status_description: str
    drivers: dict[str, spec.Driver]
    host_volumes: dict[str, spec.HostVolume]
    last_drain: Json | None
    create_index: int
    modify_index: int
    attributes: dict[str, str] | None = None
    node_resources: spec.NodeResources | None = None
    reserved_resources: spec.ReservedResources | None = None


def _stub(node: spec.Node, resources: bool, os: bool) -> NodeStub:
    return NodeStub(
        id=node.id,
        name=node.name,
        address=node.http_addr.rpartition(":")[0],
        datacenter=node.datacenter,
        node_class=node.node_class,
        node_pool=node.node_pool,
        version=node.attributes.get("nomad.version", ""),
        drain=node.drain,
        scheduling_eligibility=node.scheduling_eligibility,
        status=node.status,
        status_description=node.status_description,
        drivers=node.drivers,
        host_volumes=node.host_volumes,
        last_drain=node.last_drain,
        create_index=node.create_index,
        modify_index=node.modify_index,
        attributes={"os.name": node.attributes.get("os.name", "")} if os else None,
        node_resources=node.node_resources if resources else None,
        reserved_resources=node.reserved_resources if resources else None,
    )


class NodeReply(Document, frozen=True, omit_defaults=True):
    eval_ids: list[str] | None
    eval_create_index: int
    node_modify_index: int
    index: int
    warnings: str = ""  # one a line


class NodeEndpoint(Endpoint):
    tables = ("nodes",)

    def reply(self, receipt: NodeReceipt) -> NodeReply:
        index = self.index = receipt.index
        warnings = "\n".join(receipt.warnings)
        return NodeReply(receipt.eval_ids or None, index if receipt.eval_ids else 0, index, index, warnings)


class NodeList(Listing):
    tables = ("nodes",)
    takes_filter = True
    parameters = ("resources", "os")

    def stubs(self, *conditions: Q) -> list[NodeStub]:
        texts = self.page(models.Node.objects.filter(self.prefixed("uuid"), *conditions), ("uuid",))
        resources, os = self.flag("resources"), self.flag("os")
        return [_stub(models.Node.decoder.decode(text), resources, os) for text in texts]


class NodesRequest(Document, frozen=True):
    nodes: list[spec.Node] | None = None


class Nodes(NodeList, NodeEndpoint):
    takes = NodesRequest

    def get(self, request: Request) -> list[NodeStub]:
        return self.stubs()

    def put(self, request: Request) -> NodeReply:
        self.limit("Nodes", MOST_NODES)
        nodes = self.body(NodesRequest).nodes
        if nodes is None:
            raise Invalid('Nodes is missing: send {"Nodes": [node, …]}')
        return self.reply(operations.upsert_nodes(nodes))


class Node(NodeEndpoint):
    def get(self, request: Request, id: str) -> spec.Node:
        node = found(models.Node.find(uuid=id), "node")
        self.as_of(node.modify_index)
        return node


class StatusRequest(Document, frozen=True):
    status: str = ""


class Status(NodeEndpoint):
    takes = StatusRequest

    def put(self, request: Request, id: str) -> NodeReply:
        return self.reply(operations.set_node_status(id, self.body(StatusRequest).status))


class EligibilityRequest(Document, frozen=True):
    node_id: str = ""
    eligibility: str = ""


class Eligibility(NodeEndpoint):
    takes = EligibilityRequest

    def put(self, request: Request, id: str) -> NodeReply:
        asked = self.body(EligibilityRequest)
        same_id("NodeID", asked.node_id, id)
        return self.reply(operations.set_eligibility(id, asked.eligibility))


class DrainRequest(Document, frozen=True):
    node_id: str = ""
    drain_spec: spec.DrainSpec | None = None
    mark_eligible: bool = False
    meta: dict[str, str] | None = None


class Drain(NodeEndpoint):
    takes = DrainRequest

    def put(self, request: Request, id: str) -> NodeReply:
        asked = self.body(DrainRequest)
        same_id("NodeID", asked.node_id, id)
        return self.reply(
            operations.set_drain(id, asked.drain_spec, mark_eligible=asked.mark_eligible, meta=asked.meta)
        )


class Evaluate(NodeEndpoint):
    def put(self, request: Request, id: str) -> NodeReply:
        return self.reply(operations.evaluate_node(id))


class Purge(NodeEndpoint):
    def put(self, request: Request, id: str) -> NodeReply:
        return self.reply(operations.purge_node(id))
