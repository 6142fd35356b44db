"""Picks the very ports, cores and devices that an allocation gets on its node."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from random import Random
from typing import NamedTuple

from msgspec.structs import replace

from cluster.spec.allocation import (
    AllocatedPort,
    AllocatedResources,
    Footprint,
    Holding,
    SharedResources,
    TaskCpu,
    TaskDevices,
    TaskMemory,
    TaskResources,
)
from cluster.spec.job import Network, Port
from cluster.spec.node import Address, Node
from cluster.spec.node_rules import MAX_CORES
from scheduler.engine.ask import Ask, TaskAsk
from scheduler.engine.checks import devices
from scheduler.engine.checks.networks import address_of, closed_ports
from scheduler.engine.cores import free_cores
from scheduler.engine.snapshot import Snapshot

_RANDOM_TRIES = 20


class Grant(NamedTuple):
    resources: AllocatedResources
    footprint: Footprint


class Granter:
    def __init__(self, snapshot: Snapshot, ask: Ask, random: Random) -> None:
        self.ask, self.random = ask, random
        self.oversubscribes = snapshot.config.oversubscribes_in(snapshot.pools.get(ask.pool))
        self.varies = bool(ask.cores or ask.devices or any(ask.ports()))  # from one allocation to the next

    def grant(self, node: Node, holdings: Sequence[Holding]) -> Grant:
        """The node must fit the ask, with these holdings on it."""
        if not self.varies:
            return self.plain
        speeds = free_cores(node, holdings) if self.ask.cores else {}
        cores = iter(speeds)
        offers = iter(
            devices.offers(node.node_resources.devices, self.ask.devices, devices.held_devices(holdings)) or ()
        )
        ports = {port for holding in holdings for _, port in holding.footprint.ports}
        ports |= {port.value for port, static in self.ask.ports() if static}
        networks = tuple(self._network(node, network, ports) for network in self.ask.networks[:1])
        tasks = {}
        for task in self.ask.tasks:
            reserved = tuple(next(cores) for _ in range(task.cores))
            made = [next(offers) for _ in task.devices]
            tasks[task.name] = TaskResources(
                cpu=TaskCpu(task.cpu + sum(speeds[core] for core in reserved), reserved),
                memory=self._memory(task),
                devices=tuple(TaskDevices(model.vendor, model.type, model.name, ids) for model, ids, _ in made),
                networks=tuple(self._network(node, network, ports) for network in task.networks[:1]),
            )
        shared = tuple(
            AllocatedPort(port.label, port.value, port.to, _ip(node, port.host_network))
            for network in chain(networks, *(task.networks for task in tasks.values()))
            for port in (*network.reserved_ports, *network.dynamic_ports)
        )
        return self._granted(tasks, SharedResources(self.ask.disk_mb, shared, networks))

    @cached_property
    def plain(self) -> Grant:
        tasks = {task.name: TaskResources(TaskCpu(task.cpu), self._memory(task)) for task in self.ask.tasks}
        return self._granted(tasks, SharedResources(self.ask.disk_mb, networks=tuple(self.ask.networks[:1])))

    def estimate(self, core_mhz: int) -> Footprint:
        """What an allocation would count against a quota, where no node was found for it."""
        wanted = [
            (_as_model(request.name), "") for request in self.ask.devices for _ in range(min(request.count, MAX_CORES))
        ]
        cores = tuple(range(min(self.ask.cores, MAX_CORES)))
        return replace(self.plain.footprint, cpu=self.ask.cpu(core_mhz), cores=cores, devices=tuple(wanted))

    def _granted(self, tasks: dict[str, TaskResources], shared: SharedResources) -> Grant:
        resources = AllocatedResources(tasks, {task.name: task.lifecycle for task in self.ask.tasks}, shared)
        return Grant(resources, resources.footprint())

    def _memory(self, task: TaskAsk) -> TaskMemory:
        return TaskMemory(task.memory_mb, task.memory_max_mb if self.oversubscribes else 0)

    def _network(self, node: Node, network: Network, taken: set[int]) -> Network:
        dynamic = [replace(port, value=self._dynamic_port(node, port, taken)) for port in network.dynamic_ports]
        dynamic = [replace(port, to=port.value) if port.to == -1 else port for port in dynamic]
        return replace(network, ip=_ip(node, "default"), dynamic_ports=dynamic)

    def _dynamic_port(self, node: Node, port: Port, taken: set[int]) -> int:
        span = range(node.node_resources.min_dynamic_port, node.node_resources.max_dynamic_port + 1)
        closed = closed_ports(node, port.host_network)
        guesses = (self.random.choice(span) for _ in range(_RANDOM_TRIES))
        unused = (number for number in chain(guesses, span) if number not in taken)
        value = next(number for number in unused if not any(number in ports for ports in closed))
        taken.add(value)
        return value


def _ip(node: Node, host_network: str) -> str:
    return (address_of(node, host_network) or Address()).address


def _as_model(name: str) -> str:
    """A request's name as vendor/type/model, with blanks for what it leaves open."""
    return {0: f"/{name}/", 1: f"{name}/"}.get(name.count("/"), name)
