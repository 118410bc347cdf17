"""The only way out of a jail: an HTTP proxy and forwarded local ports, served by the supervisor."""

import contextlib
import re
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import SplitResult, urlsplit

import h11
import trio

from supervisor.jails.allowed_hosts import WEB_PORTS, AllowedHosts, place_of
from supervisor.jails.environment import PROXY_PORT
from supervisor.jails.outer_proxy import OuterProxy, UnusableProxyError, outer_proxy
from supervisor.jails.streams import BROKEN, answer, next_event, splice

_HOST = re.compile(r"[a-z0-9_.-]{1,253}")
_MOST_CONNECTIONS = 256
_MOST_HOSTS_KEPT = 20
_CONNECT_SECONDS = 30
_SECONDS_FOR_ONE_ADDRESS = 10


@dataclass
class Traffic:
    """What the proxy saw of one jail. Hosts are written as `allowed_hosts` takes them."""

    served: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    met_unusable_proxy: bool = False


class _RefusedError(Exception):
    """The jail may not reach the host that it asked for."""


class _LimitedListener(trio.abc.Listener[trio.SocketStream]):
    """Accepts only while there is room, so that no jail can use up the supervisor's files."""

    def __init__(self, listener: socket.socket, room: trio.Semaphore) -> None:
        self._listener = trio.SocketListener(trio.socket.from_stdlib_socket(listener))
        self._room = room

    async def accept(self) -> trio.SocketStream:
        await self._room.acquire()
        try:
            return await self._listener.accept()
        except BaseException:
            self._room.release()
            raise

    async def aclose(self) -> None:
        await self._listener.aclose()


class Proxy:
    """Serves one jail's listeners. `variables` may name an outer proxy to go through."""

    def __init__(self, allowed: AllowedHosts, variables: Mapping[str, str]) -> None:
        self.traffic = Traffic()
        self._allowed = allowed
        self._variables = variables
        self._room = trio.Semaphore(_MOST_CONNECTIONS)

    async def serve(self, listener: socket.socket) -> None:
        await trio.serve_listeners(self._attend, [_LimitedListener(listener, self._room)])

    async def _attend(self, client: trio.SocketStream) -> None:
        try:
            with contextlib.suppress(*BROKEN, h11.ProtocolError, ValueError):
                if (port := client.socket.getsockname()[1]) == PROXY_PORT:
                    await self._proxy(client)
                else:
                    await splice(client, await trio.open_tcp_stream("localhost", port))
        finally:
            self._room.release()

    async def _proxy(self, client: trio.SocketStream) -> None:
        http = h11.Connection(h11.SERVER)
        if not isinstance(request := await next_event(http, client), h11.Request):
            return
        tunnel = request.method == b"CONNECT"
        url = urlsplit(("//" if tunnel else "") + request.target.decode("ascii"))
        host, port = (url.hostname or "").rstrip("."), url.port or 80
        if not _HOST.fullmatch(host) or url.scheme not in ("", "http"):
            return
        try:
            # Not even looked up unless it is allowed: a name alone can carry data out.
            if not self._allowed.permits(host, port):
                raise _RefusedError(host)
            outer = outer_proxy(self._variables, "https" if tunnel else "http", host, port)
            with trio.fail_after(_CONNECT_SECONDS):
                server = await self._connect(host, port, outer)
        except _RefusedError as refusal:
            _note(self.traffic.refused, str(refusal), port)
            await answer(client, "403 Not in allowed_hosts")
            return
        except BROKEN as error:
            self.traffic.met_unusable_proxy |= isinstance(error, UnusableProxyError)
            await answer(client, "502 Bad Gateway")
            return
        _note(self.traffic.served, host, port)
        with server.socket:
            if not tunnel:
                await _forward(http, _rewritten(request, url, outer), client, server)
                return
            try:
                with trio.fail_after(_CONNECT_SECONDS):
                    early = await outer.tunnel(server, host, port) if outer else b""
            except (*BROKEN, h11.ProtocolError):
                await answer(client, "502 Bad Gateway")
                return
            await client.send_all(b"HTTP/1.1 200 Connected\r\n\r\n" + early)
            await server.send_all(http.trailing_data[0])
            await splice(client, server)

    async def _connect(self, host: str, port: int, outer: OuterProxy | None) -> trio.SocketStream:
        try:
            found = await trio.socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except socket.gaierror:
            if outer is None:
                raise
            found = []  # On such networks, often only the outer proxy can look names up.
        addresses = list(dict.fromkeys(str(info[4][0]) for info in found))
        permitted = [a for a in addresses if self._allowed.permits_address(host, a, port)]
        # The outer proxy picks the address itself, so each must do.
        if (others := [a for a in addresses if a not in permitted]) and (outer or not permitted):
            raise _RefusedError(others[0] if place_of(others[0]) == "link-local" else host)
        if outer:
            return await trio.open_tcp_stream(outer.host, outer.port)
        for address in permitted:
            with contextlib.suppress(OSError), trio.move_on_after(_SECONDS_FOR_ONE_ADDRESS):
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
    while isinstance(event := await next_event(http, client), h11.Data):
        await server.send_all(onward.send(event))
    await server.send_all(onward.send(h11.EndOfMessage()))
    async for chunk in server:
        await client.send_all(chunk)
