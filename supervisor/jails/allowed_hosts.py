"""What `allowed_hosts` lets a jail reach."""

import ipaddress
import socket
from collections.abc import Sequence

import psutil

WEB_PORTS = (80, 443)
_LOCAL_NAMES = ("localhost", "127.0.0.1")
# Their last 32 bits are an IPv4 address: mapped, NAT64 and compatible.
_CARRIERS_OF_IPV4 = tuple(map(ipaddress.IPv6Network, ("::ffff:0:0/96", "64:ff9b::/96", "::/96")))


class AllowedHosts:
    def __init__(self, entries: Sequence[str]) -> None:
        self._remote: list[tuple[str, int]] = []
        local = []
        for name, _, port in (entry.partition(":") for entry in entries):
            if name in _LOCAL_NAMES:
                local.append(int(port))
            else:
                self._remote += [(name, each) for each in ([int(port)] if port else WEB_PORTS)]
        self.local_ports = tuple(dict.fromkeys(local))
        self.has_remote = bool(self._remote)

    def names(self, host: str) -> bool:
        return any(self.permits(host, port) for _, port in self._remote)

    def permits(self, host: str, port: int) -> bool:
        if host in _LOCAL_NAMES:
            return port in self.local_ports
        return any(
            port == allowed and (host == name or (name[0] == "*" and host.endswith(name[1:])))
            for name, allowed in self._remote
        )

    def permits_address(self, address: str, port: int) -> bool:
        """Whoever controls an allowed name could point it at this machine or its network."""
        ip = ipaddress.ip_address(address)
        if str(ip) in ("127.0.0.1", "::1"):
            return port in self.local_ports
        if isinstance(ip, ipaddress.IPv6Address):
            if any(ip in network for network in _CARRIERS_OF_IPV4):
                ip = ipaddress.IPv4Address(ip.packed[-4:])
            elif ip.is_site_local or ip.is_reserved or ip.sixtofour or ip.teredo:
                return False
        if (str(ip), port) in self._remote:
            return True
        return ip.is_global and not ip.is_multicast and str(ip) not in _own_addresses()


def _own_addresses() -> set[str]:
    return {
        each.address
        for addresses in psutil.net_if_addrs().values()
        for each in addresses
        if each.family in (socket.AF_INET, socket.AF_INET6)
    }
