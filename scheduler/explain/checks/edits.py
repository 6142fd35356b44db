"""Small edits to a job, each confined to one group unless the thing edited belongs to the whole job."""

from collections.abc import Callable

from msgspec.structs import replace

from cluster.spec.job import Constraint, DeviceRequest, Job, Network, Task, TaskGroup, VolumeRequest


def in_group(job: Job, name: str, edit: Callable[[TaskGroup], TaskGroup]) -> Job:
    return replace(job, task_groups=[edit(group) if group.name == name else group for group in job.task_groups])


def in_tasks(job: Job, name: str, edit: Callable[[Task], Task]) -> Job:
    return in_group(job, name, lambda group: replace(group, tasks=[edit(task) for task in group.tasks]))


def in_volumes(job: Job, name: str, source: str, /, **fields: object) -> Job:
    def changed(volume: VolumeRequest) -> VolumeRequest:
        return replace(volume, **fields) if volume.source == source else volume

    def edited(group: TaskGroup) -> TaskGroup:
        return replace(group, volumes={key: changed(volume) for key, volume in group.volumes.items()})

    return in_group(job, name, edited)


def in_devices(job: Job, name: str, device: str, /, **fields: object) -> Job:
    def changed(request: DeviceRequest) -> DeviceRequest:
        return replace(request, **fields) if request.name == device else request

    def edited(task: Task) -> Task:
        return replace(task, resources=replace(task.resources, devices=list(map(changed, task.resources.devices))))

    return in_tasks(job, name, edited)


def in_networks(job: Job, name: str, edit: Callable[[Network], Network]) -> Job:
    def edited(task: Task) -> Task:
        return replace(task, resources=replace(task.resources, networks=list(map(edit, task.resources.networks))))

    job = in_group(job, name, lambda group: replace(group, networks=list(map(edit, group.networks))))
    return in_tasks(job, name, edited)


def swap_constraint(job: Job, name: str, old: Constraint, new: Constraint | None) -> Job:
    """With no `new`, drops it."""

    def swapped(constraints: list[Constraint]) -> list[Constraint]:
        return list(filter(None, (new if constraint == old else constraint for constraint in constraints)))

    job = in_tasks(job, name, lambda task: replace(task, constraints=swapped(task.constraints)))
    job = in_group(job, name, lambda group: replace(group, constraints=swapped(group.constraints)))
    return replace(job, constraints=swapped(job.constraints))


def move_port(job: Job, name: str, label: str, value: int) -> Job:
    """A `value` of 0 makes the static port a dynamic one."""

    def edited(network: Network) -> Network:
        ports = [replace(port, value=value) if port.label == label else port for port in network.reserved_ports]
        dynamic = [*network.dynamic_ports, *(port for port in ports if not port.value)]
        return replace(network, reserved_ports=[port for port in ports if port.value], dynamic_ports=dynamic)

    return in_networks(job, name, edited)


def move_to_host_network(job: Job, name: str, label: str, host_network: str) -> Job:
    def edited(network: Network) -> Network:
        reserved, dynamic = (
            [replace(port, host_network=host_network) if port.label == label else port for port in ports]
            for ports in (network.reserved_ports, network.dynamic_ports)
        )
        return replace(network, reserved_ports=reserved, dynamic_ports=dynamic)

    return in_networks(job, name, edited)
