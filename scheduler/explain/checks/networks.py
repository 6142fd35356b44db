"""Nodes that lack the network mode, the host networks or the ports that the group needs."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from cluster.spec.allocation import Holding
from cluster.spec.job import Port
from cluster.spec.node import Interface, Node
from cluster.spec.node_rules import MAX_PORT
from cluster.spec.standing import counted
from scheduler.engine.findings import Finding, Need
from scheduler.engine.fleet import Fleet, Mask, Numbers, Row
from scheduler.engine.ports import Binding, PortBook, bindings_of
from scheduler.engine.survey import Survey
from scheduler.explain.checks import edits
from scheduler.explain.checks.base import Amount, Exhaustible, Requirement
from scheduler.explain.checks.fixes import JobFix, NodeFix, Weight
from scheduler.explain.spelling import Correction, correct_among_nodes

_NOT_HELD = {"reserved": "reserved by the node", "asked twice": "asked for twice on one address"}


class Mode(Requirement):
    @property
    def asked(self) -> str:
        return f"network mode {self.need.subject}"

    def shortfall(self, at: int) -> str:
        return f"has no {self.asked} (it has {self.seen_at(at).value or 'none'})"

    def node_fix(self, at: int, missing: int) -> NodeFix:
        def connected(node: Node) -> Node:
            networks = (*node.node_resources.networks, Interface(self.need.subject))
            return replace(node, node_resources=replace(node.node_resources, networks=networks))

        return NodeFix(lambda nodes: f"set up {self.asked} on {nodes}", Weight.INSTALL, connected, self.asked)


class HostNetwork(Requirement):
    implicit = True

    @classmethod
    def misspelling(cls, fleet: Fleet, need: Need) -> Correction | None:
        def names(node: Node) -> Iterator[str]:
            return (address.alias for address in node.node_resources.addresses)

        return correct_among_nodes(str(need.needed), fleet, need.check, names)

    @property
    def asked(self) -> str:
        return f"host network {self.need.needed}"

    def shortfall(self, at: int) -> str:
        seen = self.seen_at(at)
        return f"has no host network {seen.detail or self.need.needed} (it has {seen.value or 'none'})"

    def job_fix(self, survey: Survey, at: int) -> JobFix:
        label, right = self.need.subject, self.meant or "default"
        return JobFix(
            f"put port {label} on host network {right}, not {self.need.needed}",
            Weight.TYPO if self.meant else Weight.DROP,
            lambda job: edits.move_to_host_network(job, survey.ask.group, label, right),
            risk="" if self.meant else f"Port {label} could then be reached from outside {self.asked}.",
        )


def _bindings(node_id: str, need: Need, survey: Survey) -> tuple[Binding, ...]:
    """The node's addresses that the static port could be on."""
    node = survey.snapshot.fleet.node(node_id)
    port = next(port for port, _ in survey.ask.ports() if (port.label, port.value) == (need.subject, need.needed))
    return bindings_of(node, port.host_network) if node else ()


class StaticPort(Exhaustible):
    names_all_holders = True

    @classmethod
    def held(cls, holding: Holding, need: Need, survey: Survey) -> int:
        """The same number on another address is not in the way."""
        number = int(need.needed)
        unreserved = (binding for binding in _bindings(holding.node_id, need, survey) if binding.is_open(number))
        return sum((binding.ip, number) in holding.footprint.ports for binding in unreserved)

    def short_by(self, at: int) -> int:
        return 1

    @property
    def asked(self) -> str:
        return f"port {self.need.needed} ({self.need.subject})"

    @property
    def cause(self) -> str:
        return f"Port {self.need.needed} is taken"

    @property
    def passed_if_empty(self) -> Mask:
        return self.passed | self.where_seen("held")

    def shortfall(self, at: int) -> str:
        seen = self.seen_at(at)
        if seen.value != "held":
            return f"{self.asked} is {_NOT_HELD[seen.value or '']}"
        where = " on each of its addresses" if seen.detail else ""
        return f"{self.asked} is held{where} by {self.held_on([at]) or 'another allocation'}"

    def nobody_has(self, nodes: Mask, matching: str) -> str:
        holders = self.held_on(np.flatnonzero(nodes).tolist())
        fates = [f"held by {holders}"] if holders else []
        fates += [words for state, words in _NOT_HELD.items() if self.where_seen(state)[nodes].any()]
        return f"{self.asked} is {' or '.join(fates) or 'taken'} on {matching}"

    def job_fix(self, survey: Survey, at: int) -> JobFix:
        """Where the job's own allocation holds it, no other fixed number would do."""
        label, group = self.need.subject, survey.ask.group
        own = any((holder.namespace, holder.job_id) == self.job_key for holder in self.holders(at))
        new = 0 if own else self._unused_port(survey, at)
        text = f"change port {label} to {new}" if new else f"make port {label} dynamic"
        return JobFix(text, Weight.WIDEN, lambda job: edits.move_port(job, group, label, new), f"port {label}")

    def _unused_port(self, survey: Survey, at: int) -> int:
        old, on_port = int(self.need.needed), survey.snapshot.usage.on_port
        bindings = _bindings(self.nodes[at].id, self.need, survey)
        asked = {port.value for port, _ in survey.ask.ports()}
        first = old + 8000 if old < 1024 else old + 1  # as 80 becomes 8080, and 443 becomes 8443
        unused = (port for port in range(first, MAX_PORT + 1) if port not in asked and not on_port[port])
        return next((port for port in unused if any(binding.is_open(port) for binding in bindings)), 0)


def _dynamic(survey: Survey) -> list[Port]:
    return [port for port, static in survey.ask.ports() if not static]


class DynamicPorts(Amount):
    row = Row.PORTS
    fixable = False

    @classmethod
    def held(cls, holding: Holding, need: Need, survey: Survey) -> int:
        """Only what lies in the dynamic range, on an address that the group would use."""
        node = survey.snapshot.fleet.node(holding.node_id)
        if node is None:
            return 0
        ips = {binding.ip for port in _dynamic(survey) for binding in bindings_of(node, port.host_network)}
        low, high = node.node_resources.min_dynamic_port, node.node_resources.max_dynamic_port
        return sum(ip in ips and low <= number <= high for ip, number in holding.footprint.ports)

    @classmethod
    def capacity_of(cls, finding: Finding, survey: Survey) -> Numbers:
        """The fleet's figure is only a lower bound, so it is made exact where the check failed."""
        fleet, ports = survey.snapshot.fleet, _dynamic(survey)
        capacity: Numbers = np.maximum(fleet.capacity[Row.PORTS], finding.have)
        for at in np.flatnonzero(~finding.passed).tolist():
            capacity[at] = PortBook(fleet.nodes[at], (), survey.ask).dynamic_left(ports)
        return capacity

    def amount_of(self, number: int | str) -> str:
        return counted(int(number), "dynamic port")
