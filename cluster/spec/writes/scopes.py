"""Setting a quota, and the scheduler's configuration."""

from msgspec.structs import replace

from cluster.spec.quota import Quota
from cluster.spec.scope_rules import admit_config, admit_quota
from cluster.spec.scopes import SchedulerConfig
from cluster.spec.writes.state import Effects, State


def put_quota(state: State, quota: Quota) -> Effects:
    """A limit lowered below use stops nothing: it only holds back new placements."""
    quota, current = admit_quota(quota), state.quota(quota.name)
    return Effects(quotas=[replace(quota, create_index=current.create_index if current else 0)])


def configure(state: State, config: SchedulerConfig) -> Effects:
    return Effects(config=replace(admit_config(config), create_index=1, modify_index=state.index))
