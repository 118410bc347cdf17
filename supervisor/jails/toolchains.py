"""The toolchains on PATH, wherever they are installed, without what sits beside them."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from sandbox import Mount
from supervisor.jails.tool_settings import without_credentials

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
_SETTINGS_IN_PREFIX = (
    *("etc/npmrc", "lib/node_modules/npm/npmrc", "conf/settings.xml", "pip.conf", "config.toml"),
)
# A Cargo home under /usr, as in Rust's container images, would show with the rest of /usr.
_SECRETS_IN_PREFIX = ("credentials", "credentials.toml")
# A version manager runs this after each install, and fails the install if it can't write shims.
_REHASHERS = ("libexec/pyenv-rehash", "libexec/rbenv-rehash", "libexec/nodenv-rehash")
# /usr/bin has too many links to follow them all, and a link within /usr needs no mount. But
# these may lead out of it, or to a prefix with settings.
_MAIN_PROGRAMS = ("python", "python3", "uv", "node", "npm", "go", "cargo", "java", "mvn", "gradle")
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
    # The programs in node_modules/.bin are links and wrappers for the packages beside it.
    wanted.update(f.parent for f in programs if f.parts[-2:] == ("node_modules", ".bin"))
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
    covered = _covered_files(programs, prefixes, shown)
    for number, (place, path) in enumerate(_places_of(covered, mounts).items()):
        if not _under(place, [checkout]):
            stand_in = nothing if path.is_dir() else _stand_in(path, stand_ins / str(number))
            mounts.append(Mount(stand_in, place))
    return mounts


def _places_of(paths: Iterable[Path], mounts: list[Mount]) -> dict[Path, Path]:
    """Each place at which a jail would see one of `paths`, which links can make several."""
    views = [*mounts, Mount(Path("/usr"), Path("/usr"))]
    return {
        view.target / real.relative_to(view.source): path
        for path in sorted(paths)
        for real in [Path(os.path.realpath(path))]
        for view in views
        if _under(real, [view.source])
    }


def _stand_in(path: Path, file: Path) -> Path:
    if str(path).endswith(_REHASHERS):
        file.write_text("#!/bin/sh\n")
        file.chmod(0o755)
    else:
        is_settings = any(path.name == Path(name).name for name in _SETTINGS_IN_PREFIX)
        file.write_bytes((is_settings and without_credentials(path)) or b"")
        file.chmod(0o644)
    return file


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
        targets = [
            Path(os.path.realpath(link))
            for name in _MAIN_PROGRAMS
            if os.path.islink(link := f"{real}/{name}")
        ]
        if real not in (Path("/usr/bin"), Path("/usr/sbin")):
            targets += _link_targets(real)
        for target in targets:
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


def _covered_files(programs: set[Path], prefixes: set[Path], shown: set[Path]) -> set[Path]:
    installs = [install for prefix in prefixes for install in _entries(prefix / "versions")]
    found = {
        prefix / name
        for prefix in (*prefixes, *map(Path, installs))
        for name in (*_SETTINGS_IN_PREFIX, *_SECRETS_IN_PREFIX, *_REHASHERS)
        if _has(prefix, name)
    }
    for folder in programs:
        if _under(folder, shown):
            found.update(
                Path(entry)
                for entry in _entries(folder)
                if _PRIVATE_NAME.search(entry.name) and not entry.is_symlink()
                if entry.is_dir() or entry.name.startswith(".") or not os.access(entry, os.X_OK)
            )
    return found


def _has(prefix: Path, name: str) -> bool:
    return os.path.exists(prefix / name)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _under(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.parts[: len(folder.parts)] == folder.parts for folder in folders)
