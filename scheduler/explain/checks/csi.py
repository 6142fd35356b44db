"""A CSI volume that is missing or taken, and nodes that can't attach it."""

from typing import ClassVar

import numpy as np
from msgspec.structs import replace

from cluster.spec.job import Job, TaskGroup, VolumeRequest
from cluster.spec.node import Node, PluginOnNode, PluginReport
from cluster.spec.sight import sees
from cluster.spec.standing import counted
from cluster.spec.volume import READERS_AND_ONE_WRITER, Mount
from scheduler.engine.checks.csi import Rival, plugins
from scheduler.engine.findings import Finding, Seen
from scheduler.engine.fleet import Fleet, Mask, Numbers, Positions
from scheduler.engine.survey import Survey
from scheduler.explain.answers import Holder, Verdict
from scheduler.explain.checks import edits
from scheduler.explain.checks.base import Equipment, Requirement
from scheduler.explain.checks.fixes import JobFix, NodeFix, Weight
from scheduler.explain.spelling import Correction, correct_name
from scheduler.explain.wording import jobs_listed, listed

_USUAL_MAX_VOLUMES = 16  # for a plugin on paper, where no node shows what it allows
_FATES = {
    "running": "",
    "stopping": ", which is stopping",
    "ended": ", which has ended without releasing it",
    "forgotten": ", which Nomad has garbage collected",
}


def request_for(survey: Survey, source: str) -> VolumeRequest:
    return next(
        request
        for request in survey.ask.volumes
        if request.type == "csi" and Mount.of(request, survey.ask.index).source == source
    )


def _edit(survey: Survey, source: str, text: str, weight: Weight, /, **fields: object) -> JobFix:
    request = request_for(survey, source)

    def edited(group: TaskGroup) -> TaskGroup:
        volumes = {
            name: replace(volume, **fields) if volume == request else volume for name, volume in group.volumes.items()
        }
        return replace(group, volumes=volumes)

    def apply(job: Job) -> Job:
        return edits.in_group(job, survey.ask.group, edited)

    return JobFix(text, weight, apply)


def _read_only(survey: Survey, source: str) -> JobFix:
    return _edit(survey, source, f"ask for CSI volume {source} read-only", Weight.DROP, read_only=True)


def claimant(rival: Rival) -> str:
    allocation = f"allocation {rival.alloc_id[:8]}" + (rival.node_name and f" on {rival.node_name}")
    return f"{rival.job_id} ({allocation}{_FATES[rival.state]})" if rival.job_id else allocation + _FATES[rival.state]


class OfVolume(Requirement):
    """It is the volume that fails, and so every node does."""

    verdict: ClassVar[Verdict] = "volume"
    implicit = True

    @property
    def remoteness(self) -> int:
        return 1

    def nobody_passes(self, seen: list[Seen], nearest_first: Positions) -> str:
        return self.shortfall(0)


class Registered(OfVolume):
    implicit = False

    @classmethod
    def meant_by(cls, finding: Finding, survey: Survey) -> Correction | None:
        if finding.passed.any():
            return None
        ask, request = survey.ask, request_for(survey, finding.need.subject)
        suffix = finding.need.subject.removeprefix(request.source)
        volumes = survey.snapshot.storage.volumes.values()
        ids = [volume.id for volume in volumes if (volume.type, volume.namespace) == ("csi", ask.namespace)]
        if suffix and any(id.startswith(f"{request.source}[") for id in ids):
            return None  # the name is right, and there are too few
        return correct_name(request.source, (id.removesuffix(suffix) for id in ids if id.endswith(suffix)))

    @property
    def asked(self) -> str:
        return f"CSI volume {self.need.subject}"

    @property
    def cause(self) -> str:
        return f"{self.asked} is not registered"

    def shortfall(self, at: int) -> str:
        if (elsewhere := self.seen_at(at).detail) and sees(elsewhere):
            return f"{self.cause} in namespace {self.job_key[0]}, only in {elsewhere}"
        return self.cause

    def job_fix(self, survey: Survey, at: int) -> JobFix | None:
        if self.correction is None:
            return None
        text = f"correct CSI volume {self.correction.wrong} to {self.meant}"
        return _edit(survey, self.need.subject, text, Weight.TYPO, source=self.meant)


class Controller(OfVolume):
    fixable = False

    @property
    def asked(self) -> str:
        return f"a healthy controller of CSI plugin {self.need.needed}"

    @property
    def cause(self) -> str:
        return f"CSI plugin {self.need.needed} has no healthy controller"

    def shortfall(self, at: int) -> str:
        return f"{self.cause}, so volume {self.need.subject} can't be attached"


class Contested(OfVolume):
    """Another job's claim may be what is in the way."""

    @classmethod
    def holders_of(cls, finding: Finding, survey: Survey, at: int) -> list[Holder]:
        seen = finding.seen[0] if finding.seen else Seen(None)
        return [Holder(survey.ask.namespace, seen.value, 1)] if seen.value and seen.detail else []


class Writable(Contested):
    @property
    def asked(self) -> str:
        return f"CSI volume {self.need.subject} to be writable"

    @property
    def cause(self) -> str:
        return f"CSI volume {self.need.subject} is read-only"

    def shortfall(self, at: int) -> str:
        seen = self.seen_at(at)
        during = f" while it is claimed that way by {claimant(Rival.of(seen))}" if seen.detail else ""
        return f"{self.cause}{during}, and the job asks to write"

    def job_fix(self, survey: Survey, at: int) -> JobFix:
        return _read_only(survey, self.need.subject)


