"""Tells a setting that holds a credential from one that only names a registry or a proxy."""

import os
import re
from pathlib import Path

_CREDENTIAL = re.compile(
    rb"://[^/\s]*@|://\S*\?|://\S*/[A-Za-z0-9_-]{32,}"
    rb"|passw|passphrase|secret|token|credential|_auth|authoriz|api.?key|private.?key|httpHeader",
    re.IGNORECASE,
)


def holds_credential(text: str) -> bool:
    return bool(_CREDENTIAL.search(os.fsencode(text)))


def without_credentials(path: Path) -> bytes | None:
    """A settings file less its credentials, or None if it is missing or they can't be cut out."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    if path.suffix == ".xml":
        content = re.sub(rb"<!--.*?-->|<servers>.*?</servers>", b"", content, flags=re.DOTALL)
    elif path.name.endswith("npmrc") or path.name == "env":  # One setting a line.
        lines = content.splitlines(keepends=True)
        content = b"".join(line for line in lines if not _CREDENTIAL.search(line))
    else:
        content = re.sub(rb"(?m)^\s*[#;].*$", b"", content)
    return None if _CREDENTIAL.search(content) else content
