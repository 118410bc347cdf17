"""Reads a failed command's output for hosts and paths that it may have lacked.

The output is untrusted, so this can only ever turn a failure into an escalation.
"""

import re2

UNNAMED_HOST = "the host that it could not reach"

_NO_NETWORK = re2.compile(
    r"\b(EAI_AGAIN|ENOTFOUND|ENETUNREACH|UnknownHostException|Unknown host)\b"
    r"|(?i:temporary failure in name resolution|name or service not known|dial tcp: lookup"
    r"|could(n't| not) (resolve|translate) host|network is unreachable|failed to lookup address"
    r"|\bdns error)"
)
# What package managers say when they were told to stay offline and come up short.
_NOT_CACHED = re2.compile(
    r"No matching distribution found|network was disabled|Network connectivity is disabled"
    r"|ENOTCACHED|ERR_PNPM_NO_OFFLINE|GOPROXY=off|--offline|offline mode|Network access disabled"
    r"|Could not transfer (artifact|metadata)|blocked because of your configuration settings"
)
_NAMED_HOST = re2.compile(
    r"(?:EAI_AGAIN|ENOTFOUND|lookup|resolve host:?|host name|UnknownHostException:|Unknown host"
    r"""|host=|Failed to resolve) ?["']?([A-Za-z0-9_-]{1,63}(?:\.[A-Za-z0-9_-]{1,63}){1,9})"""
)
# Names that resolve nowhere, so a test that uses one means it to fail. And the addresses at which a
# cloud serves the machine's credentials, which its SDK tries unasked.
_NO_SUCH_HOST = re2.compile(r"(?i)\.(invalid|example)$|^169\.254\.|^metadata\.")
_REFUSED = re2.compile(
    r"(?i)connection refused|ECONNREFUSED|could(n't| not) connect|failed to conn"
)
_PORT = re2.compile(
    r"""(?:localhost|127\.0\.0\.1|::1\]?)(?::|['"]?,\s*|.{0,24}port[ =])([1-9]\d{3,4})\b"""
)
_PROXY = re2.compile(r"(?i)\bE?403\b|allowed_hosts|proxy|tunnel")
_BROKEN_CONNECTION = re2.compile(
    r"(?i)socket hang up|ECONNRESET|connection (reset|aborted)|tunnel(ing socket| connection)"
    r"|proxy ?error|bad gateway"
)
_NO_FILE = re2.compile(
    r"(?i)no such file|\bENOENT|not found|does not exist|cannot (find|open|access)|can't open"
    r"|FileNotFound|NoSuchFile|invalid path|doesn't exist"
)
_PATH = re2.compile(r"""'([^'\n]+)'|"([^"\n]+)"|([^\s'"`:,()\[\]]+)""")
# As bash, dash, make, env, Node, Go and Python say it.
_NOT_ON_PATH = re2.compile(
    r"(?m)(?:^|: )\W?([\w.+-]+)\W?: (?:(?i:command )?not found|No such file|executable file)"
    r"|spawn(?:Sync)? ([\w.+-]+) ENOENT|No such file or directory: '([\w.+-]+)'"
)
_NO_MODULE = re2.compile(r"No module named '([\w.]+)'")
_NO_PROGRAM = re2.compile(r"(?m)^\S*python[\d.]*: No module named \w+$")

# Test runners quote source, expected values and the names of tests, which may say anything.
_QUOTED = re2.compile(
    r"^[\s>]*(\d+\s*\||raise |throw |assert|self\.assert|expect\(|with |except |def |#|//|@)"
    r"|^\s*(E\s+)?([-+] |(?i:expected|want)\b|(not )?ok \d|[✓✔√]|--- PASS|=== RUN)"
    r"|side_effect|\b(PASSED|SKIPPED)\b"
)
_ASSERTION = re2.compile(
    r"Assertion(Failed)?Error|(?m:^E\s+assert )|assertion .*failed|ComparisonFailure"
    r"|expect\(received\)|Error Trace:"
)
_ERROR = re2.compile(r"(?i:error|exception|fatal|panic)")
_WARNING = re2.compile(r"(?i)warn|\b(info|debug|notice)\b")
_MOST = 50


def lacks_program(exit_code: int, output: str) -> bool:
    return exit_code == 127 or (exit_code == 1 and bool(_NO_PROGRAM.search(output)))


def has_failed_assertion(output: str) -> bool:
    return bool(_ASSERTION.search(output))


def met_the_proxy(output: str) -> bool:
    return bool(_PROXY.search(_complaints(output)))


def lost_a_connection(output: str) -> bool:
    return bool(_BROKEN_CONNECTION.search(_complaints(output)))


def lacks_package(output: str) -> bool:
    return bool(_NOT_CACHED.search(_complaints(output)))


def wants_network(output: str) -> bool:
    said = _complaints(output)
    return bool(_NO_NETWORK.search(said) or _NOT_CACHED.search(said))


def hosts(output: str) -> list[str]:
    lines = [line for line in _complaints(output).split("\n") if _NO_NETWORK.search(line)]
    named = [name.lower() for line in lines for name in _NAMED_HOST.findall(line)]
    if lines and not named:
        return [UNNAMED_HOST]
    return _first([name for name in named if is_worth_allowing(name)])


def is_worth_allowing(host: str) -> bool:
    return not _NO_SUCH_HOST.search(host.partition(":")[0])


def local_ports(output: str) -> list[int]:
    said = _complaints(output)
    ports = map(int, _first(_PORT.findall(said))) if _REFUSED.search(said) else ()
    return [port for port in ports if 1024 <= port < 65536]


def programs(output: str) -> list[str]:
    return _first(["".join(groups) for groups in _NOT_ON_PATH.findall(_complaints(output))])


def paths(output: str) -> list[str]:
    said = _complaints(output)
    lines = [line for line in said.split("\n") if _NO_FILE.search(line)]
    words = ["".join(groups) for line in reversed(lines) for groups in _PATH.findall(line)]
    words += [name.replace(".", "/") + ".py" for name in _NO_MODULE.findall(said)]
    return _first([word for word in words if ("/" in word or "." in word) and "\0" not in word])


def _complaints(output: str) -> str:
    """The lines that may say why the command failed."""
    lines = [line for line in output.splitlines() if not _QUOTED.search(line)]
    if _ASSERTION.search(output):  # That is reason enough, so only an outright error adds to it.
        lines = [line for line in lines if _ERROR.search(line) and not _WARNING.search(line)]
        lines = [line for line in lines if not _ASSERTION.search(line)]
    return "\n".join(lines)


def _first(found: list[str]) -> list[str]:
    return list(dict.fromkeys(found))[:_MOST]
