"""What the model stand-ins share: a loopback server, its record of requests, and its faults."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class HttpError:
    """An error status. Unless `retry_after` is None, it tells the client how long to wait."""

    status: int
    message: str = "A scripted fault."
    retry_after: float | None = 0
    headers: dict = field(default_factory=dict)
    body: object = None  # Sent in place of the service's usual error.


# An overload that is to last longer than anyone waits, so that a test of it is quick.
OUTAGE = HttpError(529, "Overloaded", retry_after=3600)
FIREWALL = HttpError(
    403,
    retry_after=None,
    headers={"content-type": "text/html"},
    body=b"<!DOCTYPE html>\n<html><head><title>Attention Required!</title></head></html>",
)


class Cut:
    """A reply that starts well, and whose connection then closes."""


class Drop:
    """The connection closes with no reply."""


class Stall:
    """No reply until the stand-in stops."""


@dataclass
class Nonsense:
    """A 200 that is not what the service sends."""

    body: bytes = b"<html>Sign in to this network</html>"
    content_type: str = "text/html"


@dataclass
class Request:
    path: str
    headers: dict  # Names in lower case.
    body: object  # None if it was not JSON.
    size: int
    started: float  # By time.monotonic().
    ended: float | None = None
    status: int | None = None
    role: str | None = None


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass

    def do_POST(self):
        started = time.monotonic()
        raw = self.raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            body = json.loads(raw)
        except ValueError:
            body = None
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.record = Request(self.path, headers, body, len(raw), started)
        try:
            self.server.stand_in.answer(self.record, self)
        finally:
            self.record.ended = time.monotonic()

    do_GET = do_POST

    def begin(self, status, headers):
        self.record.status = status
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def send(self, status, content, headers=None, *, cut=False):
        """`content` is bytes, or anything that JSON can hold."""
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        usual = {"content-type": "application/json", "content-length": len(data)}
        self.begin(status, usual | (headers or {}))
        self.wfile.write(data[: len(data) // 2] if cut else data)
        self.close_connection |= cut

    def send_events(self, events, *, cut=False):
        self.begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for event in events:
            frame = f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(frame), frame))
        if not cut:
            self.wfile.write(b"0\r\n\r\n")
        self.close_connection |= cut


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class StandIn:
    """Serves on 127.0.0.1 inside a `with` block. Subclasses write `answer` and `error_body`."""

    def __init__(self):
        self.requests = []
        self.lock = threading.RLock()
        self.stopping = threading.Event()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), Exchange)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,))
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self._server.shutdown()
        self._server.server_close()
        self._thread.join()

    def played(self, fault, exchange):
        """Play `fault`, if it is one that looks the same from every service."""
        match fault:
            case HttpError():
                wait = {} if fault.retry_after is None else {"retry-after": fault.retry_after}
                body = self.error_body(fault) if fault.body is None else fault.body
                exchange.send(fault.status, body, wait | fault.headers)
            case Nonsense():
                exchange.send(200, fault.body, {"content-type": fault.content_type})
            case Stall():
                self.stopping.wait()
                exchange.close_connection = True
            case Drop():
                exchange.close_connection = True
            case _:
                return False
        return True


def refusal(status, message, body=None):
    """An error that the request itself has earned."""
    return HttpError(status, message, retry_after=None, body=body)
