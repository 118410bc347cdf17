"""Confirms which of the hosts and paths in a failed command's output the jail really lacked."""

import os
import shutil
from pathlib import Path

import psutil

from gates import needs
from gates.evidence import Need
from supervisor.jails.allowed_hosts import AllowedHosts
from supervisor.jails.commands import CommandResult
from supervisor.jails.environment import Network
from supervisor.jails.machine import Machine
from supervisor.jails.places import HOME, OURS
from supervisor.jails.private_files import may_be_private
from supervisor.trees.checkout import Checkout
from supervisor.trees.layer import Layer, is_build_output

_OWN_IN_EVERY_JAIL = ("proc", "dev", "sys", "bin", "sbin", "lib", "lib64")
_MOST = 5


async def missing_access(
    ran: CommandResult, network: Network, machine: Machine, checkout: Checkout, layer: Layer
) -> tuple[Need, ...]:
    if ran.green or ran.outcome.limit:
        return ()
    found = [] if machine.has_hosts_network(network) else _network_needs(ran, network, machine)
    paths = [*_programs(ran.output.tail, machine)]
    paths += await _paths(ran.output.tail, machine, checkout, layer)
    return tuple(dict.fromkeys([*found, *(Need("mounts", path) for path in paths)]))[:_MOST]


def _network_needs(ran: CommandResult, network: Network, machine: Machine) -> list[Need]:
    hosts = _hosts(ran, network, machine.reachable(network))
    return [Need("allowed_hosts", host) for host in hosts]


def _hosts(ran: CommandResult, network: Network, allowed: AllowedHosts) -> list[str]:
    output = ran.output.tail
    # A refusal that the output does not speak of was some tool's telemetry.
    spoken_of = needs.met_the_proxy(output) or needs.wants_network(output) or network == "setup"
    refused = list(filter(needs.is_worth_allowing, ran.refused_hosts)) if spoken_of else []
    unreached = refused or [
        f"localhost:PORT, a tunnel to {host}, whose client ignores the proxy"
        if allowed.names(host)
        else host
        for host in needs.hosts(output)
    ]
    ports = set(needs.local_ports(output)) - set(allowed.local_ports)
    if ports:
        listeners = (each for each in psutil.net_connections("tcp") if each.status == "LISTEN")
        ports &= {listener.laddr.port for listener in listeners if listener.laddr}
    return [*unreached, *(f"localhost:{port}" for port in sorted(ports))]


def _programs(output: str, machine: Machine) -> list[str]:
    """Programs that were not found, and that the user's own shell would find."""
    found = [Path(path) for name in needs.programs(output) if (path := shutil.which(name))]
    return [_as_setting(path) for path in found if _is_hidden(path, machine)]


def _as_setting(path: Path) -> str:
    home = Path.home()
    return f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)


async def _paths(output: str, machine: Machine, checkout: Checkout, layer: Layer) -> list[str]:
    inside, outside = [], []
    for word in needs.paths(output):
        path = Path(os.path.normpath(checkout.root / word))
        if path.is_relative_to(HOME):
            if not os.path.lexists(layer.parts["home"] / "home" / path.relative_to(HOME)):
                path = Path.home() / path.relative_to(HOME)
            if os.path.exists(path) and path != Path.home():
                outside.append(f"~/{path.relative_to(Path.home())}")
        elif not os.path.exists(path) or checkout.root.is_relative_to(path):
            continue
        elif path.is_relative_to(checkout.root):
            name = str(path.relative_to(checkout.root))
            # To mount what an earlier build left would let it stand in for the change.
            if not (part := layer.part_of(f"tree/{name}")):
                inside += [] if is_build_output(name) else [name]
            elif may_be_private(name) and not os.path.lexists(layer.parts[part] / "tree" / name):
                outside.append(name)
        elif _is_hidden(path, machine):
            outside.append(str(path))
    return [*outside, *sorted(await checkout.ignored(inside))]


def _is_hidden(path: Path, machine: Machine) -> bool:
    if not path.is_absolute() or path.is_relative_to(machine.checkout):
        return False
    if len(path.parts) < 3 or path.parts[1] in _OWN_IN_EVERY_JAIL or path.is_relative_to(OURS):
        return False
    return not machine.shows(path) and not any(
        m.target.is_relative_to(path) for m in machine.mounts
    )
