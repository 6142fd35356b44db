"""What surrounds every page. It reads no database, so that error pages can use it."""

from typing import NamedTuple

from django import template
from django.conf import settings

from cluster.spec.sight import is_confined

register = template.Library()

_SECTIONS = {
    "Overview": "",
    "Jobs": "jobs",
    "Evaluations": "evaluations",
    "Nodes": "nodes",
    "Quotas": "quotas",
    "Capacity": "capacity",
    "What if": "what-if",
    "Submit": "submit",
}


class Section(NamedTuple):
    label: str
    url: str
    current: bool


@register.simple_tag(takes_context=True)
def sections(context: template.Context) -> list[Section]:
    request = context.get("request")
    here = request.path.split("/")[1] if request else None
    here = {"namespaces": "quotas", "volumes": "nodes"}.get(here or "", here)
    closed = ("capacity",) if is_confined() else ()
    return [Section(label, f"/{folder}", folder == here) for label, folder in _SECTIONS.items() if folder not in closed]


@register.simple_tag
def regions() -> list[Section]:
    return [Section(name, f"{url}/", url == settings.PUBLIC_URL) for name, url in settings.REGIONS.items()]


@register.simple_tag
def ways_to_sign_in() -> dict[str, bool]:
    """Beside a password."""
    return {"sign_on": bool(settings.SIGN_ON), "nomad_token": settings.NOMAD_TOKENS}
