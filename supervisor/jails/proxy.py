"""The only way out of an offline jail: the hosts and local ports in `allowed_hosts`."""

import contextlib
import re
import socket
from urllib.parse import SplitResult, urlsplit

import h11
import trio

from supervisor.jails.allowed_hosts import WEB_PORTS, AllowedHosts
from supervisor.jails.environment import PROXY_PORT
from supervisor.jails.outer_proxy import OuterProxy, outer_proxy

_HOST = re.compile(r"[a-z0-9_.-]{1,253}")
_MOST_CONNECTIONS = 256
_MOST_HOSTS_KEPT = 20
_CONNECT_SECONDS = 30
_REFUSAL = b"HTTP/1.1 403 Not in allowed_hosts\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
_NO_ANSWER = b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
_BROKEN = (OSError, trio.BrokenResourceError, trio.ClosedResourceError, trio.TooSlowError)


class Proxy:
    """Serves one jail's listeners, and remembers what it refused."""

    def __init__(self, allowed: AllowedHosts) -> None:
        self.refused: list[str] = []
        self.served: list[str] = []
        self._allowed = allowed
        self._room = trio.Semaphore(_MOST_CONNECTIONS)

    async def serve(self, listener: socket.socket) -> None:
        port = listener.getsockname()[1]
        accepting = trio.SocketListener(trio.socket.from_stdlib_socket(listener))
        async with trio.open_nursery() as nursery:
            while True:
                await self._room.acquire()
                nursery.start_soon(self._attend, await accepting.accept(), port)

    async def _attend(self, client: trio.SocketStream, port: int) -> None:
        try:
            with contextlib.suppress(*_BROKEN, h11.ProtocolError, ValueError):
                if port == PROXY_PORT:
                    await self._proxy(client)
                else:
                    await _splice(client, await trio.open_tcp_stream("localhost", port))
        finally:
            client.socket.close()
            self._room.release()

    async def _proxy(self, client: trio.SocketStream) -> None:
        http = h11.Connection(h11.SERVER)
        if not isinstance(request := await _next_event(http, client), h11.Request):
            return
        tunnel = request.method == b"CONNECT"
        url = urlsplit(("//" if tunnel else "") + request.target.decode("ascii"))
        host, port = (url.hostname or "").rstrip("."), url.port or 80
        if not _HOST.fullmatch(host) or url.scheme not in ("", "http"):
            return
        # Not even looked up unless it is allowed: a name alone can carry data out.
        if not self._allowed.permits(host, port):
            _note(self.refused, host, port)
            await client.send_all(_REFUSAL)
            return
        try:
            outer = outer_proxy("https" if tunnel else "http", host, port)
            with trio.fail_after(_CONNECT_SECONDS):
                server = await self._connect(host, port, outer)
        except (OSError, trio.TooSlowError):
            await client.send_all(_NO_ANSWER)
            return
        if server is None:
            await client.send_all(_REFUSAL)
            return
        _note(self.served, host, port)
        with server.socket:
            if not tunnel:
                await _forward(http, _rewritten(request, url, outer), client, server)
                return
            try:
                with trio.fail_after(_CONNECT_SECONDS):
                    early = await outer.tunnel(server, host, port) if outer else b""
            except (*_BROKEN, h11.ProtocolError):
                await client.send_all(_NO_ANSWER)
                return
            await client.send_all(b"HTTP/1.1 200 Connected\r\n\r\n" + early)
            await server.send_all(http.trailing_data[0])
            await _splice(client, server)

    async def _connect(
        self, host: str, port: int, outer: OuterProxy | None
    ) -> trio.SocketStream | None:
        try:
            found = await trio.socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except socket.gaierror:
            if outer is None:
                raise
            found = []  # On such networks, often only the outer proxy can look names up.
        addresses = [str(info[4][0]) for info in found]
        permitted = [a for a in addresses if self._allowed.permits_address(a, port)]
        # The outer proxy picks the address itself, so each must do.
        if (others := [a for a in addresses if a not in permitted]) and (outer or not permitted):
            _note(self.refused, min(others, key=lambda address: ":" in address), port)
            return None
        if outer:
            return await trio.open_tcp_stream(outer.host, outer.port)
        for address in permitted:
            with contextlib.suppress(OSError):
                return await trio.open_tcp_stream(address, port)
        raise OSError(f"{host} does not answer")


def _note(hosts: list[str], host: str, port: int) -> None:
    entry = host if port in WEB_PORTS else f"{host}:{port}"
    if entry not in hosts and len(hosts) < _MOST_HOSTS_KEPT:
        hosts.append(entry)


def _rewritten(request: h11.Request, url: SplitResult, outer: OuterProxy | None) -> h11.Request:
    """Built from the host that was checked, so that no other parser can read another into it."""
    place = f"{url.hostname}:{url.port}" if url.port else str(url.hostname)
    ours = [(b"host", place.encode()), (b"connection", b"close"), *(outer.headers if outer else [])]
    dropped = (*dict(ours), b"expect", b"upgrade", b"proxy-connection")
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    theirs = [header for header in request.headers if header[0] not in dropped]
    if b"transfer-encoding" in dict(theirs):
        theirs = [header for header in theirs if header[0] != b"content-length"]
    target = f"http://{place}{target}" if outer else target
    return h11.Request(method=request.method, target=target, headers=ours + theirs)


async def _forward(
    http: h11.Connection, head: h11.Request, client: trio.SocketStream, server: trio.SocketStream
) -> None:
    """One request and no more, since the next one may be for another host."""
    onward = h11.Connection(h11.CLIENT)
    await server.send_all(onward.send(head))
    while isinstance(event := await _next_event(http, client), h11.Data):
        await server.send_all(onward.send(event))
    await server.send_all(onward.send(h11.EndOfMessage()))
    async for chunk in server:
        await client.send_all(chunk)


async def _next_event(http: h11.Connection, client: trio.SocketStream) -> object:
    while (event := http.next_event()) is h11.NEED_DATA:
        http.receive_data(await client.receive_some())
    return event


async def _splice(client: trio.SocketStream, server: trio.SocketStream) -> None:
    async def relay(source: trio.SocketStream, sink: trio.SocketStream) -> None:
        try:
            async for chunk in source:
                await sink.send_all(chunk)
            await sink.send_eof()
        except _BROKEN:
            nursery.cancel_scope.cancel()

    with server.socket:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(relay, client, server)
            nursery.start_soon(relay, server, client)
