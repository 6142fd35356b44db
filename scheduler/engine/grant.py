"""Picks the very ports, cores and devices that an allocation gets on its node."""

from collections.abc import Sequence
from functools import cached_property
from random import Random
from typing import NamedTuple

from msgspec.structs import replace

from cluster.spec.allocation import (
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
from cluster.spec.node import Node
from cluster.spec.node_rules import MAX_CORES
from scheduler.engine.ask import MAIN_ADDRESS, Ask, TaskAsk, on_main_address
from scheduler.engine.checks import devices
from scheduler.engine.cores import free_cores
from scheduler.engine.ports import PortBook, bindings_of
from scheduler.engine.snapshot import Snapshot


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
        book = PortBook(node, holdings, self.ask)
        networks = tuple(self._network(node, network, book) for network in self.ask.networks[:1])
        tasks = {}
        for task in self.ask.tasks:
            reserved = tuple(next(cores) for _ in range(task.cores))
            made = [next(offers) for _ in task.devices]
            tasks[task.name] = TaskResources(
                cpu=TaskCpu(task.cpu + sum(speeds[core] for core in reserved), reserved),
                memory=self._memory(task),
                devices=tuple(TaskDevices(model.vendor, model.type, model.name, ids) for model, ids, _ in made),
                networks=tuple(self._network(node, network, book, of_task=True) for network in task.networks[:1]),
            )
        return self._granted(tasks, SharedResources(self.ask.disk_mb, tuple(book.given), networks))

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
        return Grant(resources, resources.footprint)

    def _memory(self, task: TaskAsk) -> TaskMemory:
        return TaskMemory(task.memory_mb, task.memory_max_mb if self.oversubscribes else 0)

    def _network(self, node: Node, network: Network, book: PortBook, *, of_task: bool = False) -> Network:
        """With its dynamic ports chosen. The book lists all of its ports, each on its address."""

        def asked(port: Port) -> Port:
            return on_main_address(port) if of_task else port

        for port in network.reserved_ports:
            book.take_static(asked(port))
        taken = [book.take_dynamic(asked(port), self.random) for port in network.dynamic_ports]
        dynamic = [
            replace(port, value=got.value, to=got.to) for port, got in zip(network.dynamic_ports, taken, strict=True)
        ]
        return replace(network, ip=bindings_of(node, MAIN_ADDRESS)[0].ip, dynamic_ports=dynamic)


def _as_model(name: str) -> str:
    """A request's name as vendor/type/model, with blanks for what it leaves open."""
    return {0: f"/{name}/", 1: f"{name}/"}.get(name.count("/"), name)
