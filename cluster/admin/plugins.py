"""A node's CSI plugins as lines: `ebs=healthy, 25 volumes, zone=a`. Its controllers have only the first word."""

import re

from django.forms import ValidationError
from msgspec.structs import replace

from cluster.admin.equipment import Notation
from cluster.spec.node import PluginOnNode, PluginReport
from cluster.spec.volume import Zone

_HEALTH = {"healthy": True, "unhealthy": False}
_LIMIT = re.compile(r"([0-9]{1,19}) *volumes?", re.IGNORECASE)
_NO_LIMIT = 2**63 - 1  # as Nomad's clients report it


def read_zone(text: str) -> Zone:
    """`zone=a, rack=1`"""
    parts = [part.partition("=") for part in text.split(",") if part.strip()]
    if odd := [key.strip() for key, sign, _ in parts if not (sign and key.strip())]:
        raise ValidationError(f"{odd[0]!r:.60} is not of the form key=value, such as zone=a")
    return Zone({key.strip(): value.strip() for key, _, value in parts})


def _health_text(report: PluginReport) -> str:
    return "healthy" if report.healthy else "unhealthy"


def _plugin_text(report: PluginReport) -> str:
    limit = f"{report.max_volumes} volumes" if report.max_volumes < _NO_LIMIT else ""
    return ", ".join(filter(None, [_health_text(report), limit, str(report.zone or "")]))


def _with_health(name: str, text: str, before: PluginReport) -> PluginReport:
    if (healthy := _HEALTH.get(text.strip().lower())) is None:
        raise ValidationError(f"{name:.80}: begin with healthy or unhealthy, not {text!r:.40}")
    return replace(
        before, plugin_id=name, healthy=healthy, health_description="" if healthy else before.health_description
    )


def _plugin(name: str, text: str, before: PluginReport | None) -> PluginReport:
    health, *parts = (part.strip() for part in text.split(","))
    limits = [int(found[1]) for part in parts if (found := _LIMIT.fullmatch(part))]
    zone = read_zone(",".join(part for part in parts if not _LIMIT.fullmatch(part)))
    report = _with_health(name, health, before or PluginReport())
    id = report.node_info.id if report.node_info else ""
    return replace(report, node_info=PluginOnNode(id, min([*limits, _NO_LIMIT]), zone if zone.segments else None))


def _controller(name: str, text: str, before: PluginReport | None) -> PluginReport:
    return _with_health(name, text, before or PluginReport(requires_controller_plugin=True))


PLUGINS = Notation(_plugin_text, _plugin)
CONTROLLERS = Notation(_health_text, _controller)
