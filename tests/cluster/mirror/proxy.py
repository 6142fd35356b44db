"""A loopback proxy in front of a test's own Nomad, which can be cut and remembers what was sent."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, port):
        self._port, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._links, self._sent, self._up, self._lock = [], [], True, threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def requests(self):
        """The first line of each. A body would show as the start of the next."""
        return [head.split(b"\r\n")[0].decode() for sent in self._sent for head in sent.split(b"\r\n\r\n") if head]

    def cut(self):
        with self._lock:
            self._up = False
            while self._links:
                _end(self._links.pop())

    def mend(self):
        self._up = True

    def close(self):
        _end(self._listener)
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                self._link(self._listener.accept()[0])

    def _link(self, client):
        with self._lock:
            if not self._up:
                return _end(client)
            server = socket.create_connection(("127.0.0.1", self._port))
            self._links += [client, server]
            self._sent.append(bytearray())
            for ends in ((client, server, self._sent[-1]), (server, client, bytearray())):
                threading.Thread(target=_pump, args=ends, daemon=True).start()
            return None


def _pump(source, sink, copy):
    with suppress(OSError):
        while data := source.recv(65536):
            copy += data
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def _end(link):
    with suppress(OSError):
        link.shutdown(socket.SHUT_RDWR)
    link.close()
