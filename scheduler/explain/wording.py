"""Words for what a check asked, and for how one node falls short of it."""

from collections.abc import Callable, Iterable, Sequence

from cluster.spec.operators import compares_as_text
from cluster.spec.standing import counted
from cluster.spec.versions import is_prerelease, is_version
from scheduler.engine.checks.properties import right_side
from scheduler.engine.findings import Need, Seen
from scheduler.engine.fleet import Mask, is_variable
from scheduler.engine.quotas import QuotaHit
from scheduler.explain.account import Account, Evidence
from scheduler.explain.answers import Holder

# For each amount: its unit, and what it is an amount of.
AMOUNTS = {
    "cpu": (" MHz", " of cpu"),
    "memory": (" MB", " of memory"),
    "memory_max": (" MB", " of memory_max"),
    "disk": (" MB", " of disk"),
    "cores": ("", " reserved cores"),
    "dynamic_ports": ("", " dynamic ports"),
    "allocations": ("", " allocation slots"),
}
ORDERINGS = ("<", "<=", ">", ">=")


def listed(words: Iterable[str], most: int = 3, joiner: str = "and") -> str:
    """`a, b and c`, or `a, b, c and 4 more`."""
    items = list(dict.fromkeys(words))
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most} more"]
    return f"{', '.join(items[:-1])} {joiner} {items[-1]}" if len(items) > 1 else "".join(items)


def quoted(value: str | None) -> str:
    return "not set" if value is None else f'"{value if len(value) <= 80 else value[:79] + "…"}"'


def amount(dimension: str, number: int | str) -> str:
    """`2048 MB`"""
    return f"{number}{AMOUNTS.get(dimension, ('', ''))[0]}"


def amount_of(dimension: str, number: int | str) -> str:
    """`2048 MB of memory`"""
    noun = AMOUNTS.get(dimension, ("", f" of {dimension}"))[1]
    return amount(dimension, number) + (noun.removesuffix("s") if number == 1 else noun)


_ASKED: dict[str, Callable[[Need], str]] = {
    "down": lambda need: "a node that is up",
    "draining": lambda need: "a node that is not draining",
    "ineligible": lambda need: "an eligible node",
    "datacenter": lambda need: f"datacenter {listed(str(need.needed).split(', '), 5, 'or')}",
    "pool": lambda need: f"node pool {need.needed}",
    "served": lambda need: "a node that does not have it yet",
    "constraint": lambda need: need.reason.strip(),
    "driver": lambda need: f"the {need.subject} driver",
    "device": lambda need: f"{need.needed} × device {need.subject}",
    "network": lambda need: f"network mode {need.subject}",
    "host_network": lambda need: f"host network {need.needed}",
    "volume": lambda need: f"{need.needed} host volume {need.subject}".removeprefix("read-only "),
    "distinct_hosts": lambda need: "a node of its own (distinct_hosts)",
    "distinct_property": lambda need: f"at most {need.needed} per {need.subject} (distinct_property)",
    "port": lambda need: f"port {need.needed} ({need.subject})",
    "free_devices": lambda need: f"{need.needed} × free device {need.subject}",
}


def asked(evidence: Evidence) -> str:
    """What the check wants, to follow "needs"."""
    need = evidence.need
    if evidence.finding.each is not None:
        return "the cpu of its reserved cores"
    return _ASKED[need.check](need) if need.check in _ASKED else amount_of(need.check, need.needed)


def matching(account: Account, nodes: Mask) -> str:
    count = int(nodes.sum())
    if account.on_every_node:
        return f"the {'node' if count == 1 else f'{count} nodes'} still without it"
    return "the only matching node" if count == 1 else f"the {count} matching nodes"


def hint(evidence: Evidence) -> str:
    fix = evidence.correction
    if fix is None:
        return ""
    return "the semver operator would accept it" if fix.part == "operator" else f"did you mean {fix.right}?"


def held_by(account: Account, holders: Sequence[Holder], dimension: str = "") -> str:
    def name(holder: Holder) -> str:
        if (holder.namespace, holder.job_id) == account.job_key:
            who = "this job itself" if dimension else f"this job's own allocation ({holder.job_id})"
        else:
            who = holder.job_id + ("" if holder.namespace == account.job_key[0] else f" in {holder.namespace}")
        return f"{who} ({amount(dimension, holder.amount)})" if dimension else who

    return listed(map(name, holders))


