"""The /etc that jails see: what programs need, and nothing that holds a credential."""

import os
import re
import shutil
from pathlib import Path

import sandbox
from supervisor.jails.copying import copy_readable
from supervisor.jails.tool_settings import without_credentials

# Copied as they are, links included.
_PUBLIC = (
    *("alternatives", "ca-certificates", "crypto-policies", "fonts", "ImageMagick*", "java*"),
    *("ld.so.*", "locale.alias", "magic*", "perl", "php", "python*", "R", "terminfo", "texmf"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/ca-trust", "pki/java", "pki/tls/certs"),
    *("pki/tls/cert.pem", "pki/tls/openssl.cnf", "mono", "xml", "dotnet", "localtime"),
    *("maven/m2.conf", "maven/logging", "maven/toolchains.xml", "*-release", "debian_version"),
    *("mime.types", "protocols", "services", "shells", "timezone", "host.conf", "gai.conf"),
)
# Copied less their credentials.
_SETTINGS = ("pip.conf", "xdg/pip/pip.conf", "uv/uv.toml", "npmrc", "maven/settings.xml")


def system_settings() -> dict[str, bytes]:
    """The package managers' settings files in /etc, less their credentials."""
    found = {name: without_credentials(Path("/etc", name)) for name in _SETTINGS}
    return {name: content for name, content in found.items() if content is not None}


async def build_etc(folder: Path, home: Path) -> sandbox.Mount:
    """Fill the empty `folder`, for jails whose home is at `home`."""
    host = Path("/etc")
    public = [path.relative_to(host) for pattern in _PUBLIC for path in host.glob(pattern)]
    await copy_readable("/etc", host, public, folder, "-P", "--preserve=mode")
    for name, content in system_settings().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    # Services are forwarded on 127.0.0.1, and Node 18 tries only the first address of a name.
    (folder / "resolv.conf").write_bytes(_lines_of(host / "resolv.conf"))
    hosts = re.sub(rb"(?m)^(\s*::1\b.*?)\slocalhost(?!\S)", rb"\1", _lines_of(host / "hosts"))
    (folder / "hosts").write_bytes(hosts + b"\n127.0.0.1 localhost\n")
    user, group = sandbox.jail_id()
    (folder / "passwd").write_text(
        f"agent:x:{user}:{group}::{home}:{shutil.which('bash', path=os.defpath)}\n"
        "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"
    )
    (folder / "group").write_text(f"agent:x:{group}:\nroot:x:0:\nnogroup:x:65534:\n")
    (folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files dns\n")
    return sandbox.Mount(folder, host)


def _lines_of(path: Path) -> bytes:
    try:
        return re.sub(rb"#.*", b"", path.read_bytes())
    except OSError:
        return b""
