"""From ASGI to Django. A request is read whole, within limits, before it takes a thread; and the answer is sent after.

So a slow client holds no thread, and a request changes threads twice, not once for every part of it.
"""

import asyncio
import io
import sys
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from dashboard.server.paths import RAW_PATH, routed_path
from dashboard.server.threads import Threads

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]
Headers = list[tuple[bytes, bytes]]

MOST_BYTES_HELD = 256 * 2**20  # the bodies of all requests that are not yet answered
BODY_SECONDS = 120
_TEXT = (b"content-type", b"text/plain; charset=utf-8")


class _Refused(Exception):
    """With a status and a text."""


class Bridge:
    def __init__(self) -> None:
        self._django: Any = get_wsgi_application()
        self._threads = Threads()
        self._bytes_held = 0

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        path = routed_path(scope["path"], scope["raw_path"].decode("latin-1"))
        body, threads = bytearray(), self._threads.for_request(scope["method"], path)
        try:
            await self._read(scope, receive, body)
            answer = await asyncio.get_running_loop().run_in_executor(threads, self._answer, scope, body)
        except _Refused as refused:
            await refuse(send, *refused.args)
        else:
            await _respond(send, *answer)
        finally:
            self._bytes_held -= len(body)

    async def _read(self, scope: Message, receive: Receive, body: bytearray) -> None:
        _check_size(int(next((value for name, value in scope["headers"] if name == b"content-length"), 0)))
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while await self._read_part(receive, body):
                    pass
        except TimeoutError:
            raise _Refused(408, f"The body did not arrive within {BODY_SECONDS} seconds") from None

    async def _read_part(self, receive: Receive, body: bytearray) -> bool:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise _Refused(400, "The body was cut short")
        if part := message.get("body"):
            body += part
            self._bytes_held += len(part)
            _check_size(len(body))  # a chunked body declares no length
            if self._bytes_held > MOST_BYTES_HELD:
                raise _Refused(429, "Too many large requests are under way: try again shortly")
        return bool(message.get("more_body"))

    def _answer(self, scope: Message, body: bytearray) -> tuple[int, Headers, bytes]:
        start: list[Any] = []
        response = self._django(_environ(scope, body), lambda *arguments: start.extend(arguments))
        try:
            content = b"".join(response)
        finally:
            response.close()
        headers = [(name.encode("latin-1"), value.strip().encode("latin-1")) for name, value in start[1]]
        return response.status_code, headers, content


def _check_size(size: int) -> None:
    if size > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
        raise _Refused(413, f"The body is larger than {settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20} MB")


def _environ(scope: Message, body: bytearray) -> dict[str, Any]:
    environ: dict[str, Any] = {}
    for name, value in scope["headers"]:
        if b"_" not in name:  # WSGI would let X_Forwarded_Proto pass for X-Forwarded-Proto
            key, text = "HTTP_" + name.decode("latin-1").upper().replace("-", "_"), value.decode("latin-1")
            environ[key] = environ[key] + ("; " if key == "HTTP_COOKIE" else ",") + text if key in environ else text
    return environ | {
        "REQUEST_METHOD": scope["method"],
        "PATH_INFO": scope["path"].encode().decode("latin-1"),
        RAW_PATH: scope["raw_path"].decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "CONTENT_TYPE": environ.get("HTTP_CONTENT_TYPE", ""),
        "CONTENT_LENGTH": str(len(body)),
        "SERVER_NAME": scope["server"][0],
        "SERVER_PORT": str(scope["server"][1]),
        "REMOTE_ADDR": scope["client"][0] if scope["client"] else "",
        "wsgi.url_scheme": "http",
        "wsgi.input": io.BytesIO(body),
        "wsgi.errors": sys.stderr,
        "asgi.scope": scope,
    }


async def _respond(send: Send, status: int, headers: Headers, content: bytes) -> None:
    if status not in (204, 304) and not any(name.lower() == b"content-length" for name, _ in headers):
        headers.append((b"content-length", b"%d" % len(content)))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": content})


async def refuse(send: Send, status: int, text: str) -> None:
    await _respond(send, status, [_TEXT], text.encode())
