"""HTTP on a Unix socket, for a client that may be hostile. One request to a connection."""

import contextlib
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import h11
import trio

_BODY_BYTES = 32 * 1024**2  # The API's own limit.
_CONNECTIONS = 8
_CLIENT_SECONDS = 60


@dataclass(frozen=True)
class Request:
    target: str
    headers: list[tuple[bytes, bytes]]
    body: bytes


class Reply:
    """If the client goes, sending does nothing: a call read to its end is charged only its cost."""

    def __init__(self, stream: trio.abc.Stream, connection: h11.Connection) -> None:
        self.started = False
        self._stream = stream
        self._connection = connection
        self._client_gone = False

    async def send(self, status: int, body: bytes) -> None:
        await self._start(status, "application/json")
        await self._send(h11.Data(body))
        await self.end()

    async def refuse(self, status: int, message: str) -> None:
        error = {"type": "invalid_request_error", "message": message}
        await self.send(status, json.dumps({"type": "error", "error": error}).encode())

    async def send_event(self, name: str, data: str) -> None:
        if not self.started:
            await self._start(200, "text/event-stream")
        lines = "".join(f"data: {line}\n" for line in data.split("\n"))
        await self._send(h11.Data(f"event: {name}\n{lines}\n".encode()))

    async def end(self) -> None:
        if self._connection.our_state is h11.SEND_BODY:
            await self._send(h11.EndOfMessage())

    async def _start(self, status: int, content_type: str) -> None:
        self.started = True
        # The broker has done the retrying.
        headers = {"content-type": content_type, "connection": "close", "x-should-retry": "false"}
        await self._send(h11.Response(status_code=status, headers=list(headers.items())))

    async def _send(self, event: h11.Response | h11.Data | h11.EndOfMessage) -> None:
        data = self._connection.send(event)
        if self._client_gone:
            return
        self._client_gone = True
        with trio.move_on_after(_CLIENT_SECONDS), contextlib.suppress(trio.BrokenResourceError):
            await self._stream.send_all(data)
            self._client_gone = False


Handler = Callable[[Request, Reply], Awaitable[None]]


async def serve(listener: trio.SocketListener, handler: Handler) -> None:
    places = trio.Semaphore(_CONNECTIONS)

    async def attend(stream: trio.SocketStream) -> None:
        async with stream:
            connection = h11.Connection(h11.SERVER)
            if request := await _receive(stream, connection):
                await handler(request, Reply(stream, connection))
        places.release()

    async with trio.open_nursery() as nursery:
        while True:
            await places.acquire()
            nursery.start_soon(attend, await listener.accept())


async def _receive(stream: trio.abc.Stream, connection: h11.Connection) -> Request | None:
    head, body = None, bytearray()
    with (
        trio.move_on_after(_CLIENT_SECONDS),
        contextlib.suppress(h11.RemoteProtocolError, trio.BrokenResourceError),
    ):
        while len(body) <= _BODY_BYTES:
            event = connection.next_event()
            if event is h11.NEED_DATA:
                connection.receive_data(bytes(await stream.receive_some()))
            elif isinstance(event, h11.Request) and event.method == b"POST":
                head = event
            elif isinstance(event, h11.Data):
                body += event.data
            elif isinstance(event, h11.EndOfMessage) and head:
                return Request(head.target.decode("latin-1"), list(head.headers), bytes(body))
            else:
                return None
        await Reply(stream, connection).refuse(413, "Request exceeds the maximum size")
    return None
