"""Reads a failed command's output for hosts and paths that it may have lacked.

The output is untrusted, so this can only ever turn a failure into an escalation.
"""

import re2

_NO_NETWORK = re2.compile(
    r"(?i)temporary failure in name resolution|name or service not known|EAI_AGAIN|ENOTFOUND"
    r"|could(n't| not) (resolve|translate) (host|proxy)|UnknownHostException|Unknown host"
    r"|dial (tcp|udp)|network is unreachable|ENETUNREACH|failed to lookup address|dns error"
)
_URL_HOST = r"https?://(?:[^/\s@]*@)?([\w.-]+(?::\d+)?)"
_HOSTS = [
    re2.compile(pattern)
    for pattern in (
        r"(?:EAI_AGAIN|ENOTFOUND|lookup|resolve host:?|host name|UnknownHostException:|Unknown host"
        r"""|host=|Failed to resolve) ?["']?([\w-]+(?:\.[\w-]+)+)""",
        rf"(?:ENOTCACHED.*request to|Cannot access \S+ \(|Failed to fetch:?) ?`?{_URL_HOST}",
    )
]
_ANY_URL = re2.compile(_URL_HOST)
# Package managers that were told to stay offline, and name no host when they come up short.
_OFFLINE = {
    r"No matching distribution found|\(from versions: none\)": "pypi",
    r"network was disabled|Network connectivity is disabled": "pypi",
    r"ENOTCACHED|ERR_PNPM_NO_OFFLINE": "npm",
    r"GOPROXY=off": "go",
    r"--offline was specified|using offline mode": "cargo",
}
_REFUSED = re2.compile(r"(?i)connection refused|ECONNREFUSED|could(n't| not) connect|failed to conn")
_PORT = re2.compile(r"""(?:localhost|127\.0\.0\.1|::1\]?)(?::|['"]?,\s*|.{0,24}port[ =])(\d{4,5})""")
_NO_FILE = re2.compile(
    r"(?i)no such file|ENOENT|not found|does not exist|cannot (find|open|access)|can't open"
    r"|FileNotFound|NoSuchFile"
)
_PATH = re2.compile(r"""'([^'\n]+)'|"([^"\n]+)"|([^\s'"`:,()\[\]]+)""")
_MOST = 50


def hosts(output: str) -> list[str]:
    named = [host for pattern in _HOSTS for host in pattern.findall(output)]
    if not _NO_NETWORK.search(output) and not re2.search("(?i)offline|ENOTCACHED", output):
        return []
    if not named and _NO_NETWORK.search(output):
        named = _ANY_URL.findall(output)[-1:] or ["the host that it could not reach"]
    return _first([host for host in named if not host.startswith(("localhost", "127."))])


def registries(output: str) -> list[str]:
    return _first([name for pattern, name in _OFFLINE.items() if re2.search(pattern, output)])


def local_ports(output: str) -> list[int]:
    return list(map(int, _first(_PORT.findall(output)))) if _REFUSED.search(output) else []


def paths(output: str) -> list[str]:
    lines = [line for line in output.splitlines() if _NO_FILE.search(line)]
    words = ["".join(groups) for line in reversed(lines) for groups in _PATH.findall(line)]
    return _first([word for word in words if ("/" in word or "." in word) and "\0" not in word])


def _first(found: list[str]) -> list[str]:
    return list(dict.fromkeys(found))[:_MOST]
