"""CSI plugins. Each exists for as long as some node reports it."""

from collections.abc import Iterable

from cluster.spec.base import Document
from cluster.spec.node import Node, PluginReport


class Plugin(Document, frozen=True):
    id: str
    nodes: dict[str, PluginReport]  # by node ID, like the next
    controllers: dict[str, PluginReport]

    @property
    def first_report(self) -> PluginReport:
        return next(iter([*self.controllers.values(), *self.nodes.values()]), PluginReport())

    @property
    def nodes_healthy(self) -> int:
        return sum(report.healthy for report in self.nodes.values())

    @property
    def controllers_healthy(self) -> int:
        return sum(report.healthy for report in self.controllers.values())

    @property
    def controller_required(self) -> bool:
        return any(report.requires_controller_plugin for report in self.controllers.values())

    @property
    def lacks_controller(self) -> bool:
        return self.controller_required and not self.controllers_healthy

    @property
    def schedulable(self) -> bool:
        return bool(self.nodes_healthy) and not self.lacks_controller


def plugins_of(nodes: Iterable[Node]) -> dict[str, Plugin]:
    """In the order of their IDs."""
    found: dict[str, Plugin] = {}
    for node in nodes:
        for id, report in node.csi_node_plugins.items():
            found.setdefault(id, Plugin(id, {}, {})).nodes[node.id] = report
        for id, report in node.csi_controller_plugins.items():
            found.setdefault(id, Plugin(id, {}, {})).controllers[node.id] = report
    return dict(sorted(found.items()))
