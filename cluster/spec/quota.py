"""Quotas, in the wire shapes of Nomad Enterprise. A limit of 0 is no limit, and a negative one allows nothing."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import field

from cluster.spec.allocation import Footprint
from cluster.spec.base import Document

REGION = "global"


def names_device(pattern: str, model: str) -> bool:
    """Whether `type`, `vendor/type` or `vendor/type/model` covers this `vendor/type/model`."""
    wanted, parts = pattern.split("/", 2), model.split("/", 2)
    if len(wanted) == 1:
        wanted = ["", *wanted]
    return all(want in ("", part) for want, part in zip(wanted, parts, strict=False))


class DeviceLimit(Document, frozen=True):
    name: str = ""
    count: int = 0


class Amounts(Document, frozen=True):
    """The limits of a quota, or its use."""

    cpu: int = 0
    cores: int = 0
    memory_mb: int = 0
    memory_max_mb: int = 0
    devices: list[DeviceLimit] = []
    storage: Any = None
    node_pools: Any = None


class Limit(Document, frozen=True):
    region: str = REGION
    region_limit: Amounts = field(default_factory=Amounts)
    variables_limit: int | None = None
    hash: str | None = None


class Quota(Document, frozen=True):
    name: str = ""
    description: str = ""
    limits: list[Limit] = []
    create_index: int = 0
    modify_index: int = 0

    def limit_in(self, region: str) -> Amounts:
        """All jobs share the one cluster, so the global limit covers a region that has none of its own."""
        limits = {limit.region: limit.region_limit for limit in self.limits}
        return limits.get(region) or limits.get(REGION) or Amounts()


class Use(msgspec.Struct, frozen=True):
    """What some allocations count against a quota."""

    cpu: int = 0
    cores: int = 0
    memory_mb: int = 0
    memory_max_mb: int = 0
    devices: Mapping[str, int] = {}  # by vendor/type/model

    def plus(self, footprints: Iterable[Footprint], times: int = 1) -> "Use":
        cpu, cores, memory_mb, memory_max_mb = self.cpu, self.cores, self.memory_mb, self.memory_max_mb
        devices = dict(self.devices)
        for footprint in footprints:
            cpu += times * footprint.cpu
            cores += times * len(footprint.cores)
            memory_mb += times * footprint.memory_mb
            memory_max_mb += times * footprint.memory_max_mb
            for model, _ in footprint.devices:
                devices[model] = devices.get(model, 0) + times
        return Use(cpu, cores, memory_mb, memory_max_mb, devices)

    def __add__(self, other: "Use") -> "Use":
        models = {*self.devices, *other.devices}
        return Use(
            self.cpu + other.cpu,
            self.cores + other.cores,
            self.memory_mb + other.memory_mb,
            self.memory_max_mb + other.memory_max_mb,
            {model: self.devices.get(model, 0) + other.devices.get(model, 0) for model in models},
        )

    def against(self, limits: Amounts) -> Amounts:
        """In the shape of the limits: devices are counted under the names that those use."""
        devices = [
            DeviceLimit(limit.name, sum(n for model, n in self.devices.items() if names_device(limit.name, model)))
            for limit in limits.devices
        ]
        return Amounts(self.cpu, self.cores, self.memory_mb, self.memory_max_mb, devices)

    def in_full(self) -> Amounts:
        """With devices counted by model."""
        return self.against(Amounts(devices=[DeviceLimit(model) for model, held in self.devices.items() if held]))


# A dimension's name in messages, and its field in Amounts. A device's dimension is `device <name>`.
DIMENSIONS = {"cpu": "cpu", "memory": "memory_mb", "memory_max": "memory_max_mb", "cores": "cores"}


def by_dimension(amounts: Amounts) -> dict[str, int]:
    plain = {dimension: getattr(amounts, attribute) for dimension, attribute in DIMENSIONS.items()}
    return plain | {f"device {device.name}": device.count for device in amounts.devices}
