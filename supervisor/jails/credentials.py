"""Cuts the credentials out of the value of a setting that names a registry or a proxy."""

import re

_SECRET_WORD = (
    r"passw|passphrase|pass\b|pwd|secret|token|credential|_auth|authoriz|bearer|login"
    r"|(api|access|private|[._-]).?key\b|header"
)
_ASSIGNMENT = re.compile(rf"(?i)({_SECRET_WORD})[\w.-]*(=|:?\s+\S)")
_LOGIN_IN_URL = re.compile(r"(?<=://)((?!://)\S)*[^/\s]@")
_URL = re.compile(r"(?P<origin>://[^/?#\s,|]+)(?P<rest>[^\s,|]*)")
_SECRET_IN_PATH = re.compile(r"(?i)[?#;]|token|secret|(?=[a-z_-]*\d)[\w-]{32,}")
_LOGIN_ELSEWHERE = re.compile(r":(?!//|\d+/([^\s@]*/)?@)[^\s@]*@")  # Not HOST:PORT/@scope.


def is_secret_name(name: str) -> bool:
    return bool(re.search(_SECRET_WORD, name, re.IGNORECASE))


def cut_logins_in_urls(content: bytes) -> bytes:
    """`content` less the USER:PASSWORD@ or TOKEN@ of each web address in it."""
    return re.sub(rb"""(https?://)[^/\s"']{1,2000}@""", rb"\1", content)


def cut_credentials(value: str) -> str | None:
    """`value` less its credentials, or None if they can't be cut out.

    A private registry keeps its host, and so refuses. Without the setting, a package manager
    would ask the public registry for the private names, and install a stranger's.
    """
    value = _LOGIN_IN_URL.sub("", value)
    if _LOGIN_ELSEWHERE.search(value):
        return None
    value = _URL.sub(_without_secret_path, value)
    return None if _ASSIGNMENT.search(_URL.sub("", value)) else value


def _without_secret_path(url: re.Match[str]) -> str:
    return f"{url['origin']}/" if _SECRET_IN_PATH.search(url["rest"]) else url[0]
