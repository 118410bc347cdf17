"""A loopback registry for pip, uv, npm, pnpm, Go, Cargo and Maven."""

import base64
import gzip
import hashlib
import io
import json
import subprocess
import tarfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

DEBIANS_MAVEN_REPO = Path("/usr/share/maven-repo")


class _Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.registry.requests.append((self.path, dict(self.headers)))
        if location := self.server.registry.redirects.get(self.path):
            self.send_response(302)
            self.send_header("Location", location)
            self.end_headers()
        else:
            super().do_GET()

    def do_HEAD(self):
        self.server.registry.requests.append((self.path, dict(self.headers)))
        super().do_HEAD()

    def do_PUT(self):
        self.server.registry.uploads.append(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.end_headers()

    do_POST = do_PUT


class Registry:
    """Serves `folder` inside a `with` block. Clients are told of `host` and `path`."""

    def __init__(self, folder, host="127.0.0.1", tls=None, path=""):
        self._root, self._path = folder, path
        self.folder, self.host, self.requests = Path(f"{folder}{path}"), host, []
        self.tls, self.uploads, self.redirects = tls, [], {}
        self.folder.mkdir(parents=True)
        (self.folder / "maven").symlink_to(DEBIANS_MAVEN_REPO)

    def __enter__(self):
        self._server = ThreadingHTTPServer(
            ("127.0.0.1", 0), lambda *args: _Handler(*args, directory=self._root)
        )
        self._server.registry = self
        self._server.socket.listen(128)
        self.port = self._server.server_port
        if self.tls:
            self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if self.tls else 'http'}://{self.host}:{self.port}{self._path}"
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,))
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self._thread.join()

    def settings(self):
        """The files in a user's home that point each package manager here."""
        mirror = f"<mirror><id>ours</id><mirrorOf>*</mirrorOf><url>{self.url}/maven</url></mirror>"
        return {
            ".config/pip/pip.conf": (
                f"[global]\nindex-url = {self.url}/simple\ntrusted-host = {self.host}\n"
            ),
            ".config/uv/uv.toml": f'[[index]]\nurl = "{self.url}/simple"\ndefault = true\n',
            ".npmrc": f"registry={self.url}/npm/\naudit=false\nfund=false\n",
            ".config/go/env": f"GOPROXY={self.url}/go\nGOSUMDB=off\n",
            # A git index, since Cargo before 1.68 knows no other kind.
            ".cargo/config.toml": (
                '[source.crates-io]\nreplace-with = "ours"\n[net]\ngit-fetch-with-cli = true\n'
                f'[source.ours]\nregistry = "{self.url}/index/.git"\n'
            ),
            ".m2/settings.xml": f"<settings><mirrors>{mirror}</mirrors></settings>",
        }

    def put(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(_bytes(content))

    def add_wheel(self, name, files, version="1.0"):
        info = f"{name}-{version}.dist-info"
        files = files | {
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
        self.put(f"simple/{name}/{name}-{version}-py3-none-any.whl", _zip(files))

    def add_npm_package(self, name, files, version="1.0.0", **more):
        manifest = {"name": name, "version": version, **more}
        archive = _tgz("package", files | {"package.json": json.dumps(manifest)})
        dist = {
            "tarball": f"{self.url}/npm/-/{name}-{version}.tgz",
            "integrity": f"sha512-{base64.b64encode(hashlib.sha512(archive).digest()).decode()}",
        }
        earlier = self.folder / "npm" / name
        versions = json.loads(earlier.read_text())["versions"] if earlier.exists() else {}
        versions[version] = manifest | {"dist": dist}
        self.put(f"npm/-/{name}-{version}.tgz", archive)
        listing = {"name": name, "dist-tags": {"latest": version}, "versions": versions}
        self.put(f"npm/{name}", json.dumps(listing))

    def add_go_module(self, name, files, version="v1.0.0"):
        """Returns its lines for go.sum."""
        manifest = f"module {name}\n\ngo 1.18\n"
        files = {
            f"{name}@{version}/{p}": text for p, text in (files | {"go.mod": manifest}).items()
        }
        self.put(f"go/{name}/@v/{version}.info", json.dumps({"Version": version}))
        self.put(f"go/{name}/@v/{version}.mod", manifest)
        self.put(f"go/{name}/@v/{version}.zip", _zip(files))
        self.put(f"go/{name}/@v/list", version)
        sums = {version: files, f"{version}/go.mod": {"go.mod": manifest}}
        return "".join(f"{name} {what} h1:{_go_hash(its)}\n" for what, its in sums.items())

    def add_crate(self, name, files, version="1.0.0"):
        manifest = f'[package]\nname = "{name}"\nversion = "{version}"\n'
        archive = _tgz(f"{name}-{version}", {"Cargo.toml": manifest} | files)
        entry = {"name": name, "vers": version, "deps": [], "features": {}, "yanked": False}
        self.put(f"crates/{name}/{version}/download", archive)
        self.put("index/config.json", json.dumps({"dl": f"{self.url}/crates"}))
        entry["cksum"] = hashlib.sha256(archive).hexdigest()
        self.put(f"index/{name[:2]}/{name[2:4]}/{name}", json.dumps(entry))
        git = "git -c init.defaultBranch=master -c user.name=Test -c user.email=a@example.invalid"
        steps = ("init -q", "add -A", "commit -qm Publish", "update-server-info")
        subprocess.run(
            ["sh", "-ec", "; ".join(f"{git} {step}" for step in steps)],
            cwd=self.folder / "index",
            env={"PATH": "/usr/local/bin:/usr/bin:/bin"},
            check=True,
        )


def _bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def _zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _tgz(root, files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"{root}/{name}")
            member.size = len(_bytes(content))
            archive.addfile(member, io.BytesIO(_bytes(content)))
    return gzip.compress(buffer.getvalue())


def _go_hash(files):
    lines = (f"{hashlib.sha256(_bytes(files[p])).hexdigest()}  {p}\n" for p in sorted(files))
    return base64.b64encode(hashlib.sha256("".join(lines).encode()).digest()).decode()
