from django import template

from cluster import history
from cluster.mirror.absences import gaps_between
from dashboard.pages.live import Context
from dashboard.pages.mirror import notice_context

register = template.Library()


@register.inclusion_tag("pages/parts/mirror_notice.html")
def mirror_notice() -> Context:
    """Nothing, unless the cluster is a mirror. Of a past moment, only whether it lies in a gap."""
    if moment := history.viewed():
        return {"is_past": True, "gaps": gaps_between(moment.time, moment.time)}
    return notice_context()
