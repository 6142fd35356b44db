"""The web server: uvicorn, the gate, and Django's WSGI application on a few threads."""

import asyncio
import contextlib
import logging
import socket
import sys

import uvicorn
from django.urls import get_resolver

from dashboard.server.bridge import Bridge
from dashboard.server.gate import MOST_PARKED, Gate

# A load balancer must be the one to close an idle connection, or it may send a request down one that is closing.
IDLE_SECONDS = 620
_MOST_HEAD_BYTES = 2**20  # the address and the headers


class Server(uvicorn.Server):
    def __init__(self) -> None:
        get_resolver().url_patterns  # noqa: B018 (imports every view now, and not in the first request)
        logging.getLogger("uvicorn.error").addFilter(_is_news)
        self.gate = Gate(Bridge())
        super().__init__(
            uvicorn.Config(
                self.gate,
                interface="asgi3",
                http="h11",  # httptools drops the body of a request that offers an upgrade, as Java's client does
                h11_max_incomplete_event_size=_MOST_HEAD_BYTES,
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=IDLE_SECONDS,
                timeout_graceful_shutdown=10,
            )
        )

    async def main_loop(self) -> None:
        sys.setswitchinterval(0.0005)  # after each query, a write waits this long for a question to give way
        watching = asyncio.create_task(self.gate.watch_ledger())
        await super().main_loop()
        self.gate.release()
        watching.cancel()


def _is_news(record: logging.LogRecord) -> bool:
    """An offer to upgrade is declined by answering in HTTP/1.1, and needs no warning."""
    return not str(record.msg).startswith(("Unsupported upgrade request", "No supported WebSocket library"))


def listen(address: str, port: int) -> socket.socket:
    _allow_open_files()
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    listener = socket.create_server((address, port), family=family, backlog=2048)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _allow_open_files() -> None:
    """The usual soft limit of 1,024 is less than the number of requests that may be parked."""
    with contextlib.suppress(ImportError, ValueError):  # Windows has no such limit
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < (wanted := 4 * MOST_PARKED):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard) if hard > 0 else wanted, hard))
