"""The admin: plain forms that write through `cluster.operations`, and read-only views of what the scheduler owns."""

from cluster.admin import config, nodes, quotas, scheduled, scopes, volumes

__all__ = ["config", "nodes", "quotas", "scheduled", "scopes", "volumes"]
