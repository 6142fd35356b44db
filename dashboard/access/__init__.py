"""Who may see and do what."""

from dashboard.access.redaction import SEES_SECRETS, redaction_for, visible, visible_diff
from dashboard.access.roles import holding, may, require, rights_of
from dashboard.rights import EVERYWHERE, ROLES, Rights, Role

__all__ = [
    "EVERYWHERE",
    "ROLES",
    "SEES_SECRETS",
    "Rights",
    "Role",
    "holding",
    "may",
    "redaction_for",
    "require",
    "rights_of",
    "visible",
    "visible_diff",
]
