"""What the job's owner can do about each kind of obstacle. Amounts are lowered elsewhere, all together."""

from collections.abc import Callable

from msgspec.structs import replace

from cluster.spec.job import Constraint
from cluster.spec.node_rules import MAX_PORT
from cluster.spec.operators import holds
from cluster.spec.scopes import ALL_POOLS
from scheduler.engine.checks.networks import closed_ports
from scheduler.engine.fleet import resolver
from scheduler.explain.checks import edits
from scheduler.explain.remedies.drafts import Weight
from scheduler.explain.remedies.obstacles import JobFix, Obstacle


def _datacenter(obstacle: Obstacle) -> JobFix:
    name, slip = obstacle.node.datacenter, obstacle.evidence.correction
    if slip and slip.right == name:
        corrected = [name if one == slip.wrong else one for one in obstacle.failure.survey.ask.datacenters]
        return JobFix(
            f"correct datacenter {slip.wrong} to {name}", Weight.TYPO, lambda job: replace(job, datacenters=corrected)
        )
    return JobFix(
        f"add datacenter {name} to the job",
        Weight.WIDEN,
        lambda job: replace(job, datacenters=[*job.datacenters, name]),
    )


def _pool(obstacle: Obstacle) -> JobFix:
    survey, pool = obstacle.failure.survey, obstacle.node.node_pool
    if pool == obstacle.meant:
        text, weight = f"correct node pool {survey.ask.pool} to {pool}", Weight.TYPO
    else:
        pool = ALL_POOLS if survey.snapshot.usage.of_job[survey.ask.job_key] else pool  # what has a node keeps it
        text, weight = f"switch the job to node pool {pool}", Weight.SETTING
    return JobFix(text, weight, lambda job: replace(job, node_pool=pool), "pool")


def _swap(obstacle: Obstacle, old: Constraint, new: Constraint | None, text: str, weight: Weight) -> JobFix:
    return JobFix(text, weight, lambda job: edits.swap_constraint(job, obstacle.group, old, new))


def drop_constraint(obstacle: Obstacle) -> JobFix | None:
    old = obstacle.need.constraint
    if old is None or obstacle.evidence.implied_by:  # one that is implied would be added again
        return None
    name = old.operand if old.operand == "distinct_hosts" else str(old).strip()
    return _swap(obstacle, old, None, f"drop the constraint {name}", Weight.DROP)


def _constraint(obstacle: Obstacle) -> JobFix | None:
    old, slip = obstacle.need.constraint, obstacle.evidence.correction
    if old and slip and not obstacle.evidence.implied_by:
        part = {"attribute": "l_target", "value": "r_target", "operator": "operand"}[slip.part]
        new = replace(old, **{part: slip.right})
        left, right = resolver(new.l_target)(obstacle.node), resolver(new.r_target)(obstacle.node)
        if left is not None if new.operand == "distinct_property" else holds(new.operand, left, right):
            where = "" if slip.part == "attribute" else f" in the constraint on {old.l_target}"
            return _swap(obstacle, old, new, f"correct {slip.wrong} to {slip.right}{where}", Weight.TYPO)
    return drop_constraint(obstacle)


def _distinct_property(obstacle: Obstacle) -> JobFix | None:
    old = obstacle.need.constraint
    if old is None or obstacle.seen.value is None:
        return _constraint(obstacle)
    limit = int(obstacle.seen.detail or 0) + 1
    text = f"let distinct_property allow {limit} for each {old.l_target}"
    return _swap(obstacle, old, replace(old, r_target=str(limit)), text, Weight.SETTING)._replace(topic=old.l_target)


def _driver(obstacle: Obstacle) -> JobFix | None:
    wrong, right = obstacle.need.subject, obstacle.meant
    if not right:
        return None
    return JobFix(
        f"correct driver {wrong} to {right}",
        Weight.TYPO,
        lambda job: edits.in_tasks(
            job, obstacle.group, lambda task: replace(task, driver=right) if task.driver == wrong else task
        ),
    )


def _volume(obstacle: Obstacle) -> JobFix | None:
    source = obstacle.need.subject

    def fix(text: str, weight: Weight, **fields: object) -> JobFix:
        return JobFix(
            text, weight, lambda job: edits.in_volumes(job, obstacle.group, source, lambda one: replace(one, **fields))
        )

    if obstacle.seen.value == "read-only":
        return fix(f"ask for host volume {source} read-only", Weight.WIDEN, read_only=True)
    if obstacle.meant in obstacle.node.host_volumes:
        return fix(f"correct host volume {source} to {obstacle.meant}", Weight.TYPO, source=obstacle.meant)
    return None


def _device(obstacle: Obstacle) -> JobFix | None:
    name = obstacle.need.subject

    def fix(text: str, weight: Weight, **fields: object) -> JobFix:
        return JobFix(
            text, weight, lambda job: edits.in_devices(job, obstacle.group, name, lambda one: replace(one, **fields))
        )

    if obstacle.seen.value == "unsuited":
        return fix(f"drop the constraints on device {name}", Weight.INSTALL, constraints=[])
    if obstacle.meant and obstacle.node.node_resources.devices:
        return fix(f"correct device {name} to {obstacle.meant}", Weight.TYPO, name=obstacle.meant)
    return None


def _host_network(obstacle: Obstacle) -> JobFix:
    label, right = obstacle.need.subject, obstacle.meant or "default"
    return JobFix(
        f"put port {label} on host network {right}, not {obstacle.need.needed}",
        Weight.TYPO if obstacle.meant else Weight.DROP,
        lambda job: edits.move_to_host_network(job, obstacle.group, label, right),
    )


def _port(obstacle: Obstacle) -> JobFix:
    """Where the job's own allocation holds it, no other fixed number would do."""
    survey, label, old = obstacle.failure.survey, obstacle.need.subject, int(obstacle.need.needed)
    own = any((one.namespace, one.job_id) == survey.ask.job_key for one in obstacle.evidence.holders(obstacle.at))
    closed, asked = closed_ports(obstacle.node, "default"), {port.value for port, _ in survey.ask.ports()}
    first = old + 8000 if old < 1024 else old + 1  # as 80 becomes 8080, and 443 becomes 8443
    unused = (
        port for port in range(first, MAX_PORT + 1) if port not in asked and not survey.snapshot.usage.on_port[port]
    )
    new = 0 if own else next((port for port in unused if not any(port in ports for ports in closed)), 0)
    text = f"change port {label} to {new}" if new else f"make port {label} dynamic"
    return JobFix(text, Weight.WIDEN, lambda job: edits.move_port(job, obstacle.group, label, new), f"port {label}")


JOB_FIXES: dict[str, Callable[[Obstacle], JobFix | None]] = {
    "datacenter": _datacenter,
    "pool": _pool,
    "constraint": _constraint,
    "driver": _driver,
    "device": _device,
    "host_network": _host_network,
    "volume": _volume,
    "distinct_hosts": drop_constraint,
    "distinct_property": _distinct_property,
    "port": _port,
}
