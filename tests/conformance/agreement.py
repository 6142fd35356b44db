"""Comparing a plan with Nomad's, on the facts that don't depend on which nodes Nomad sampled."""

from tests.support.builders import Json

CACHED = "computed class ineligible"  # Nomad's stand-in for a reason it already gave for a like node
COUNTS = ("NodesEvaluated", "NodesFiltered", "NodesExhausted", "NodesInPool", "CoalescedFailures")
TABLES = ("NodesAvailable", "ClassFiltered", "ClassExhausted", "DimensionExhausted")


def differences(reference_plan: Json, plan: Json, *, may_cache: bool = False) -> list[str]:
    """How `plan` departs from Nomad's. Only Nomad itself (`may_cache`) may hide a reason."""
    want, got = (p.get("FailedTGAllocs") or {} for p in (reference_plan, plan))
    if set(want) != set(got):
        return [f"groups that don't fit: nomad {sorted(want)}, ours {sorted(got)}"]
    return [f"{name}: {found}" for name in want for found in _metric_differences(want[name], got[name], may_cache)]


def _metric_differences(want: Json, got: Json, may_cache: bool) -> list[str]:
    found = [f"{key}: nomad {want[key]}, ours {got.get(key)}" for key in COUNTS if want[key] != got.get(key)]
    found += [
        f"{key}: nomad {want[key]}, ours {got.get(key)}" for key in TABLES if (want[key] or {}) != (got.get(key) or {})
    ]
    named, ours = dict(want["ConstraintFiltered"] or {}), got.get("ConstraintFiltered") or {}
    named.pop(CACHED, None)
    covered = all(ours.get(reason, 0) >= count for reason, count in named.items())
    if sum(ours.values()) != want["NodesFiltered"] or (not may_cache and (CACHED in ours or not covered)):
        found.append(f"ConstraintFiltered: nomad {want['ConstraintFiltered']}, ours {ours}")
    return found
