"""Answers as ASGI sends them: Django's, and the refusals that never reach Django."""

from collections.abc import Awaitable, Callable, MutableMapping, Sequence
from typing import Any, NamedTuple

from django.template.loader import render_to_string

from dashboard.server.paths import API

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]

WATCH = "watch"  # an attribute of Django's response, which the gate finds under this key in the first message
RETRY_SECONDS = 5


class Answer(NamedTuple):
    status: int
    headers: Sequence[tuple[bytes, bytes]]
    content: bytes
    watch: Any = None

    async def send(self, send: Send) -> None:
        headers = list(self.headers)
        if self.status not in (204, 304) and not any(name.lower() == b"content-length" for name, _ in headers):
            headers.append((b"content-length", b"%d" % len(self.content)))
        await send({"type": "http.response.start", "status": self.status, "headers": headers, WATCH: self.watch})
        await send({"type": "http.response.body", "body": self.content})


class Refused(Exception):
    def __init__(self, status: int, text: str) -> None:
        self.status, self.text = status, text

    def answer_to(self, scope: Message) -> Answer:
        plain = (b"content-type", b"text/plain; charset=utf-8")
        if self.status != 429:
            return Answer(self.status, [plain], self.text.encode())
        retry = (b"retry-after", b"%d" % RETRY_SECONDS)
        if scope["method"] != "GET" or scope["path"].startswith(API):
            return Answer(429, [plain, retry], self.text.encode())
        text = f"Many others are asking just now. This page tries again in {RETRY_SECONDS} seconds."
        page = render_to_string("error.html", {"title": "Placewise is busy", "text": text})
        return Answer(
            429, [(b"content-type", b"text/html; charset=utf-8"), retry, (b"refresh", retry[1])], page.encode()
        )


async def disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
