"""The home that jails start with: the user's registry settings, less their credentials."""

from collections.abc import Iterable
from pathlib import Path

from supervisor.jails.credentials import without_credentials
from supervisor.jails.environment import WHEELS
from supervisor.jails.places import HOME

_SETTINGS = (
    *(".npmrc", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".config/go/env"),
    *(".cargo/config.toml", ".m2/settings.xml", ".m2/toolchains.xml"),
)
# pnpm would put its store in the tree, since it cannot link from the home's mount into it.
_PNPM = f"store-dir={HOME}/.local/share/pnpm/store\nconfirm-modules-purge=false\n"
# These name folders of the real home, which is not there.
_HOST_FOLDERS = (b"prefix", b"cache", b"store-dir", b"GOPATH", b"GOBIN", b"GOMODCACHE", b"GOCACHE")


def seed_home(folder: Path, granted: Iterable[Path]) -> None:
    """Fill the empty `folder`. What `mounts` grants in the user's home is linked from this one."""
    real_home = Path.home()
    files = {".config/pnpm/rc": _PNPM.encode()}
    for name in _SETTINGS:
        if content := without_credentials(real_home / name):
            lines = content.splitlines(keepends=True)
            files[name] = b"".join(line for line in lines if not line.startswith(_HOST_FOLDERS))
    for site in real_home.glob(".local/lib/python3*/site-packages"):
        add_site = f"import site; site.addsitedir({str(site)!r})\n"
        files[f"{site.relative_to(real_home)}/real-home.pth"] = add_site.encode()

    links = {p.relative_to(real_home): p for p in granted if real_home in p.parents}
    links = {name: path for name, path in links.items() if not links.keys() & set(name.parents)}
    for name, content in files.items():
        if not any(Path(name).is_relative_to(link) for link in links):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    if not any(WHEELS.is_relative_to(HOME / link) for link in links):
        (folder / WHEELS.relative_to(HOME)).mkdir(parents=True)
    for link, path in links.items():
        (folder / link).parent.mkdir(parents=True, exist_ok=True)
        (folder / link).symlink_to(path)
