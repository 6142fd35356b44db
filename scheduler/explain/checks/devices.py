"""Nodes that lack the devices that the tasks ask for, or have none free."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from cluster.spec.allocation import Holding
from cluster.spec.node import DeviceModel, Node
from cluster.spec.quota import names_device
from scheduler.engine.ask import Ask
from scheduler.engine.checks.devices import held_devices, suits
from scheduler.engine.findings import Finding, Need
from scheduler.engine.fleet import Fleet, Mask, Numbers
from scheduler.engine.survey import Survey
from scheduler.explain.checks import edits
from scheduler.explain.checks.base import Check, Equipment, Exhaustible
from scheduler.explain.checks.fixes import JobFix, NodeFix, Weight
from scheduler.explain.spelling import Correction, correct_among_nodes
from scheduler.explain.wording import listed

_LONGEST_DESCRIPTION = 200


def _suiting(node: Node, ask: Ask, need: Need) -> set[str]:
    """The node's models that a request behind this need could draw on."""
    requests = [request for request in ask.devices if request.name in need.subject.split(", ")]
    return {
        model.full_name for model in node.node_resources.devices if any(suits(request, model) for request in requests)
    }


class Devices(Check):
    """A repair may help it to pass."""

    @classmethod
    def find_unhealthy(cls, finding: Finding, survey: Survey) -> dict[int, list[str]]:
        """One that is in use counts as that."""
        fleet, found = survey.snapshot.fleet, {}
        suspects = fleet.column("has unhealthy devices", lambda node: bool(node.unhealthy_devices)).where(bool)
        for at in np.flatnonzero(suspects & ~finding.passed).tolist():
            node = fleet.nodes[at]
            models = _suiting(node, survey.ask, finding.need)
            held = held_devices(survey.snapshot.holdings_at(at)) if cls.kind == "exhausted" else ()
            found[at] = [
                f"{id}: {why[:_LONGEST_DESCRIPTION]}" if why else id
                for (model, id), why in node.unhealthy_devices.items()
                if model in models and (model, id) not in held
            ]
        return {at: faults for at, faults in found.items() if faults}

    def repair(self, at: int) -> NodeFix | None:
        name, names = self.need.subject, self.need.subject.split(", ")

        def healed(model: DeviceModel) -> DeviceModel:
            if not any(names_device(wanted, model.full_name) for wanted in names):
                return model
            instances = [replace(instance, healthy=True, health_description="") for instance in model.instances]
            return replace(model, instances=instances)

        def repaired(node: Node) -> Node:
            models = tuple(map(healed, node.node_resources.devices))
            return replace(node, node_resources=replace(node.node_resources, devices=models))

        def text(nodes: str) -> str:
            """Of several nodes, the first is the one that was looked at."""
            whose = "" if nodes == self.nodes[at].name else f"on {self.nodes[at].name}, "
            return f"repair the unhealthy {name} on {nodes} ({whose}{listed(self.unhealthy[at], 2)})"

        return NodeFix(text, Weight.WIDEN, repaired, "healthy devices") if at in self.unhealthy else None


class Installed(Devices, Equipment):
    @classmethod
    def misspelling(cls, fleet: Fleet, need: Need) -> Correction | None:
        def names(node: Node) -> Iterator[str]:
            for model in node.node_resources.devices:
                yield from (model.type, f"{model.vendor}/{model.type}", model.full_name)

        return correct_among_nodes(need.subject, fleet, need.check, names)

    @property
    def asked(self) -> str:
        return f"{self.need.needed} × device {self.need.subject}"

    def shortfall(self, at: int) -> str:
        name, seen = self.need.subject, self.seen_at(at)
        if seen.value == "absent":
            return f"has no device {name}" + (f" (it has {seen.detail})" if seen.detail else "")
        if seen.value == "unsuited":
            return f"has no suitable device {name}: {seen.detail}"
        fault = "its devices are unhealthy" if seen.value == "unhealthy" else "has too few"
        which = f" ({listed(self.unhealthy[at])})" if at in self.unhealthy else ""
        return f"needs {self.asked}, but {fault}: {seen.detail}{which}"

    def job_fix(self, survey: Survey, at: int) -> JobFix | None:
        name, group = self.need.subject, survey.ask.group

        def fix(text: str, weight: Weight, **fields: object) -> JobFix:
            return JobFix(text, weight, lambda job: edits.in_devices(job, group, name, **fields))

        if self.seen_at(at).value == "unsuited":
            return fix(f"drop the constraints on device {name}", Weight.INSTALL, constraints=[])
        if self.meant and self.nodes[at].node_resources.devices:
            return fix(f"correct device {name} to {self.meant}", Weight.TYPO, name=self.meant)
        return None

    def node_fix(self, at: int, missing: int) -> NodeFix | None:
        return self.repair(at) if self.seen_at(at).value == "unhealthy" else None


class Free(Devices, Exhaustible):
    per_task = True
    names_all_holders = True

    @classmethod
    def held(cls, holding: Holding, need: Need, survey: Survey) -> int:
        node = survey.snapshot.fleet.node(holding.node_id) if holding.footprint.devices else None
        models = _suiting(node, survey.ask, need) if node else set()
        return sum(model in models for model, _ in holding.footprint.devices)

    @property
    def asked(self) -> str:
        return f"{self.need.needed} × free device {self.need.subject}"

    @property
    def cause(self) -> str:
        return f"No free {self.need.subject}"

    @property
    def passed_if_empty(self) -> Mask:
        """With enough free, it fails only because they are of different models."""
        return self.passed | (self.have < int(self.need.needed))

    def shortfall(self, at: int) -> str:
        name, needed, free = self.need.subject, int(self.need.needed), int(self.have[at])
        if free >= needed:
            return f"has {free} × {name} free, but of different models, and one request draws on one model"
        holders = self.held_on([at])
        parts = [f"needs {needed} × device {name}, {free} free{self.counting_old(at)}"]
        if faults := self.unhealthy.get(at):
            parts.append(f"{len(faults)} unhealthy ({listed(faults)})")
        return "; ".join([*parts, f"in use by {holders}"] if holders else parts)

    def ways(self, fleet: Fleet) -> Numbers:
        return np.where(np.isin(np.arange(len(self.nodes)), self._repairable), 2, 1)

    @property
    def _repairable(self) -> list[int]:
        """The nodes where a repair would leave enough free."""
        return [at for at, faults in self.unhealthy.items() if len(faults) >= self.short_by(at)]

    def node_fix(self, at: int, missing: int) -> NodeFix | None:
        return self.repair(at) if at in self._repairable else None

    def nobody_has(self, nodes: Mask, matching: str) -> str:
        best, positions = self.richest(nodes), np.flatnonzero(nodes).tolist()
        if not self.passed_if_empty[best]:
            return f"{self.nodes[best].name} {self.shortfall(best)}"
        most, holders = int(self.have[best]), self.held_on(positions)
        has = f"has {most or 'none'}" if len(positions) == 1 else f"have at most {most}" if most else "have none"
        wanted = f"{self.need.needed} × device {self.need.subject}"
        fates = [f"in use by {holders}"] if holders else []
        if broken := [at for at in self.unhealthy if nodes[at]]:
            number, where = sum(len(self.unhealthy[at]) for at in broken), listed(self.nodes[at].name for at in broken)
            fates.append(f"{number} unhealthy on {where}")
        return f"it needs {wanted}, and {matching} {has} free" + (f" ({'; '.join(fates)})" if fates else "")
