"""The pieces of pages that have to do with time."""

from django import template
from django.conf import settings
from django.http import HttpRequest

from cluster import history
from cluster.spec.history import Event
from cluster.spec.times import moment
from dashboard.access import rights_of
from dashboard.pages.history.addresses import AT, address_at, here
from dashboard.pages.history.episodes import length_text
from dashboard.pages.history.subjects import subject_in
from dashboard.pages.history.timeline import url_of
from dashboard.pages.history.whereabouts import whereabouts_of
from dashboard.pages.live import Context

register = template.Library()
register.filter(length_text)
register.filter(here)
register.filter(address_at)
register.filter(whereabouts_of)


@register.filter
def in_utc(unix_ns: int, form: str) -> str:
    return moment(unix_ns).strftime(form)


@register.filter
def event_url(event: Event) -> str:
    return url_of(event, event.time)


@register.filter
def may_audit(request: HttpRequest) -> bool:
    return rights_of(request).may_somewhere("operator")


@register.filter
def is_under_history(request: HttpRequest) -> bool:
    return bool(request.resolver_match and request.resolver_match.url_name in ("timeline", "waited", "audit"))


@register.simple_tag
def keeps_history() -> bool:
    return bool(settings.HISTORY_DAYS)


@register.inclusion_tag("pages/history/time_form.html")
def time_form(request: HttpRequest, id: str) -> Context:
    """Leads to this page at another time. It reads no database."""
    kept = [(name, value) for name, values in request.GET.lists() for value in values if name != AT]
    return {"id": id, "path": here(request).partition("?")[0], "kept": kept, "time": history.now()}


@register.inclusion_tag("pages/history/banner.html")
def past_banner(request: HttpRequest) -> Context:
    time = history.now()
    with history.present():
        subject = subject_in(request)
        earlier, later = subject.steps_from(time)
        return {
            "request": request,
            "time": time,
            "ago": history.now() - time,
            "subject": subject,
            "earlier": earlier if earlier >= history.beginning() else 0,
            "later": later,
        }
