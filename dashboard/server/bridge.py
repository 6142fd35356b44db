"""From ASGI to Django. A request is read whole, within limits, before it takes a thread; and the answer is sent after.

So a slow client holds no thread, and a request changes threads twice, not once for every part of it.
"""

import asyncio
import gc
import io
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from dashboard.server.answers import WATCH, Answer, Message, Receive, Refused, Send
from dashboard.server.paths import RAW_PATH, without_origin
from dashboard.server.threads import IS_WANTED, MAY_WAIT, Threads

MOST_BYTES_HELD = 256 * 2**20  # the bodies of all requests that are not yet answered
BODY_SECONDS = 120
_LARGE_BODY_BYTES = 2**17


class Bridge:
    def __init__(self) -> None:
        self._django: Any = get_wsgi_application()
        self._threads = Threads()
        self._bytes_held = 0

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        scope, body = without_origin(scope), bytearray()
        try:
            await self._read(scope, receive, body)
            if answer := await self._threads.answer(scope, body, receive, partial(self._answer, scope, body)):
                await answer.send(send)
        except Refused as refused:
            await refused.answer_to(scope).send(send)
        finally:
            self._bytes_held -= len(body)
            if len(body) > _LARGE_BODY_BYTES:
                gc.collect(1)  # Django's request and view refer to each other, and keep all that was read from it

    async def _read(self, scope: Message, receive: Receive, body: bytearray) -> None:
        _check_size(int(next((value for name, value in scope["headers"] if name == b"content-length"), 0)))
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while await self._read_part(receive, body):
                    pass
        except TimeoutError:
            raise Refused(408, f"The body did not arrive within {BODY_SECONDS} seconds") from None

    async def _read_part(self, receive: Receive, body: bytearray) -> bool:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Refused(400, "The body was cut short")
        if part := message.get("body"):
            body += part
            self._bytes_held += len(part)
            _check_size(len(body))  # a chunked body declares no length
            if self._bytes_held > MOST_BYTES_HELD:
                raise Refused(429, "Too many large requests are under way: try again shortly")
        return bool(message.get("more_body"))

    def _answer(self, scope: Message, body: bytearray, is_wanted: Callable[[], bool]) -> Answer:
        start: list[Any] = []
        environ = _environ(scope, body) | {IS_WANTED: is_wanted}
        response = self._django(environ, lambda *arguments: start.extend(arguments))
        try:
            content = b"".join(response)
        finally:
            response.close()
        headers = [(name.encode("latin-1"), value.strip().encode("latin-1")) for name, value in start[1]]
        return Answer(response.status_code, headers, content, getattr(response, WATCH, None))


def _check_size(size: int) -> None:
    if size > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
        raise Refused(413, f"The body is larger than {settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20} MB")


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
        MAY_WAIT: scope.get(MAY_WAIT),
    }
