"""The proxy that the supervisor's own environment names, as on a company's network."""

import base64
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

import h11
import trio


@dataclass(frozen=True)
class OuterProxy:
    host: str
    port: int
    headers: list[tuple[bytes, bytes]] = field(repr=False)  # Its login, which no jail sees.

    async def tunnel(self, stream: trio.SocketStream, host: str, port: int) -> bytes:
        """Ask it for a tunnel, and return what has come through that already."""
        http, target = h11.Connection(h11.CLIENT), f"{host}:{port}".encode()
        headers = [(b"host", target), *self.headers]
        await stream.send_all(
            http.send(h11.Request(method="CONNECT", target=target, headers=headers))
        )
        while (reply := http.next_event()) is h11.NEED_DATA:
            http.receive_data(await stream.receive_some())
        if not isinstance(reply, h11.Response) or not 200 <= reply.status_code < 300:
            raise OSError(f"the outer proxy gives no tunnel to {host}")
        return http.trailing_data[0]


def outer_proxy(scheme: str, host: str, port: int) -> OuterProxy | None:
    import urllib.request  # Slow to import, and most runs never get here.

    proxies = urllib.request.getproxies()
    address = proxies.get(scheme) or proxies.get("all")
    if not address or host in ("localhost", "127.0.0.1"):
        return None
    if urllib.request.proxy_bypass(f"{host}:{port}"):
        return None
    url = urlsplit(address if "://" in address else f"http://{address}")
    if url.scheme != "http" or not url.hostname:
        raise OSError("only an http:// proxy can be used")
    headers = []
    if url.username:
        login = f"{unquote(url.username)}:{unquote(url.password or '')}".encode()
        headers.append((b"proxy-authorization", b"Basic " + base64.b64encode(login)))
    return OuterProxy(url.hostname, url.port or 80, headers)
