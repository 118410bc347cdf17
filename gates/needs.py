"""Reads a failed command's output for hosts and paths that it may have lacked.

The output is untrusted, so this can only ever turn a failure into an escalation.
"""

import re2

_NO_NETWORK = re2.compile(
    r"(?i)temporary failure in name resolution|name or service not known|EAI_AGAIN|ENOTFOUND"
    r"|could(n't| not) (resolve|translate) host|UnknownHostException|Unknown host"
    r"|dial tcp: lookup|network is unreachable|ENETUNREACH|failed to lookup address|dns error"
)
# What package managers say when they were told to stay offline and come up short.
_NOT_CACHED = re2.compile(
    r"No matching distribution found|network was disabled|Network connectivity is disabled"
    r"|ENOTCACHED|ERR_PNPM_NO_OFFLINE|GOPROXY=off|--offline|offline mode|Network access disabled"
)
_NAMED_HOST = re2.compile(
    r"(?:EAI_AGAIN|ENOTFOUND|lookup|resolve host:?|host name|UnknownHostException:|Unknown host"
    r"""|host=|Failed to resolve) ?["']?([\w-]+(?:\.[\w-]+)+)"""
)
_REFUSED = re2.compile(
    r"(?i)connection refused|ECONNREFUSED|could(n't| not) connect|failed to conn"
)
_PORT = re2.compile(
    r"""(?:localhost|127\.0\.0\.1|::1\]?)(?::|['"]?,\s*|.{0,24}port[ =])(\d{4,5})"""
)
_NO_FILE = re2.compile(
    r"(?i)no such file|ENOENT|not found|does not exist|cannot (find|open|access)|can't open"
    r"|FileNotFound|NoSuchFile"
)
_PATH = re2.compile(r"""'([^'\n]+)'|"([^"\n]+)"|([^\s'"`:,()\[\]]+)""")
_NO_MODULE = re2.compile(r"No module named '([\w.]+)'")
_NO_PROGRAM = re2.compile(r"(?m)^\S*python[\d.]*: No module named \w+$")
_MOST = 50


def lacks_program(exit_code: int, output: str) -> bool:
    return exit_code == 127 or (exit_code == 1 and bool(_NO_PROGRAM.search(output)))


def met_the_proxy(output: str) -> bool:
    return bool(re2.search(r"(?i)\b403\b|allowed_hosts|proxy|tunnel", output))


def wants_network(output: str) -> bool:
    return bool(_NO_NETWORK.search(output) or _NOT_CACHED.search(output))


def hosts(output: str) -> list[str]:
    if not _NO_NETWORK.search(output):
        return []
    return _first(_NAMED_HOST.findall(output)) or ["the host that it could not reach"]


def local_ports(output: str) -> list[int]:
    return list(map(int, _first(_PORT.findall(output)))) if _REFUSED.search(output) else []


def paths(output: str) -> list[str]:
    lines = [line for line in output.splitlines() if _NO_FILE.search(line)]
    words = ["".join(groups) for line in reversed(lines) for groups in _PATH.findall(line)]
    words += [name.replace(".", "/") + ".py" for name in _NO_MODULE.findall(output)]
    return _first([word for word in words if ("/" in word or "." in word) and "\0" not in word])


def _first(found: list[str]) -> list[str]:
    return list(dict.fromkeys(found))[:_MOST]
