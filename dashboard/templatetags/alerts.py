from django import template

from cluster import history
from dashboard.access.roles import may
from scheduler.alerts.models import Rule

register = template.Library()


@register.simple_tag(takes_context=True)
def keeps_alerts(context: template.Context) -> bool:
    """On a mirror too, but not in the past."""
    return not history.viewed() and may(context["request"], "operator")


@register.simple_tag
def has_alert_rules() -> bool:
    return Rule.objects.exists()
