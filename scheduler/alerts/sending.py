"""Hands one message to a receiver. Its URL is a secret, so no library's log or error text is passed on."""

import asyncio
import logging
import re
import ssl
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from cluster.spec.errors import Invalid
from scheduler.alerts.models import Message

if TYPE_CHECKING:
    from apprise import NotifyBase

TIMEOUT_SECONDS = 15  # for the whole exchange
_LONGEST_URL = 4096
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]{0,30}(?=://)", re.IGNORECASE)
_WEBHOOK = re.compile("https?://", re.IGNORECASE)
_BAD_MESSAGE = (400, 413, 422)
_TITLES = {"firing": "needs attention", "resolved": "all clear", "test": "a test"}
_TYPES = {"firing": "failure", "resolved": "success", "test": "info"}
_NO_CHATS = ("JSON", "XML", "Form", "E-Mail")
# A mention, and a link under another name. Chats act on both, also where Apprise takes their messages for plain text.
_ACTIVE = re.compile(r"@(?=\S)|\](?=\()")
_ALWAYS_MARKDOWN = ("Discord", "Guilded", "Mattermost")  # they render what Apprise sends them as plain text
_MARKUP = re.compile(r"[\\*_~`|<>\[\]]|^[#-]")

for _name in ("apprise", "httpcore", "httpx", "oauthlib", "requests_oauthlib", "urllib3"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


class Failure(NamedTuple):
    text: str
    status: int = 0  # the receiver's, if it gave one

    @property
    def is_of_the_message(self) -> bool:
        """The receiver works, and won't take this one."""
        return self.status in _BAD_MESSAGE


def check_url(url: str) -> None:
    """Nothing is sent, and a refusal does not repeat the URL."""
    if len(url) > _LONGEST_URL or not url.isprintable() or not _SCHEME.match(url):
        raise Invalid(f"URL must be one line of at most {_LONGEST_URL} characters, such as https://HOST/PATH")
    if _WEBHOOK.match(url):
        if not _has_host(url):
            raise Invalid("URL must name a host, and a port from 1 to 65535 if any, as in https://HOST/PATH")
    elif (service := _service(url)) is None:
        raise Invalid("URL is neither http nor https, and Apprise knows no such service or misses a part of it")
    elif _has_template_file(service):
        raise Invalid("URL may not have a `template`, which would be read from the server's files or fetched")


def _has_template_file(service: "NotifyBase") -> bool:
    from apprise import AppriseAttachment

    template = getattr(service, "template", None)
    return isinstance(template, AppriseAttachment) and len(template) > 0


def _has_host(url: str) -> bool:
    import httpx

    with suppress(httpx.InvalidURL, ValueError):
        parts = httpx.URL(url)
        return bool(parts.host) and "%" not in parts.host and (parts.port is None or 0 < parts.port < 2**16)
    return False


def send(url: str, message: Message) -> Failure | None:
    try:
        return asyncio.run(_post(url, message)) if _WEBHOOK.match(url) else _notify(url, message)
    except Exception as error:
        return Failure(_trouble(error))


async def _post(url: str, message: Message) -> Failure | None:
    """Asynchronous only for its deadline: httpx's own timeouts start anew with every byte."""
    import httpx

    body, headers = msgspec.json.encode(message), {"Content-Type": "application/json", "User-Agent": "Placewise"}
    async with (
        asyncio.timeout(TIMEOUT_SECONDS),
        httpx.AsyncClient(timeout=None, follow_redirects=False) as client,
        client.stream("POST", url, content=body, headers=headers) as response,
    ):
        return None if response.is_success else _refused("The receiver", response.status_code)


def _refused(who: str, status: int) -> Failure:
    return Failure(f"{who} answered {status}{', and redirects are not followed' * (300 <= status < 400)}.", status)


def _trouble(first: BaseException) -> str:
    import httpx

    if isinstance(first, TimeoutError):
        return f"The receiver did not answer within {TIMEOUT_SECONDS} s."
    error: BaseException | None = first
    while error:
        if isinstance(error, ssl.SSLCertVerificationError):
            return "The receiver's certificate is not trusted, or is for another name."
        error = error.__cause__ or error.__context__
    if isinstance(first, httpx.ConnectError):
        return "The receiver could not be reached."
    return f"The message could not be sent ({type(first).__name__})."


def _service(url: str) -> "NotifyBase | None":
    from apprise import Apprise, AppriseAsset  # slow, and most servers never need it

    asset = AppriseAsset(app_id="Placewise", app_desc="Placewise", app_url="", interpret_emojis=False)
    asset.image_url_mask = asset.image_url_logo = ""  # or readers would fetch Apprise's icons
    with suppress(Exception):  # each service parses its own URLs, and may quote them in an error
        return Apprise.instantiate(url, asset)
    return None


def _notify(url: str, message: Message) -> Failure | None:
    from apprise import Apprise, NotifyFormat
    from apprise.plugins.pagerduty import NotifyPagerDuty, PagerDutyAction

    if (service := _service(url)) is None:
        return Failure("Apprise no longer takes this URL.")
    # Whatever the URL says. The failure of an optional service would pass for a delivery, and the outbox retries.
    service.redirects, service.optional, service.retry = False, False, 0
    if isinstance(service, NotifyPagerDuty):  # or the all-clear would open a second incident
        service.action, service.dedup = PagerDutyAction.MAP, message.alert_id
    name = str(service.service_name)
    with Apprise(service).notify(
        _text(message, service),
        f"Placewise {message.rule}: {_TITLES[message.status]}",  # titles are not escaped, so it names no job
        _TYPES[message.status],
        body_format=NotifyFormat.TEXT,
        timeout=TIMEOUT_SECONDS,
    ) as result:
        if result:
            return None
        status = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
    return _refused(name, int(status[1])) if status else Failure(f"{name} was not reached, or refused the message.")


def _text(message: Message, service: "NotifyBase") -> str:
    """Commands come last, since some services cut a long text short. If one would have to be altered, none is given."""
    from apprise import NotifyFormat

    name = str(service.service_name)
    is_chat = name not in _NO_CHATS
    is_unescaped = name in _ALWAYS_MARKDOWN and service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.TEXT

    def inert(text: str) -> str:
        line = " ".join(text.splitlines())
        return _ACTIVE.sub("\\g<0>\N{ZERO WIDTH SPACE}", line) if is_chat else line

    def escaped(line: str) -> str:
        return _MARKUP.sub(r"\\\g<0>", line) if is_unescaped else line

    commands = message.commands if all(inert(command) == command for command in message.commands) else []
    words = [escaped(inert(part)) for part in (message.summary, message.remedy and f"Fix: {message.remedy}") if part]
    return "\n".join([*words, message.link, *map(escaped, commands)])
