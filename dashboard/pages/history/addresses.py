"""A moment in an address, and how it gets into every link and form of a page."""

import re
from functools import lru_cache
from html import escape, unescape
from urllib.parse import unquote, urlsplit

from django.http import HttpRequest
from django.urls import Resolver404, resolve

from cluster.spec.times import rfc3339

AT = "at"
TICK = 1000  # the finest step of a time in an address, in nanoseconds
_OWN_TIME = " data-own-time"  # marks a link or a form that says by itself which moment it leads to
# Templates escape `<`, `>` and `"` in users' text, so these match only our own markup.
_TAG = re.compile(r'<(?:a|form)\b[^>]*>|<\w+ [^<>]*\bdata-source="[^>]*>')
_ADDRESS = re.compile(r' (href|action|data-source)="([^"]*)"')


def time_in_address(unix_ns: int) -> str:
    """Rounded up, since the moment just before a write does not show that write."""
    return rfc3339(unix_ns + TICK - 1)


def address_at(address: str, unix_ns: int) -> str:
    """One that has a time already keeps it."""
    rest, mark, fragment = address.partition("#")
    path, _, query = rest.partition("?")
    if f"&{AT}=" in f"&{query}":
        return address
    return f"{path}?{query}{'&' * bool(query)}{AT}={time_in_address(unix_ns)}{mark}{fragment}"


def here(request: HttpRequest) -> str:
    """This page's address, without a moment."""
    query = request.GET.urlencode()
    return request.get_full_path().partition("?")[0] + f"?{query}" * bool(query)


def leads_to_a_page(address: str) -> bool:
    """Not to the admin, the API, another site, or a place in the same page."""
    parts = urlsplit(address)
    if parts.scheme or parts.netloc:
        return False
    return _is_page(unquote(parts.path)) if parts.path else address.startswith("?")


@lru_cache(4096)
def _is_page(path: str) -> bool:
    try:
        return resolve(path).app_name == "pages"
    except Resolver404:
        return False


def kept_at(html: str, unix_ns: int) -> str:
    """The page, with the moment in its links, its forms, and the parts that it loads later."""

    def keep(found: re.Match[str]) -> str:
        tag, target = found[0], _ADDRESS.search(found[0])
        address = unescape(target[2]) if target else ""
        if _OWN_TIME in _ADDRESS.sub("", tag) or (address.partition("#")[0] and not leads_to_a_page(address)):
            return tag
        if tag.startswith("<form") and ' method="post"' not in tag:  # its fields replace its address's query
            return f'{tag}<input type="hidden" name="{AT}" value="{time_in_address(unix_ns)}">'
        if target and address.partition("#")[0]:
            return f"{tag[: target.start(2)]}{escape(address_at(address, unix_ns))}{tag[target.end(2) :]}"
        return tag

    return _TAG.sub(keep, html)
