"""What a person can do about a stall. `dashboard/pages/acting.py` carries out each verb that has a button."""

from urllib.parse import quote

from cluster.spec.allocation import Allocation
from cluster.spec.commands import shell_command
from cluster.spec.deployment import Deployment
from cluster.spec.job import Job
from cluster.spec.node import Node
from cluster.spec.writes.deployments import stable_version
from cluster.spec.writes.state import State
from scheduler.explain.answers import Action


def _nomad(noun: str, verb: str, namespace: str, *names: str, flags: tuple[str, ...] = ()) -> str:
    return shell_command("nomad", noun, verb, f"-namespace={namespace}", *flags, names=names)


def _on_deployment(verb: str, label: str, deployment: Deployment) -> Action:
    return Action(verb, deployment.id, label, _nomad("deployment", verb, deployment.namespace, deployment.id))


def promote(deployment: Deployment) -> Action:
    return _on_deployment("promote", "Promote the canaries", deployment)


def resume(deployment: Deployment) -> Action:
    return _on_deployment("resume", "Resume the deployment", deployment)


def fail(deployment: Deployment) -> Action:
    return _on_deployment("fail", "Fail the deployment", deployment)


def revert(job: Job, version: int, label: str = "") -> Action:
    command = _nomad("job", "revert", job.namespace, job.id, str(version))
    return Action("revert", str(version), label or f"Revert to version {version}", command)


def way_back(state: State, job: Job) -> list[Action]:
    """To the last stable version, if that is another."""
    stable = stable_version(state, job)
    return [revert(job, stable.version)] if stable and stable.version != job.version else []


def inspect(allocation: Allocation) -> Action:
    command = _nomad("alloc", "status", allocation.namespace, allocation.id)
    return Action("inspect", allocation.id, "See what its tasks did", command)


def reschedule(job: Job) -> Action:
    """Replaces failed allocations now, whatever their delay or their attempts."""
    command = _nomad("job", "eval", job.namespace, job.id, flags=("-force-reschedule",))
    return Action("reschedule", job.id, "Reschedule now", command)


def evaluate(job: Job) -> Action:
    return Action("evaluate", job.id, "Evaluate the job again", _nomad("job", "eval", job.namespace, job.id))


def stop(job: Job) -> Action:
    return Action("stop", job.id, f"Stop {job.id}", _nomad("job", "stop", job.namespace, job.id))


def end_drain(node: Node) -> Action:
    command = shell_command("nomad", "node", "drain", "-disable", names=[node.id])
    return Action("end-drain", node.id, f"End the drain of {node.name}", command)


def purge(node: Node) -> Action:
    """Its allocations are lost at once. Nomad's command line has no word for it, and no button offers it."""
    command = shell_command("nomad", "operator", "api", "-X", "PUT", f"/v1/node/{quote(node.id, safe='')}/purge")
    return Action("purge", node.id, f"Remove {node.name}, if it is gone for good", command)
