"""Nodes that lack the devices that the tasks ask for, or have none free."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from cluster.spec.allocation import Footprint
from cluster.spec.node import DeviceModel, Node
from cluster.spec.quota import names_device
from scheduler.engine.findings import Need
from scheduler.engine.fleet import Fleet, Mask
from scheduler.engine.survey import Survey
from scheduler.explain.checks import edits
from scheduler.explain.checks.base import Equipment, Exhaustible
from scheduler.explain.checks.fixes import JobFix, NodeFix, Weight
from scheduler.explain.spelling import Correction, correct_among_nodes


class Installed(Equipment):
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
        return f"needs {self.asked}, but {fault}: {seen.detail}"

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
        def healed(model: DeviceModel) -> DeviceModel:
            instances = [replace(instance, healthy=True, health_description="") for instance in model.instances]
            return replace(model, instances=instances)

        def repaired(node: Node) -> Node:
            models = tuple(map(healed, node.node_resources.devices))
            return replace(node, node_resources=replace(node.node_resources, devices=models))

        if self.seen_at(at).value != "unhealthy":
            return None
        name = self.need.subject
        return NodeFix(
            lambda nodes: f"repair the unhealthy {name} on {nodes}", Weight.WIDEN, repaired, "healthy devices"
        )


class Free(Exhaustible):
    per_task = True
    names_all_holders = True
    fixable = False

    @classmethod
    def held(cls, footprint: Footprint, need: Need) -> int:
        names = need.subject.split(", ")
        return sum(any(names_device(name, model) for name in names) for model, _ in footprint.devices)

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
        return f"needs {needed} × device {name}, {free} free" + (holders and f"; in use by {holders}")

    def nobody_has(self, nodes: Mask, matching: str) -> str:
        best, positions = self.richest(nodes), np.flatnonzero(nodes).tolist()
        if not self.passed_if_empty[best]:
            return f"{self.nodes[best].name} {self.shortfall(best)}"
        most, holders = int(self.have[best]), self.held_on(positions)
        has = f"has {most or 'none'}" if len(positions) == 1 else f"have at most {most}" if most else "have none"
        wanted = f"{self.need.needed} × device {self.need.subject}"
        return f"it needs {wanted}, and {matching} {has} free" + (holders and f" (in use by {holders})")
