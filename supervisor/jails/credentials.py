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
_ORIGIN = re.compile(
    r"""(?P<scheme>https?://)([^/\s"']{1,2000}@)?(?P<place>[^\s"'?#\\]*)(\?[^\s"'#,}\\]*)?"""
)
_LONG_NAME = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[A-Za-z0-9]{16,}")
_COMMIT_ID = re.compile(r"[0-9a-f]{40}")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_LEAST_MEAN_WORD_LENGTH = 4.1


def is_secret_name(name: str) -> bool:
    return bool(re.search(_SECRET_WORD, name, re.IGNORECASE))


def cut_credentials_in_origins(content: str) -> str:
    """`content` less the login, the query and the tokens of each package's address in it.

    The rest stays, since an installer compares these addresses with those of its lock file.
    """

    def harmless(url: re.Match[str]) -> str:
        return url["scheme"] + _LONG_NAME.sub(unless_a_token, url["place"])

    def unless_a_token(name: re.Match[str]) -> str:
        return "-" if _is_random(name[0]) and not _COMMIT_ID.fullmatch(name[0]) else name[0]

    return _ORIGIN.sub(harmless, content)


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
    rest = url["rest"]
    is_secret = _SECRET_IN_PATH.search(rest) or any(map(_is_random, _LONG_NAME.findall(rest)))
    return f"{url['origin']}/" if is_secret else url[0]


def _is_random(name: str) -> bool:
    """Random characters change between digits, capitals and small letters more often than words."""
    return "-" in name or len(name) / len(_WORD.findall(name)) < _LEAST_MEAN_WORD_LENGTH
