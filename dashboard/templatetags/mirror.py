from django import template

from dashboard.pages.live import Context
from dashboard.pages.mirror import notice_context

register = template.Library()


@register.inclusion_tag("pages/parts/mirror_notice.html")
def mirror_notice() -> Context:
    """Nothing, unless the cluster is a mirror."""
    return notice_context()
