"""Whether a node has the devices that the tasks ask for, and whether they are free."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from cluster.spec.allocation import Holding
from cluster.spec.job import DeviceRequest
from cluster.spec.node import DeviceModel, Node
from cluster.spec.quota import names_device
from cluster.spec.units import device_holds, device_value, instance_allowed
from scheduler.engine.ask import Ask
from scheduler.engine.findings import Finding, Need, Seen, judged
from scheduler.engine.fleet import Column, Fleet, Row
from scheduler.engine.snapshot import Snapshot

Models = Sequence[DeviceModel]
Instance = tuple[str, str]  # vendor/type/model, ID
_decode = msgspec.json.Decoder(tuple[DeviceModel, ...]).decode


class Offer(NamedTuple):
    model: DeviceModel
    ids: tuple[str, ...]
    liking: int  # the summed weights of the request's affinities that the model meets


def suits(request: DeviceRequest, model: DeviceModel) -> bool:
    named = names_device(request.name, model.full_name)
    return named and all(device_holds(constraint, model) for constraint in request.constraints)


def _healthy(model: DeviceModel) -> list[str]:
    return [instance.id for instance in model.instances if instance.healthy]


def _free(model: DeviceModel, taken: Collection[Instance]) -> list[str]:
    return [id for id in _healthy(model) if (model.full_name, id) not in taken]


def offers(models: Models, requests: Sequence[DeviceRequest], taken: Collection[Instance] = ()) -> list[Offer] | None:
    """For each request, free healthy instances of its best-liked model. One request draws on one model."""
    taken, made = set(taken), []
    for request in requests:
        best = None
        for model in models:
            free = [id for id in _free(model, taken) if all(instance_allowed(rule, id) for rule in request.constraints)]
            if len(free) >= request.count and suits(request, model):
                liking = sum(affinity.weight for affinity in request.affinities if device_holds(affinity, model))
                if best is None or liking > best.liking:
                    best = Offer(model, tuple(free[: request.count]), liking)
        if best is None:
            return None
        taken |= {(best.model.full_name, id) for id in best.ids}
        made.append(best)
    return made


def held_devices(holdings: Sequence[Holding]) -> set[Instance]:
    return {instance for holding in holdings for instance in holding.footprint.devices}


def inventory(fleet: Fleet, requests: Sequence[DeviceRequest]) -> Column[bytes]:
    """Each node's devices. Unless a request looks at instance IDs they are numbered, so that like nodes are equal."""

    def numbered(model: DeviceModel) -> DeviceModel:
        instances = [replace(instance, id=str(number)) for number, instance in enumerate(model.instances)]
        return replace(model, instances=instances)

    def anonymous(node: Node) -> bytes:
        return msgspec.json.encode([numbered(model) for model in node.node_resources.devices])

    if _names_instances(requests):
        return fleet.column("named devices", lambda node: msgspec.json.encode(node.node_resources.devices))
    return fleet.column("devices", anonymous)


def _names_instances(requests: Sequence[DeviceRequest]) -> bool:
    rules = (rule for request in requests for rule in (*request.constraints, *request.affinities))
    return any("${device.ids}" in (rule.l_target, rule.r_target) for rule in rules)


def models_in(encoded: bytes) -> Models:
    return _decode(encoded)


def installed(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    requests = ask.devices
    for last in range(len(requests)):
        yield _installed(snapshot.fleet, requests[: last + 1])


def _installed(fleet: Fleet, requests: Sequence[DeviceRequest]) -> Finding:
    """About the last of the requests, once the others are served."""
    request = requests[-1]

    def judge(encoded: bytes) -> tuple[bool, Seen]:
        models = models_in(encoded)
        if _stocked(models, requests if _stocked(models, requests[:-1]) else [request]):
            return True, Seen("enough")
        return False, _lack(request, models)

    need = Need("device", "filtered", "missing devices", request.name, request.count)
    return fleet.once(
        ("devices", msgspec.json.encode(requests)), lambda: judged(need, inventory(fleet, requests), judge)
    )


def _stocked(models: Models, requests: Sequence[DeviceRequest]) -> bool:
    """As in Nomad, this counts across models. That one request draws on one model shows only as exhaustion."""
    stock = [len(_healthy(model)) for model in models]
    for request in requests:
        wanted = request.count
        for number, model in enumerate(models):
            if suits(request, model):
                drawn = min(wanted, stock[number])
                stock[number], wanted = stock[number] - drawn, wanted - drawn
        if wanted:
            return False
    return True


def _lack(request: DeviceRequest, models: Models) -> Seen:
    named = [model for model in models if names_device(request.name, model.full_name)]
    if not named:
        return Seen("absent", ", ".join(model.full_name for model in models))
    suiting = [model for model in named if suits(request, model)]
    if not suiting:
        broken = next(constraint for constraint in request.constraints if not device_holds(constraint, named[0]))
        has = device_value(broken.l_target, named[0])
        return Seen("unsuited", f"{named[0].full_name} fails {broken}, with {'no value' if has is None else has}")
    stock = ", ".join(
        f"{len(_healthy(model))} of {len(model.instances)} {model.full_name} healthy" for model in suiting
    )
    instances = [instance for model in suiting for instance in model.instances]
    unhealthy = sum(instance.healthy for instance in instances) < request.count <= len(instances)
    return Seen("unhealthy" if unhealthy else "too few", stock)


def _supply(models: Models, requests: Sequence[DeviceRequest], taken: set[Instance]) -> tuple[int, int]:
    """How many times over the requests can be served, and how many suitable instances are free."""
    free = sum(len(_free(model, taken)) for model in models if any(suits(request, model) for request in requests))
    times = 0
    while times <= free and (made := offers(models, requests, taken)) is not None:
        taken = taken | {(offer.model.full_name, id) for offer in made for id in offer.ids}
        times += 1
    return times, free


def free(snapshot: Snapshot, requests: Sequence[DeviceRequest]) -> Finding:
    fleet, held = snapshot.fleet, snapshot.usage.used[Row.DEVICES]
    column = inventory(fleet, requests)
    stocks = [models_in(encoded) for encoded in column.values]
    # Where all devices are alike and healthy, only the number in use matters. Other busy nodes are judged one by one.
    uniform = np.array([len(has) == 1 and len(_healthy(has[0])) == len(has[0].instances) for has in stocks], np.bool_)
    singly = (held > 0) & (~uniform[column.codes] | _names_instances(requests))
    cases = np.where(singly, -1 - np.arange(len(fleet)), held * len(stocks) + column.codes)
    _, examples, case_of = np.unique(cases, return_index=True, return_inverse=True)
    supplies = [
        _supply(fleet.nodes[at].node_resources.devices, requests, held_devices(snapshot.holdings_at(at)))
        for at in examples.tolist()
    ]
    room, have = np.array(supplies, dtype=np.int64).reshape(-1, 2)[case_of].T
    names = ", ".join(dict.fromkeys(request.name for request in requests))
    needed = sum(request.count for request in requests)
    need = Need("free_devices", "exhausted", "devices: no devices match request", names, needed)
    # A node that lacks the devices altogether is filtered, and not said to be out of them as well.
    lacking = ~np.logical_and.reduce([_installed(fleet, requests[: n + 1]).passed for n in range(len(requests))])
    return Finding(need, (room > 0) | lacking, have, room=lambda at: room[at])
