"""The toolchains on PATH, wherever they are installed, without what sits beside them."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from sandbox import Mount
from supervisor.jails.credentials import without_credentials

_ALWAYS_THERE = tuple(map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc")))
_PROGRAM_FOLDERS = ("bin", "sbin", "shims")
# What a program in PREFIX/bin finds in PREFIX. All else there may be private.
_BESIDE = ("bin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg")
_BESIDE_IF = {
    "bin/go": ("VERSION", "go.env", "api", "misc", "pkg", "src"),
    "bin/java": ("conf", "jmods", "jre", "release"),
    "bin/mvn": ("boot", "conf"),
    "bin/brew": ("Cellar", "opt"),
    "shims": ("shims", "versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d"),
    "conda-meta": ("conda-meta", "ssl", "go", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu"),
}
_SETTINGS_IN_PREFIX = ("etc/npmrc", "lib/node_modules/npm/npmrc", "conf/settings.xml", "pip.conf")
_PRIVATE_NAME = re.compile(r"^\.|(?i:credential|secret|token|passw|\.(env|pem|key)$|^id_)")


def toolchain_mounts(
    folders: Iterable[Path], others: Iterable[Path], checkout: Path, stand_ins: Path
) -> list[Mount]:
    """Mounts for the programs in `folders`, and for the `others` as they are.

    `stand_ins` is an empty folder, for the harmless files that cover private ones.
    """
    home = Path.home()
    programs, linked_files = _follow_links(folders)
    prefixes = {folder.parent for folder in programs if folder.name in _PROGRAM_FOLDERS}
    wanted = {*programs, *linked_files, *others}
    wanted.update(part for prefix in prefixes for part in _parts_of(prefix, home))
    wanted |= {Path(os.path.realpath(path)) for path in wanted}

    shown: set[Path] = set()
    for path in sorted(wanted, key=lambda path: len(path.parts)):
        real = Path(os.path.realpath(path))
        too_wide = home.is_relative_to(real) or checkout.is_relative_to(real) or len(real.parts) < 2
        if too_wide or real in (Path("/tmp"), home / ".local") or not os.path.exists(real):
            continue
        if not _under(path, (checkout, *_ALWAYS_THERE, *shown)) and not _under(real, [checkout]):
            shown.add(path)
    mounts = [Mount(Path(os.path.realpath(path)), path) for path in shown]

    (nothing := stand_ins / "nothing").mkdir()
    if home.is_relative_to("/usr") and home.is_dir():
        mounts.append(Mount(nothing, home))
    for number, path in enumerate(sorted(_private_files(programs, prefixes, shown))):
        if _under(path, (Path("/usr"), *shown)) and not _under(path, [checkout]):
            stand_in = nothing
            if not path.is_dir():
                is_settings = path.name in ("npmrc", "settings.xml", "pip.conf")
                stand_in = stand_ins / str(number)
                stand_in.write_bytes((is_settings and without_credentials(path)) or b"")
            mounts.append(Mount(stand_in, path))
    return mounts


def _follow_links(folders: Iterable[Path]) -> tuple[set[Path], set[Path]]:
    """The program folders, with those that their links lead to, and the lone files linked to."""
    pending = [*folders, Path("/etc/alternatives")]
    programs: set[Path] = set()
    files: set[Path] = set()
    while pending:
        folder = pending.pop()
        if folder in programs or not os.path.isdir(folder):
            continue
        programs.add(folder)
        real = Path(os.path.realpath(folder))
        pending.append(real)
        if real in (Path("/usr/bin"), Path("/usr/sbin")):
            continue  # Thousands of links, and the system's own lead to /usr or /etc/alternatives.
        for target in _link_targets(folder):
            if target.parent.name in _PROGRAM_FOLDERS:
                pending.append(target.parent)
            elif os.path.isfile(target) and os.access(target, os.X_OK):
                files.add(target)
    return programs - {Path("/etc/alternatives")}, files


def _link_targets(folder: Path) -> Iterator[Path]:
    for entry in _entries(folder):
        if entry.is_symlink():
            target = os.path.normpath(os.path.join(folder, os.readlink(entry)))
            if not target.startswith(("/usr/", "/bin/", "/lib/")):
                yield Path(target)


def _parts_of(prefix: Path, home: Path) -> list[Path]:
    if prefix == home / ".local":
        return [prefix / "lib"]
    if home.is_relative_to(prefix):
        return []
    extra = [name for sign, names in _BESIDE_IF.items() for name in names if _has(prefix, sign)]
    return [prefix / name for name in (*_BESIDE, *extra) if _has(prefix, name)]


def _private_files(programs: set[Path], prefixes: set[Path], shown: set[Path]) -> set[Path]:
    installs = [install for prefix in prefixes for install in _entries(prefix / "versions")]
    found = {
        prefix / name
        for prefix in (*prefixes, *map(Path, installs))
        for name in _SETTINGS_IN_PREFIX
        if _has(prefix, name)
    }
    for folder in programs:
        if _under(folder, shown):
            found.update(
                Path(entry)
                for entry in _entries(folder)
                if _PRIVATE_NAME.search(entry.name)
                if entry.is_dir() or entry.name.startswith(".") or not os.access(entry, os.X_OK)
            )
    return {path for path in found if not path.is_symlink()}


def _has(prefix: Path, name: str) -> bool:
    return os.path.exists(prefix / name)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _under(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.parts[: len(folder.parts)] == folder.parts for folder in folders)