def shortfall(account: Account, evidence: Evidence, at: int) -> str:
    """Why the node at this position fails the check."""
    need, check = evidence.need, evidence.need.check
    seen, have = evidence.seen_at(at), int(evidence.finding.have[at])
    if evidence.capacity is not None:
        return _amount_short(account, evidence, at, int(evidence.capacity[at]))
    if check == "constraint":
        return _constraint_unmet(evidence, at)
    if check == "port":
        holder = held_by(account, evidence.holders(at))
        fate = f"is held by {holder or 'another allocation'}" if seen.value == "held" else "is reserved by the node"
        return f"{asked(evidence)} {fate}"
    if check == "free_devices":
        if have >= int(need.needed):
            return f"has {have} × {need.subject} free, but of different models, and one request draws on one model"
        holder = held_by(account, evidence.holders(at))
        return f"needs {need.needed} × device {need.subject}, {have} free" + (holder and f"; in use by {holder}")
    if check == "distinct_property" and seen.value is not None:
        return (
            f"{need.subject} {quoted(seen.value)} already has {seen.detail}, and distinct_property allows {need.needed}"
        )
    texts = {
        "down": f"is {seen.value}",
        "draining": "is draining",
        "ineligible": f"is {seen.value}",
        "datacenter": f"is in datacenter {seen.value}, not {listed(str(need.needed).split(', '), 5, 'or')}",
        "pool": f"is in node pool {seen.value}, not {need.needed}",
        "served": "already has this job's allocation",
        "driver": f"the {need.subject} driver is {seen.value}" + (f": {seen.detail}" if seen.detail else ""),
        "device": _device_lack(need, seen.value, seen.detail),
        "network": f"has no network mode {need.subject} (it has {seen.value or 'none'})",
        "host_network": f"has no host network {seen.detail or need.needed} (it has {seen.value or 'none'})",
        "volume": f"has no host volume {need.subject}"
        if seen.value == "absent"
        else f"host volume {need.subject} is read-only, and the job asks to write",
        "distinct_hosts": f"already has {counted(have, 'allocation')} of this job, and distinct_hosts allows no more",
        "distinct_property": f"has no {need.subject}, which distinct_property needs",
    }
    return texts[check]


def _amount_short(account: Account, evidence: Evidence, at: int, capacity: int) -> str:
    check, needed, free = evidence.need.check, int(evidence.needed_at(at)), max(int(evidence.finding.have[at]), 0)
    if check == "allocations":
        return f"is at its limit of {counted(capacity, 'allocation')}"
    text = f"needs {amount_of(check, needed)}, {amount(check, free)} free: {amount(check, needed - free)} short"
    if capacity < needed:
        return f"{text}; only {amount(check, capacity)} even when empty"
    holders = held_by(account, evidence.holders(at), check)
    return f"{text}; held by {holders}" if holders else text


def _device_lack(need: Need, lack: str | None, detail: str | None) -> str:
    if lack == "absent":
        return f"has no device {need.subject}" + (f" (it has {detail})" if detail else "")
    if lack == "unsuited":
        return f"has no suitable device {need.subject}: {detail}"
    fault = "its devices are unhealthy" if lack == "unhealthy" else "has too few"
    return f"needs {need.needed} × device {need.subject}, but {fault}: {detail}"


def _constraint_unmet(evidence: Evidence, at: int) -> str:
    need, seen = evidence.need, evidence.seen_at(at)
    text = f"{need.subject} is {quoted(seen.value)}, needs {need.needed}"
    if need.constraint and is_variable(need.constraint.r_target):
        text += f" (which is {quoted(seen.detail)})"
    if need.constraint and (catch := pitfall(need, seen)):
        text += f": {catch}"
    return text + (f"; implied by {evidence.implied_by}" if evidence.implied_by else "")


def pitfall(need: Need, seen: Seen) -> str:
    """Where a constraint's comparison does not work the way that it reads."""
    operand, left, right = need.constraint.operand if need.constraint else "", seen.value, right_side(need, seen)
    if left is None or right is None:
        return ""
    if operand in ("version", "semver") and not is_version(left, operand):
        return "that is not a valid version"
    if operand == "version" and is_prerelease(left):
        return "version accepts a pre-release only against a pre-release of the same x.y.z; semver has no such rule"
    if operand in ORDERINGS and compares_as_text(left, right):
        return "they were compared as text, not as numbers"
    return ""


def quota_short(account: Account, hit: QuotaHit, holders: Sequence[Holder] = ()) -> str:
    if hit.limit < 0:
        return f"quota {hit.quota} allows no {hit.dimension}"
    dimension = hit.dimension
    users = f", by {held_by(account, holders, dimension)}" if holders else ""
    return (
        f"quota {hit.quota} has {hit.used} of its {amount_of(dimension, hit.limit)} used{users}, "
        f"and one more allocation would make it {hit.needed}: {amount(dimension, hit.needed - hit.limit)} short"
    )
