"""A receiver of alerts, on loopback."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "s3cret-t0ken"


class Receiver(ThreadingHTTPServer):
    """Answers with `status`. While `open` is clear it holds calls, to refuse them later. `taken` are those accepted."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.calls, self.taken, self.status, self.headers = [], [], 204, {}
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}/hook/{SECRET}"
        self.open = threading.Event()
        self.open.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.open.set()
        self.shutdown()
        self.server_close()

    def told(self):
        """What it has accepted, as statuses with their jobs."""
        return [(message["Status"], sorted(job["ID"] for job in message["Jobs"])) for message in self.taken]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, is_held = receiver.status, not receiver.open.is_set()
        receiver.calls.append(body)
        receiver.open.wait()
        if status < 300 and not is_held:
            receiver.taken.append(body)
        with suppress(OSError):  # the sender has given up, or was killed
            self.send_response(503 if is_held else status)
            for name, value in {**receiver.headers, "Content-Length": "0"}.items():
                self.send_header(name, value)
            self.end_headers()

    def log_message(self, *_):
        pass
