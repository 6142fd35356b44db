"""What makes a submitted namespace, node pool, quota or scheduler configuration valid."""

import base64
import hashlib

import msgspec
from msgspec.structs import replace

from cluster.spec.errors import Invalid
from cluster.spec.node_rules import NAME
from cluster.spec.quota import Limit, Quota
from cluster.spec.scopes import ALGORITHMS, Namespace, NodePool, SchedulerConfig

MAX_DESCRIPTION = 256


def check_named(kind: str, document: Namespace | NodePool | Quota) -> None:
    underscores = not isinstance(document, Namespace)
    if not NAME.fullmatch(document.name) or ("_" in document.name and not underscores):
        allowed = "letters, digits, - and _" if underscores else "letters, digits and -"
        raise Invalid(f"invalid name {document.name!r:.140}: a {kind}'s Name is 1 to 128 {allowed}")
    if len(document.description) > MAX_DESCRIPTION:
        raise Invalid(f"description longer than {MAX_DESCRIPTION} characters")


def check_algorithm(algorithm: str) -> None:
    if algorithm and algorithm not in ALGORITHMS:
        raise Invalid(f"invalid scheduler algorithm {algorithm!r:.40}: SchedulerAlgorithm is binpack or spread")


def admit_config(config: SchedulerConfig) -> SchedulerConfig:
    check_algorithm(config.scheduler_algorithm)
    return replace(config, scheduler_algorithm=config.scheduler_algorithm or "binpack")


def admit_quota(quota: Quota) -> Quota:
    check_named("quota", quota)
    regions = [limit.region for limit in quota.limits]
    if "" in regions or len(set(regions)) < len(regions):
        raise Invalid("each of a quota's Limits needs a Region of its own")
    if any(not device.name for limit in quota.limits for device in limit.region_limit.devices):
        raise Invalid("each of a limit's Devices needs a Name")
    return replace(quota, limits=[_hashed(limit) for limit in quota.limits])


def _hashed(limit: Limit) -> Limit:
    """Nomad's command line finds a limit's usage under its hash."""
    digest = hashlib.sha256(msgspec.json.encode(replace(limit, hash=None))).digest()
    return replace(limit, hash=base64.b64encode(digest).decode())
