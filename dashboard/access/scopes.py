"""The namespaces and quotas of a snapshot that the present reader may know of. A quota's use counts them all."""

from collections.abc import Mapping

from cluster.spec.quota import Quota
from cluster.spec.sight import is_confined, sees
from scheduler.queries import Snapshot


def namespaces_in_sight(snapshot: Snapshot, quota: str) -> list[str]:
    return list(filter(sees, snapshot.namespaces_under(quota)))


def quotas_in_sight(snapshot: Snapshot) -> Mapping[str, Quota]:
    if not is_confined():
        return snapshot.quotas
    return {name: quota for name, quota in snapshot.quotas.items() if namespaces_in_sight(snapshot, name)}
