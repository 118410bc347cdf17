"""How the supervisor reaches a host for a jail, and the record of what the jail asked for."""

import contextlib
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field

import trio

from supervisor.jails.allowed_hosts import WEB_PORTS, AllowedHosts, place_of
from supervisor.jails.outer_proxy import OuterProxy, outer_proxy

CONNECT_SECONDS = 30
_SECONDS_FOR_ONE_ADDRESS = 10
_MOST_HOSTS_KEPT = 20


@dataclass
class Traffic:
    """What the proxy saw of one jail. Hosts are written as `allowed_hosts` takes them."""

    served: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    met_unusable_proxy: bool = False


def note(hosts: list[str], host: str, port: int) -> None:
    entry = host if port in WEB_PORTS else f"{host}:{port}"
    if entry not in hosts and len(hosts) < _MOST_HOSTS_KEPT:
        hosts.append(entry)


class RefusedError(Exception):
    """The jail may not reach the host or address that is this error's text."""


@dataclass(frozen=True)
class Route:
    """The way to a host that a jail may reach: its checked addresses, or an outer proxy."""

    addresses: list[str]
    port: int
    outer: OuterProxy | None

    async def connect(self) -> trio.SocketStream:
        if self.outer:
            return await trio.open_tcp_stream(self.outer.host, self.outer.port)
        for address in self.addresses:
            with contextlib.suppress(OSError), trio.move_on_after(_SECONDS_FOR_ONE_ADDRESS):
                return await trio.open_tcp_stream(address, self.port)
        raise OSError("no address answers")


async def find_route(
    allowed: AllowedHosts, variables: Mapping[str, str], scheme: str, host: str, port: int
) -> Route:
    """Raises `RefusedError` unless `allowed` permits it. `variables` may name an outer proxy."""
    # Not even looked up unless it is allowed: a name alone can carry data out.
    if not allowed.permits(host, port):
        raise RefusedError(host)
    outer = outer_proxy(variables, scheme, host, port)
    try:
        found = await trio.socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except socket.gaierror:
        if outer is None:
            raise
        # Often only the outer proxy can look names up. We can't then tell that a host is public.
        if not allowed.lists(host, port):
            raise RefusedError(host) from None
        found = []
    addresses = list(dict.fromkeys(str(info[4][0]) for info in found))
    permitted = [a for a in addresses if allowed.permits_address(host, a, port)]
    # The outer proxy picks the address itself, so each must do.
    if (others := [a for a in addresses if a not in permitted]) and (outer or not permitted):
        raise RefusedError(others[0] if place_of(others[0]) == "link-local" else host)
    return Route(permitted, port, outer)
