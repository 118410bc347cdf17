"""The only way out of an offline jail: the hosts and local ports in `allowed_hosts`."""

import contextlib
import ipaddress
import socket
from collections.abc import Sequence
from urllib.parse import urlsplit

import h11
import trio

from supervisor.jails.environment import PROXY_PORT

_WEB_PORTS = (80, 443)
_LOCAL_NAMES = ("localhost", "127.0.0.1")
_MOST_CONNECTIONS = 256
_MOST_REFUSALS_KEPT = 20
_CONNECT_SECONDS = 30
_REFUSAL = b"HTTP/1.1 403 Not in allowed_hosts\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
_BROKEN = (OSError, trio.BrokenResourceError, trio.ClosedResourceError, trio.TooSlowError)


class AllowedHosts:
    def __init__(self, entries: Sequence[str]) -> None:
        self._remote: list[tuple[str, int]] = []
        local = []
        for name, _, port in (entry.partition(":") for entry in entries):
            if name in _LOCAL_NAMES:
                local.append(int(port))
            else:
                self._remote += [(name, each) for each in ([int(port)] if port else _WEB_PORTS)]
        self.local_ports = tuple(dict.fromkeys(local))
        self.has_remote = bool(self._remote)

    def permits(self, host: str, port: int) -> bool:
        return any(
            port == allowed and (host == name or (name[0] == "*" and host.endswith(name[1:])))
            for name, allowed in self._remote
        )

    def permits_address(self, address: str, port: int) -> bool:
        """Whoever controls an allowed name could point it at this machine or its network."""
        ip = ipaddress.ip_address(address)
        ip = getattr(ip, "ipv4_mapped", None) or ip
        if ip.is_loopback and port in self.local_ports:
            return True
        return (ip.is_global and not ip.is_multicast) or (str(ip), port) in self._remote


class Proxy:
    """Serves one jail's listeners, and remembers what it refused."""

    def __init__(self, allowed: AllowedHosts) -> None:
        self.refused: list[str] = []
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
        while (request := http.next_event()) is h11.NEED_DATA:
            http.receive_data(await client.receive_some())
        if not isinstance(request, h11.Request):
            return
        tunnel = request.method == b"CONNECT"
        url = urlsplit(("//" if tunnel else "") + request.target.decode("ascii"))
        server = await self._connect((url.hostname or "").rstrip("."), url.port or 80)
        if server is None:
            await client.send_all(_REFUSAL)
            return
        with server.socket:
            if tunnel:
                await client.send_all(b"HTTP/1.1 200 Connected\r\n\r\n")
            else:
                # One request a connection, since the next one may be for another host.
                ours = [(b"host", url.netloc.encode()), (b"connection", b"close")]
                theirs = [h for h in request.headers if h[0] not in dict(ours)]
                target = (url.path or "/") + (f"?{url.query}" if url.query else "")
                head = h11.Request(method=request.method, target=target, headers=ours + theirs)
                await server.send_all(h11.Connection(h11.CLIENT).send(head))
            await server.send_all(http.trailing_data[0])
            await _splice(client, server)

    async def _connect(self, host: str, port: int) -> trio.SocketStream | None:
        # Not even looked up unless it is allowed: a name alone can carry data out.
        if not self._allowed.permits(host, port):
            self._refuse(host, port)
            return None
        with trio.fail_after(_CONNECT_SECONDS):
            found = await trio.socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            addresses = [str(info[4][0]) for info in found]
            permitted = [a for a in addresses if self._allowed.permits_address(a, port)]
            for address in permitted:
                with contextlib.suppress(OSError):
                    return await trio.open_tcp_stream(address, port)
        if permitted:
            raise OSError(f"{host} does not answer")
        self._refuse(addresses[0], port)
        return None

    def _refuse(self, host: str, port: int) -> None:
        entry = host if port in _WEB_PORTS else f"{host}:{port}"
        if entry not in self.refused and len(self.refused) < _MOST_REFUSALS_KEPT:
            self.refused.append(entry)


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
