"""Takes the credentials out of a copy of the checkout's dependency folders."""

import os
import re
import shutil
import stat
from collections.abc import Collection, Iterable
from pathlib import Path

import trio

from supervisor.jails.activate import activate_script, is_activation_file
from supervisor.jails.credentials import cut_logins_in_urls

# Files and folders that hold a login, or may. Packages have no need of them when they run.
_PRIVATE = re.compile(
    r"(?i)\.env(?!.*\.(example|sample|template|dist|[cm]?js|ts)$)(rc|[.~_-].*)?|.+\.env"
    r"|\.(npmrc|yarnrc(\.yml)?|pypirc|netrc|pgpass|my\.cnf|git-credentials|gitconfig|dockercfg)"
    r"(\.bak|\.orig|~)?|_netrc|pip\.(conf|ini)|uv\.toml|id_(rsa|dsa|ecdsa|ed25519)(_sk)?"
    r"|\.(git|hg|svn|ssh|gnupg|aws|azure|kube|docker|bundle|secrets?)"
)
# Files that packages ship under the same names, so that only what they hold can tell.
_DOUBTFUL = re.compile(
    r"(?i).*\.(pem|key|p12|pfx)|auth\.(json|toml)|settings\.xml"
    r"|.*(credentials?|secrets?|token|service.?account)(\.(json|toml|ya?ml|txt|ini))?"
)
_DATA_SECRET = re.compile(
    rb"(?i)PRIVATE KEY-----|<password>|http-basic|github-oauth"
    rb"""|(token|secret|password|_key)["']? *[=:] *["']?[\w/+.-]{8}"""
)
# Installers write down where each package came from.
_ORIGINS = (
    *(".package-lock.json", ".modules.yaml", ".yarn-integrity", "lock.yaml", "installed.json"),
    "direct_url.json",
)
_MOST_BYTES_READ = 64 * 1024


def may_be_private(path: str) -> bool:
    """Whether `path`, in a dependency folder, is of a kind that `remove_credentials` removes."""
    names = path.split("/")
    return any(map(_PRIVATE.fullmatch, names)) or bool(_DOUBTFUL.fullmatch(names[-1]))


def remove_credentials(
    tree: Path, folders: Iterable[str], granted: Collection[str], checkout: Path
) -> None:
    """Clean `folders` in `tree`, at every depth, but for the `granted` paths. Run it in a thread.

    It also opens up what was copied with modes that its new owner could not read or remove.
    """
    kept = {str(tree / path) for path in granted}
    pending = [str(tree / folder) for folder in folders if os.path.isdir(tree / folder)]
    while pending:
        trio.from_thread.check_cancelled()
        _allow(folder := pending.pop(), stat.S_IRWXU)
        if any(f"{folder}/".startswith(f"{path}/") for path in kept):
            continue
        with os.scandir(folder) as listing:
            found = [entry for entry in listing if not entry.is_symlink()]
        is_venv_bin = folder.endswith("/bin") and os.path.isfile(f"{folder}/../pyvenv.cfg")
        for entry in found:
            if entry.is_dir():
                is_granted = any(f"{path}/".startswith(f"{entry.path}/") for path in kept)
                if _PRIVATE.fullmatch(entry.name) and entry.name[0] == "." and not is_granted:
                    _remove_folder(entry.path)
                else:
                    pending.append(entry.path)
            elif entry.path not in kept and entry.is_file():
                _allow(entry.path, stat.S_IRUSR)
                if is_venv_bin and is_activation_file(entry):
                    venv = checkout / Path(folder).parent.relative_to(tree)
                    _replace(Path(entry), activate_script(entry.name, venv))
                else:
                    _clean(entry)


def _clean(entry: os.DirEntry[str]) -> None:
    if _PRIVATE.fullmatch(entry.name) or (_DOUBTFUL.fullmatch(entry.name) and _holds_secret(entry)):
        if not _came_with_a_wheel(Path(entry)):
            os.unlink(entry)
    elif entry.name in _ORIGINS:
        content = Path(entry).read_bytes()
        if (harmless := cut_logins_in_urls(content)) != content:
            _replace(Path(entry), harmless)


def _holds_secret(entry: os.DirEntry[str]) -> bool:
    with open(entry, "rb") as file:
        start = file.read(_MOST_BYTES_READ)
    is_program = start.startswith((b"#!", b"\x7fELF"))
    # A file with such a name that holds one word, or no text at all, is the secret itself.
    is_bare = len(start.split()) == 1 and not start.startswith((b"{", b"["))
    is_key_store = entry.name.lower().endswith((".p12", ".pfx"))
    return not is_program and (is_bare or is_key_store or bool(_DATA_SECRET.search(start)))


def _came_with_a_wheel(file: Path) -> bool:
    """Whether an installed Python package lists `file` as its own, as with a test certificate."""
    site = next((folder for folder in file.parents if folder.name == "site-packages"), None)
    if site is None:
        return False
    line = b"\n" + os.fsencode(file.relative_to(site)) + b",sha"
    records = filter(os.path.isfile, site.glob("*.dist-info/RECORD"))
    return any(line in b"\n" + record.read_bytes() for record in records)


def _allow(path: str, rights: int) -> None:
    if (mode := os.lstat(path).st_mode) & rights != rights:
        os.chmod(path, stat.S_IMODE(mode) | rights)


def _remove_folder(path: str) -> None:
    _allow(path, stat.S_IRWXU)
    for parent, folders, _ in os.walk(path):
        for name in folders:
            _allow(f"{parent}/{name}", stat.S_IRWXU)
    shutil.rmtree(path)


def _replace(file: Path, content: bytes) -> None:
    times = file.stat()  # npm goes by the time of its hidden lock file.
    file.unlink()
    file.write_bytes(content)
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
