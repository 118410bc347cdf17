"""All that a command's jail gets from this machine and from the settings."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from sandbox import Jail, Limits, Mount
from supervisor.errors import RunError
from supervisor.jails import environment
from supervisor.jails.allowed_hosts import AllowedHosts
from supervisor.jails.environment import Network
from supervisor.jails.toolchains import toolchain_mounts
from supervisor.keys import Keys
from supervisor.scratch import Scratch
from supervisor.settings import Settings

_MIB = 1024**2


@dataclass(frozen=True)
class Machine:
    checkout: Path
    mounts: tuple[Mount, ...]
    granted_paths: tuple[Path, ...]  # What the `mounts` setting names, in the checkout or not.
    granted_variables: dict[str, str]
    allowed_hosts: AllowedHosts
    limits: Limits

    def jail(self, tree_mounts: Iterable[Mount], network: Network) -> Jail:
        has_proxy = network == "proxy" or (network == "offline" and self.allowed_hosts.has_remote)
        ports = (*([environment.PROXY_PORT] if has_proxy else []), *self.allowed_hosts.local_ports)
        return Jail(
            mounts=(*self.mounts, *tree_mounts),
            env=environment.environment(network, self.granted_variables, has_proxy),
            cwd=self.checkout,
            limits=self.limits,
            host_network=network in environment.INSTALLING,
            listen_ports=() if network in environment.INSTALLING else ports,
        )

    def shows(self, path: Path) -> bool:
        targets = (Path("/usr"), *(mount.target for mount in self.mounts))
        sources = (Path("/usr"), *(mount.source for mount in self.mounts))
        return any(
            path.is_relative_to(target) and os.path.lexists(source / path.relative_to(target))
            for target, source in zip(targets, sources, strict=True)
        )


def survey(
    settings: Settings, keys: Keys, checkout: Path, venvs: list[Path], scratch: Scratch, etc: Mount
) -> Machine:
    """`venvs` are the checkout's own, whose interpreters may live anywhere."""
    granted = tuple(_granted_path(entry, checkout) for entry in settings.mounts)
    variables = environment.granted(settings.env, keys.values())
    outside = [Mount(p.resolve(), p) for p in granted if not p.is_relative_to(checkout)]
    # A CA bundle may lie in a part of /etc that ours leaves out.
    in_etc = [path for path in _paths_in(environment.PATH_VARIABLES) if path.is_relative_to("/etc")]
    outside += [
        Mount(path.resolve(), path)
        for path in dict.fromkeys(in_etc)
        if os.path.isfile(path) and not os.path.lexists(etc.source / path.relative_to("/etc"))
    ]
    for mount in outside:
        _make_room_in_etc(mount, etc)
    folders = [*_program_folders(checkout), *(venv / "bin" for venv in venvs)]
    tools = toolchain_mounts(folders, _tool_files(), checkout, scratch.folder("stand-ins"))
    tools = [t for t in tools if not any(t.target.is_relative_to(m.target) for m in outside)]
    limits = Limits(settings.check_timeout_minutes * 60, disk_bytes=settings.max_disk_mb * _MIB)
    if settings.max_memory_mb:
        limits = replace(limits, memory_bytes=settings.max_memory_mb * _MIB)
    hosts = AllowedHosts(settings.allowed_hosts)
    return Machine(checkout, (etc, *tools, *outside), granted, variables, hosts, limits)


def _program_folders(checkout: Path) -> list[Path]:
    on_path = [Path(os.path.normpath(entry)) for entry in os.get_exec_path()]
    prefixes = [*_paths_in(environment.PREFIX_VARIABLES), Path(sys.base_prefix)]
    folders = [*on_path, *(prefix / "bin" for prefix in prefixes)]
    # The checkout may be at a stranger's commit, and its links must not choose what is mounted.
    return [f for f in folders if f.is_absolute() and not f.resolve().is_relative_to(checkout)]


def _tool_files() -> list[Path]:
    rustup = environment.rustup_home()
    return [
        *_paths_in(environment.PATH_VARIABLES),
        # rustup insists on the last three being there, even when it only starts a tool.
        *(rustup / n for n in ("toolchains", "settings.toml", "update-hashes", "downloads", "tmp")),
        environment.uv_pythons(),
    ]


def _paths_in(variables: Iterable[str]) -> list[Path]:
    return [Path(value) for name in variables if os.path.isabs(value := os.environ.get(name, ""))]


def _granted_path(entry: str, checkout: Path) -> Path:
    path = Path(os.path.normpath(checkout / os.path.expanduser(entry)))
    if not os.path.exists(path):
        raise RunError(f"`mounts` names {path}, which does not exist: correct it or take it out.")
    if path == checkout or len(path.parts) < 2 or path.parts[1] in ("proc", "dev"):
        raise RunError(f"`mounts` cannot give all of {path}: name the files or folders needed.")
    return path


def _make_room_in_etc(mount: Mount, etc: Mount) -> None:
    """Our /etc is read-only by the time bwrap needs a mount point in it."""
    if mount.target.is_relative_to(etc.target):
        point = etc.source / mount.target.relative_to(etc.target)
        point.parent.mkdir(parents=True, exist_ok=True)
        if mount.source.is_dir():
            point.mkdir(exist_ok=True)
        elif not os.path.lexists(point):
            point.touch()
