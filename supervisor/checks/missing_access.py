"""Confirms which of the hosts and paths in a failed command's output the jail really lacked."""

import os
from pathlib import Path

import psutil

from gates import needs
from gates.evidence import Need
from supervisor.jails.commands import CommandResult
from supervisor.jails.environment import INSTALLING, Network
from supervisor.jails.machine import Machine
from supervisor.jails.places import HOME, OURS
from supervisor.trees.checkout import Checkout
from supervisor.trees.layer import Layer, is_build_output

_OWN_IN_EVERY_JAIL = ("proc", "dev", "sys", "bin", "sbin", "lib", "lib64")
_MOST = 5


async def missing_access(
    ran: CommandResult, network: Network, machine: Machine, checkout: Checkout, layer: Layer
) -> tuple[Need, ...]:
    if ran.green or ran.outcome.limit:
        return ()
    hosts = [] if network in INSTALLING else _hosts(ran, machine)
    paths = await _paths(ran.output.tail, machine, checkout, layer)
    found = [*(Need("allowed_hosts", host) for host in hosts), *(Need("mounts", p) for p in paths)]
    return tuple(dict.fromkeys(found))[:_MOST]


def _hosts(ran: CommandResult, machine: Machine) -> list[str]:
    output = ran.output.tail
    # A refusal that the output does not speak of was some tool's telemetry.
    spoken_of = needs.met_the_proxy(output) or needs.wants_network(output)
    refused = list(filter(needs.can_exist, ran.refused_hosts)) if spoken_of else []
    unreached = refused or [
        f"localhost:PORT, a tunnel to {host}, whose client ignores the proxy"
        if machine.allowed_hosts.names(host)
        else host
        for host in needs.hosts(output)
    ]
    ports = set(needs.local_ports(output)) - set(machine.allowed_hosts.local_ports)
    if ports:
        listeners = (each for each in psutil.net_connections("tcp") if each.status == "LISTEN")
        ports &= {listener.laddr.port for listener in listeners if listener.laddr}
    return [*unreached, *(f"localhost:{port}" for port in sorted(ports))]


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
            if not layer.part_of(f"tree/{name}") and not is_build_output(name):
                inside.append(name)
        elif _is_hidden(path, machine):
            outside.append(str(path))
    return [*outside, *sorted(await checkout.ignored(inside))]


def _is_hidden(path: Path, machine: Machine) -> bool:
    if len(path.parts) < 3 or path.parts[1] in _OWN_IN_EVERY_JAIL or path.is_relative_to(OURS):
        return False
    return not machine.shows(path) and not any(
        m.target.is_relative_to(path) for m in machine.mounts
    )