class Unclaimed(Contested):
    @property
    def asked(self) -> str:
        return f"the writer's claim on CSI volume {self.need.subject}"

    @property
    def cause(self) -> str:
        return f"CSI volume {self.need.subject} is claimed"

    def shortfall(self, at: int) -> str:
        holder = claimant(Rival.of(self.seen_at(at)))
        return f"CSI volume {self.need.subject} allows one writer, and is claimed by {holder}"

    def job_fix(self, survey: Survey, at: int) -> JobFix | None:
        """Nomad would place a reader of a single-node volume too, but its node could not attach it."""
        first = survey.snapshot.storage.claims_on((survey.ask.namespace, self.need.subject))[0]
        return _read_only(survey, self.need.subject) if first.capability.access_mode == READERS_AND_ONE_WRITER else None


class NodePlugin(Equipment):
    @property
    def asked(self) -> str:
        return f"CSI plugin {self.need.needed} for volume {self.need.subject}"

    @property
    def cause(self) -> str:
        return f"No node with a healthy CSI plugin {self.need.needed}"

    def shortfall(self, at: int) -> str:
        seen = self.seen_at(at)
        return f"CSI plugin {self.need.needed} is {seen.value}" + (f": {seen.detail}" if seen.detail else "")

    def fix_of_node(self, survey: Survey, at: int, missing: int) -> NodeFix:
        name, unhealthy = str(self.need.needed), self.seen_at(at).value == "unhealthy"
        like = _like_others(survey.snapshot.fleet, name)

        def healthy(node: Node) -> Node:
            report = replace(node.csi_node_plugins.get(name) or like, healthy=True, health_description="")
            return replace(node, csi_node_plugins={**node.csi_node_plugins, name: report})

        verb, weight = ("repair", Weight.RESTORE) if unhealthy else ("run", Weight.INSTALL)
        return NodeFix(lambda nodes: f"{verb} CSI plugin {name} on {nodes}", weight, healthy, f"CSI plugin {name}")


def _like_others(fleet: Fleet, name: str) -> PluginReport:
    """As the plugin would report on a node that lacks it, in no known zone."""
    reports = list(plugins(fleet)[name].nodes.values()) if name in plugins(fleet) else []
    most = max((report.max_volumes for report in reports), default=0) or _USUAL_MAX_VOLUMES
    return replace(reports[0] if reports else PluginReport(name), node_info=PluginOnNode(max_volumes=most))


class Slots(Requirement):
    verdict: ClassVar[Verdict] = "room"
    implicit = True
    fixable = False

    @classmethod
    def holders_of(cls, finding: Finding, survey: Survey, at: int) -> list[Holder]:
        find, counts = survey.snapshot.storage.find, dict[tuple[str, str], set[str]]()
        for holding in survey.snapshot.holdings_at(at):
            for mount in holding.mounts:
                volume = mount.type == "csi" and find("csi", (holding.namespace, mount.source))
                if volume and volume.plugin_id == finding.need.needed:
                    counts.setdefault(holding.job_key, set()).add(volume.id)
        return [Holder(*key, len(counts[key])) for key in sorted(counts, key=lambda key: (-len(counts[key]), key))]

    @property
    def asked(self) -> str:
        return f"room for one more volume of CSI plugin {self.need.needed}"

    @property
    def cause(self) -> str:
        return f"CSI plugin {self.need.needed} can attach no more volumes"

    @property
    def remoteness(self) -> int:
        return 1

    def shortfall(self, at: int) -> str:
        seen, users = self.seen_at(at), jobs_listed(holder.key for holder in self.holders(at))
        has = f"has {counted(int(seen.value or 0), 'volume')} of CSI plugin {self.need.needed}"
        return f"{has}{users and f' in use by {users}'}, and its limit is {seen.detail}"

    def none_of(self, nodes: Mask) -> str:
        at, others = int(nodes.argmax()), int(nodes.sum()) - 1
        rest = f"; {counted(others, 'other node')} with that plugin {'is' if others == 1 else 'are'} full too"
        full = f"{self.nodes[at].name} {self.shortfall(at)}{rest if others else ''}"
        return f"CSI volume {self.need.subject} can't be attached, as {full}"


class Topology(Requirement):
    link = "in"

    @property
    def asked(self) -> str:
        return f"{self.need.needed} for CSI volume {self.need.subject}"

    @property
    def cause(self) -> str:
        return f"No node in {self.need.needed}"

    @property
    def tie(self) -> str:
        return f"CSI volume {self.need.subject} is tied to {self.need.needed}"

    def shortfall(self, at: int) -> str:
        seen = self.seen_at(at)
        return f"{self.tie}, and the node is in {seen.value or f'no zone that plugin {seen.detail} knows'}"

    def nobody_passes(self, seen: list[Seen], nearest_first: Positions) -> str:
        zones = listed(found.value for found in seen if found.value)
        return f"{self.tie}, where no node runs plugin {seen[0].detail}" + (zones and f" (it runs in {zones})")

    def ways(self, fleet: Fleet) -> Numbers:
        return np.ones(len(fleet), np.int64)

    def fix_of_node(self, survey: Survey, at: int, missing: int) -> NodeFix:
        volume = survey.snapshot.storage.volumes[survey.ask.namespace, self.need.subject]
        name, zone = volume.plugin_id, volume.topologies[0]

        def moved(node: Node) -> Node:
            report = node.csi_node_plugins[name]
            report = replace(report, node_info=replace(report.node_info or PluginOnNode(), accessible_topology=zone))
            return replace(node, csi_node_plugins={**node.csi_node_plugins, name: report})

        return NodeFix(str, Weight.WIDEN, moved, f"CSI plugin {name}", only_new=True, place=f"in {zone}")
