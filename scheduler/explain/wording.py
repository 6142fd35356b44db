"""The phrases that explanations share: lists, holders, pitfalls and quotas."""

from collections.abc import Iterable, Sequence

from cluster.spec.amounts import amount, amount_of
from cluster.spec.base import JobKey
from cluster.spec.operators import compares_as_text
from cluster.spec.sight import job_names, sees, strangers
from cluster.spec.versions import is_prerelease, is_version
from scheduler.engine.checks.properties import right_side
from scheduler.engine.findings import Need, Seen
from scheduler.engine.quotas import QuotaHit
from scheduler.explain.answers import NAMED, Holder

ORDERINGS = ("<", "<=", ">", ">=")


def listed(words: Iterable[str], most: int = NAMED, joiner: str = "and", *, complete: bool = True) -> str:
    """`a, b and c`, or `a, b, c and 4 more`. Of words that may not be all, `a, b, c and others`."""
    items = list(dict.fromkeys(words))
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most} more" if complete else "others"]
    return f"{', '.join(items[:-1])} {joiner} {items[-1]}" if len(items) > 1 else "".join(items)


def quoted(value: str | None) -> str:
    return "not set" if value is None else f'"{value if len(value) <= 80 else value[:79] + "…"}"'


def held_by(job_key: JobKey, holders: Sequence[Holder], dimension: str = "", *, complete: bool = True) -> str:
    def name(holder: Holder) -> str:
        if holder.key == job_key:
            return "this job itself" if dimension else f"this job's own allocation ({holder.job_id})"
        return holder.job_id + ("" if holder.namespace == job_key[0] else f" in {holder.namespace}")

    shares = [(name(holder), holder.amount) for holder in holders if sees(holder.namespace)]
    if unseen := [holder for holder in holders if not sees(holder.namespace)]:
        shares.insert(0, (strangers(holder.key for holder in unseen), sum(holder.amount for holder in unseen)))
    return listed(
        (f"{who} ({amount(dimension, held)})" if dimension else who for who, held in shares), complete=complete
    )


def jobs_listed(keys: Iterable[JobKey], most: int = NAMED, *, leading: bool = False) -> str:
    """As the reader may know them."""
    return listed(job_names(keys, leading=leading), most)


def counting_old(dimension: str, released: int) -> str:
    """A new version may have the room of what it replaces, which is still in use meanwhile."""
    return f" (with the {amount(dimension, released)} that its own old allocation would give up)" if released else ""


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


def quota_short(job_key: JobKey, hit: QuotaHit, released: int, holders: Sequence[Holder] = ()) -> str:
    if hit.limit < 0:
        return f"quota {hit.quota} allows no {hit.dimension}"
    dimension, complete = hit.dimension, sum(holder.amount for holder in holders) >= hit.used
    users = f", by {held_by(job_key, holders, dimension, complete=complete)}" if holders else ""
    old = f" (without the {amount(dimension, released)} that its own old allocation would give up)" if released else ""
    return (
        f"quota {hit.quota} has {hit.used} of its {amount_of(dimension, hit.limit)} used{old}{users}, "
        f"and one more allocation would make it {hit.needed}: {amount(dimension, hit.needed - hit.limit)} short"
    )
