"""Tells an installed toolchain from a folder of the user's own things, and says what it is made of.

An install is a folder, its prefix, whose `bin` is on PATH or linked to. It is known by the files
that its installer leaves. A prefix without them may be anything, such as another project.
"""

import os
import re
from pathlib import Path

PROGRAM_FOLDERS = ("bin", "sbin", "shims")
# Software goes here, and people's own files don't.
SYSTEM_PLACES = tuple(
    map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/opt", "/nix", "/gnu", "/snap"))
)
# What a program in PREFIX/bin finds in PREFIX. All else there may be private.
_PARTS = ("bin", "lib", "lib64", "libexec", "include", "share")
_LIBRARIES = (
    *("ruby", "rustlib", "gradle-*.jar", "scala*.jar", "ghc-*", "ocaml", "erlang", "elixir"),
    *("perl5", "php", "R", "julia", "clang", "gcc", "swift"),
)
# The sign of each kind of install, and the parts that it has besides.
_KINDS: dict[str, tuple[str, ...]] = {
    "pyvenv.cfg": ("pyvenv.cfg",),
    "lib/p[y]*[0-9]*/os.py": (),
    **dict.fromkeys(("lib/node_modules/npm", "include/node", "bin/yarn.js"), ("package.json",)),
    **dict.fromkeys((f"lib/{name}" for name in _LIBRARIES), ()),
    "specifications/*.gemspec": ("specifications", "gems", "extensions"),
    "src/runtime/proc.go": ("VERSION", "go.env", "api", "misc", "pkg", "src"),
    "lib/jvm.cfg": ("conf", "jmods", "jre", "release"),
    "jre/lib/rt.jar": ("jre", "release"),
    "bin/mvn": ("boot", "conf"),
    "lib/kotlin-compiler.jar": ("build.txt",),
    "bin/brew": ("Cellar", "opt"),
    "bin/volta-shim": ("tools",),
    "shims": ("shims", "versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d"),
    "conda-meta": ("conda-meta", "ssl", "go", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu"),
}
# Installs with no `bin`, whose program is right in the prefix: the sign, and all the parts.
_FLAT_KINDS = {
    "host/fxr": ("dotnet", "host", "sdk", "sdk-manifests", "shared", "packs", "templates"),
    "lib/std/std.zig": ("zig", "lib"),
}
_TOOLCHAIN = re.compile(
    r"(python|pypy|pip|ruby|perl|php|lua|gcc|g\+\+|clang|clang\+\+)-?[\d.]*"
    r"|uvx?|pipx|poetry|pdm|hatch|pipenv|tox|nox|pytest|pre-commit|ruff|conda|(micro)?mamba|pixi"
    r"|node|np[mx]|pnp[mx]|yarn(pkg)?|corepack|bunx?|deno|go|gofmt|golangci-lint"
    r"|cargo(-[\w-]+)?|rust(c|up|doc|fmt)|clippy-driver|javac?|mvn|gradle|sbt|dotnet"
    r"|gem|bundler?|rake|composer|cc|c\+\+|make|cmake|ctest|ninja|meson|bazel(isk)?|just|zig"
    r"|protoc|mise|asdf|(py|rb|nod)env"
)
# Where pipx, uv and the Node package managers keep the tools that they install for a user.
_INSTALLED_TOOL = re.compile(
    r"/(pipx/venvs|uv/tools|uv/python|pypoetry/venv|lib/node_modules|global/(\d+/)?node_modules)/"
)
_INSTALLED_BINARY = ("/.cargo/bin", "/go/bin")


def parts_of(prefix: Path) -> list[Path]:
    """What a jail needs of the install at `prefix`. Nothing, if that is not an install."""
    home = Path.home()
    if home.is_relative_to(prefix) or prefix == home / ".local":
        return []
    kinds = [parts for sign, parts in _KINDS.items() if _has(prefix, sign)]
    if not kinds and not (is_system_place(prefix) and not _has(prefix, ".git")):
        return []
    names = dict.fromkeys([*_PARTS, *(name for parts in kinds for name in parts)])
    return [prefix / name for name in names if _has(prefix, name)]


def is_system_place(path: Path) -> bool:
    home = Path.home()
    is_at_home = len(home.parts) > 1 and path.is_relative_to(home)
    return not is_at_home and any(path.is_relative_to(place) for place in SYSTEM_PLACES)


def is_toolchain(name: str) -> bool:
    return bool(_TOOLCHAIN.fullmatch(name))


def was_installed(program: Path) -> bool:
    """Whether a package manager put `program` in its folder, rather than the user."""
    if _INSTALLED_TOOL.search(os.path.realpath(program)):
        return True
    if program.is_symlink():
        return False
    start = first_bytes(program)
    if start.startswith(b"\x7fELF"):
        return str(program.parent).endswith(_INSTALLED_BINARY)
    return bool(re.fullmatch(_ENTRY_POINT, start))


# All of the script that pip writes for a package's command, which leaves no room for a secret.
_ENTRY_POINT = (
    rb"#!\S+( -\w+)?\n(# -\*- coding: utf-8 -\*-\n)?(import re\n)?import sys\n"
    rb"from [\w.]+ import \w+\nif __name__ == .__main__.:\n"
    rb"( +(if |elif )?sys\.argv\[0\].*\n)+ +sys\.exit\([\w.]+\(\)\)\n"
)


def own_files(program: Path) -> list[Path]:
    """What a toolchain's `program` has under its own name in a prefix that is not an install."""
    if flat := [parts for sign, parts in _FLAT_KINDS.items() if _has(program.parent, sign)]:
        return [program.parent / name for name in flat[0] if program.name in flat[0]]
    stem = re.sub(r"[-\d.]+$", "", program.name)
    if program.parent.name != "bin" or not is_toolchain(program.name):
        return []
    named = re.compile(rf"(lib)?{re.escape(stem)}([-.\d].*)?")
    folders = (program.parent.parent / name for name in ("lib", "lib64", "libexec", "include"))
    # Not share/NAME itself: in a home, that is where a tool keeps the user's data and logins.
    versioned = program.parent.parent.glob(f"share/{stem}-[0-9]*")
    return [*(p for f in folders for p in f.glob("*") if named.fullmatch(p.name)), *versioned]


def first_bytes(file: Path) -> bytes:
    try:
        with file.open("rb") as content:
            return content.read(1024)
    except OSError:
        return b""


def _has(prefix: Path, pattern: str) -> bool:
    return any(prefix.glob(pattern)) if "*" in pattern else os.path.exists(prefix / pattern)
