"""All that a command's jail gets from this machine and from the settings."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from sandbox import Jail, Limits, Mount
from supervisor.errors import RunError
from supervisor.jails import environment, registries
from supervisor.jails.allowed_hosts import AllowedHosts
from supervisor.jails.environment import Network
from supervisor.jails.etc import system_settings
from supervisor.jails.home import users_settings
from supervisor.jails.programs import named_programs
from supervisor.jails.proxy import Proxy
from supervisor.jails.toolchains import is_program, toolchain_mounts
from supervisor.keys import Keys
from supervisor.scratch import Scratch
from supervisor.settings import Settings

_MIB = 1024**2


@dataclass(frozen=True)
class Machine:
    """The view of this machine that commands get."""

    checkout: Path
    mounts: tuple[Mount, ...]
    granted_paths: tuple[Path, ...]  # What the `mounts` setting names, in the checkout or not.
    granted_variables: dict[str, str]
    settings: Settings
    registries: tuple[str, ...]  # The usual ones and the user's own.
    limits: Limits

    def reachable(self, network: Network) -> AllowedHosts:
        registries = self.registries if network in environment.INSTALLING else ()
        hosts = (*self.settings.allowed_hosts, *registries)
        return AllowedHosts(hosts, any_public=network == "setup")

    def has_hosts_network(self, network: Network) -> bool:
        return network in environment.INSTALLING and self.settings.setup_network == "host"

    def proxy(self, network: Network) -> Proxy:
        return Proxy(self.reachable(network), {**os.environ, **_typed(self.settings)})

    def jail(self, tree_mounts: Iterable[Mount], network: Network) -> Jail:
        hosts, is_open = self.reachable(network), self.has_hosts_network(network)
        has_proxy = not is_open and (network != "offline" or hosts.has_remote)
        ports = (*([environment.PROXY_PORT] if has_proxy else []), *hosts.local_ports)
        return Jail(
            mounts=(*self.mounts, *tree_mounts),
            env=environment.environment(network, self.granted_variables, has_proxy),
            cwd=self.checkout,
            limits=self.limits,
            host_network=is_open,
            listen_ports=() if is_open else ports,
        )

    def shows(self, path: Path) -> bool:
        """Whether a jail has the host's `path`."""
        views = (Mount(Path("/usr"), Path("/usr")), *self.mounts)
        return any(
            os.path.lexists(view.source / path.relative_to(view.target))
            for view in views
            if path.is_relative_to(view.target)
        )


def survey(
    settings: Settings, keys: Keys, checkout: Path, venvs: list[Path], scratch: Scratch, etc: Mount
) -> Machine:
    """`venvs` are the checkout's own, whose interpreters may live anywhere."""
    granted = tuple(_granted_path(entry, checkout) for entry in settings.mounts)
    variables = environment.granted(settings.env, keys.values())
    folders = [*_program_folders(checkout), *(venv / "bin" for venv in venvs)]
    # A program on PATH comes with what it links to, as if a check had named it.
    programs = [p for p in granted if p.parent in folders and p.is_symlink() and is_program(p)]
    outside = [
        Mount(path.resolve(), path)
        for path in granted
        if not path.is_relative_to(checkout) and path not in programs
    ]
    # A CA bundle may lie in a part of /etc that ours leaves out.
    in_etc = [path for path in _paths_in(environment.PATH_VARIABLES) if path.is_relative_to("/etc")]
    outside += [
        Mount(path.resolve(), path)
        for path in dict.fromkeys(in_etc)
        if os.path.isfile(path) and not os.path.lexists(etc.source / path.relative_to("/etc"))
    ]
    named = named_programs(settings.typed_commands) | {p.name for p in programs}
    stand_ins = scratch.folder("stand-ins")
    tools = toolchain_mounts(folders, named, _tool_files(), checkout, stand_ins)
    tools = [t for t in tools if not any(t.target.is_relative_to(m.target) for m in outside)]
    ours = [etc, *(m for m in tools if m.source.parent == stand_ins and m.source.is_dir())]
    for mount in (*tools, *outside, Mount(checkout, checkout)):
        _make_room(mount, ours)
    files = [*users_settings().values(), *system_settings().values()]
    files += [file.read_bytes() for file in stand_ins.iterdir() if file.is_file()]
    hosts = (
        *registries.USUAL,
        *registries.configured(files, environment.inherited() | _typed(settings)),
    )
    limits = Limits(settings.check_timeout_minutes * 60, disk_bytes=settings.max_disk_mb * _MIB)
    if settings.max_memory_mb:
        limits = replace(limits, memory_bytes=settings.max_memory_mb * _MIB)
    mounts = (etc, *tools, *outside)
    return Machine(checkout, mounts, granted, variables, settings, hosts, limits)


def _typed(settings: Settings) -> dict[str, str]:
    """The variables that the user gave. A repository's own must not open the user's network."""
    return environment.granted(settings.typed_env, ())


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


def _make_room(mount: Mount, our_folders: list[Mount]) -> None:
    """The folders that we fill are read-only by the time bwrap needs a mount point in one."""
    for folder in our_folders:
        if folder.target in mount.target.parents:
            point = folder.source / mount.target.relative_to(folder.target)
            point.parent.mkdir(parents=True, exist_ok=True)
            if not os.path.lexists(point):
                point.mkdir() if mount.source.is_dir() else point.touch()
