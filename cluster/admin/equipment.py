"""A node's drivers, volumes and devices as `key=value` lines. A line that is left as it was keeps all its detail."""

import re
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from django.forms import ValidationError
from msgspec.structs import replace

from cluster.admin.fields import whole_number
from cluster.spec.node import DeviceAttribute, DeviceInstance, DeviceModel, Driver, HostVolume
from cluster.spec.units import attribute_text, read_attribute

T = TypeVar("T")

_MOST_DEVICES = 4096  # of one model on one node
_READ_ONLY = ":ro"
_DRIVERS = {
    "healthy": Driver(detected=True, healthy=True),
    "unhealthy": Driver(detected=True),
    "undetected": Driver(),
}


@dataclass(frozen=True)
class Notation(Generic[T]):
    write: Callable[[T], str]
    read: Callable[[str, str, T | None], T]  # the key, the value, and what that key had before

    def lines(self, items: Mapping[str, T]) -> dict[str, str]:
        return {key: self.write(item) for key, item in items.items()}

    def items(self, lines: Mapping[str, str], before: Mapping[str, T]) -> dict[str, T]:
        shown = self.lines(before)
        return {
            key: before[key] if shown.get(key) == text else self.read(key, text, before.get(key))
            for key, text in lines.items()
        }


def _driver_text(driver: Driver) -> str:
    return "undetected" if not driver.detected else "healthy" if driver.healthy else "unhealthy"


def _driver(name: str, text: str, before: Driver | None) -> Driver:
    if not re.fullmatch(r"[\w.-]+", name):
        raise ValidationError(f"{name!r:.80} is not a driver's name. Give each driver a line of its own.")
    if text.lower() not in _DRIVERS:
        raise ValidationError(f"{name}: {text!r:.40} is not one of {', '.join(_DRIVERS)}")
    return _DRIVERS[text.lower()]


def _volume_text(volume: HostVolume) -> str:
    return volume.path + (_READ_ONLY if volume.read_only else "")


def _volume(name: str, text: str, before: HostVolume | None) -> HostVolume:
    read_only = text.lower().endswith(_READ_ONLY)
    return HostVolume(
        name, text[: -len(_READ_ONLY)].rstrip() if read_only else text, read_only, before.id if before else ""
    )


def _device_text(model: DeviceModel) -> str:
    unhealthy = sum(not instance.healthy for instance in model.instances)
    return f"{len(model.instances)}, {unhealthy} unhealthy" if unhealthy else str(len(model.instances))


def _device(name: str, text: str, before: DeviceModel | None) -> DeviceModel:
    parts = name.split("/", 2)
    found = re.fullmatch(r"([0-9]+)(?:[, ]+([0-9]+) *unhealthy)?", text.lower())
    if len(parts) < 3 or not all(parts) or not found:
        raise ValidationError(f"{name:.80}: write vendor/type/model=count, such as nvidia/gpu/L4=2")
    count = whole_number(name, found[1], 0, _MOST_DEVICES)
    healthy = count - whole_number(f"{name}, unhealthy", found[2] or "0", 0, count)
    model = before or DeviceModel(parts[0], parts[1], parts[2])
    # Allocations hold devices by ID, so those that exist keep theirs. The unhealthy ones go first, and fail first.
    kept = sorted(model.instances, key=lambda instance: not instance.healthy)[:count]
    added = [DeviceInstance(str(uuid.uuid4()), healthy=True) for _ in range(count - len(kept))]
    instances = [
        instance if instance.healthy == (place < healthy) else DeviceInstance(instance.id, place < healthy)
        for place, instance in enumerate(sorted(kept + added, key=lambda each: not each.healthy))
    ]
    return replace(model, instances=instances)


def attributes_of(models: Iterable[DeviceModel]) -> dict[str, DeviceAttribute]:
    """Each under `vendor/type/model:attribute`."""
    return {f"{model.full_name}:{name}": value for model in models for name, value in model.attributes.items()}


def with_attributes(
    models: Sequence[DeviceModel], attributes: Mapping[str, DeviceAttribute]
) -> tuple[DeviceModel, ...]:
    by_model: dict[str, dict[str, DeviceAttribute]] = {model.full_name: {} for model in models}
    for key, value in attributes.items():
        owner = max((name for name in by_model if key.startswith(f"{name}:")), key=len, default="")
        if not owner or not (name := key[len(owner) + 1 :].strip()):
            raise ValidationError(f"{key:.80}: begin with one of the devices above, as in nvidia/gpu/L4:memory=24 GiB")
        by_model[owner][name] = value
    return tuple(replace(model, attributes=by_model[model.full_name]) for model in models)


DRIVERS = Notation(_driver_text, _driver)
VOLUMES = Notation(_volume_text, _volume)
DEVICES = Notation(_device_text, _device)
DEVICE_ATTRIBUTES = Notation(attribute_text, lambda key, text, before: read_attribute(text))
