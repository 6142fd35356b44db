"""Who may see and do what."""

from dashboard.access.redaction import SEES_SECRETS, visible, visible_diff
from dashboard.access.roles import ROLES, Role, may

__all__ = ["ROLES", "SEES_SECRETS", "Role", "may", "visible", "visible_diff"]
