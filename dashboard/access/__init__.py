"""Who may see and do what."""

from dashboard.access.redaction import SEES_SECRETS, redaction_for, visible, visible_diff
from dashboard.access.roles import ROLES, Role, may

__all__ = ["ROLES", "SEES_SECRETS", "Role", "may", "redaction_for", "visible", "visible_diff"]
