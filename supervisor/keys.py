"""Where the keys come from, and how this process keeps them to itself."""

import ctypes
import io
import json
import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import dotenv
from pydantic import SecretStr

from supervisor.errors import RunError
from supervisor.settings import KEY_NAMES
from supervisor.text_files import read_text

_PR_SET_DUMPABLE = 4


@dataclass(frozen=True)
class ClaudeKey:
    kind: Literal["api_key", "oauth_token", "login"]  # The last two are sent as OAuth tokens.
    secret: SecretStr


@dataclass(frozen=True)
class Keys:
    claude: ClaudeKey | None = None
    typesafe: SecretStr | None = None
    github: SecretStr | None = None
    anthropic_url: str = "https://api.anthropic.com"
    typesafe_url: str = "https://api.typesafe.ai"
    # Every key that was found, used or not, for masking.
    secrets: tuple[SecretStr, ...] = ()

    def values(self) -> list[str]:
        return [secret.get_secret_value() for secret in self.secrets]


def keys_from(named: Mapping[str, str], login: SecretStr | None = None) -> Keys:
    """Keys from values under KEY_NAMES. The services' addresses come from the real environment."""
    found = {name: _checked(name, named[name]) for name in KEY_NAMES if named.get(name, "").strip()}
    claude = None
    if "ANTHROPIC_API_KEY" in found:
        claude = ClaudeKey("api_key", found["ANTHROPIC_API_KEY"])
    elif "CLAUDE_CODE_OAUTH_TOKEN" in found:
        claude = ClaudeKey("oauth_token", found["CLAUDE_CODE_OAUTH_TOKEN"])
    elif login:
        claude = ClaudeKey("login", login)
    return Keys(
        claude=claude,
        typesafe=found.get("TYPESAFE_API_KEY"),
        github=found.get("GITHUB_TOKEN"),
        anthropic_url=_address("ANTHROPIC_BASE_URL", Keys.anthropic_url),
        typesafe_url=_address("TYPESAFE_BASE_URL", Keys.typesafe_url),
        secrets=(*found.values(), *([login] if login else [])),
    )


def local_keys() -> Keys:
    """The environment, then .env.local, then .env; failing those, the user's Claude Code login."""
    named: dict[str, str] = {}
    for source in (_dotenv(Path(".env")), _dotenv(Path(".env.local")), os.environ):
        named |= {name: source[name] for name in KEY_NAMES if source.get(name, "").strip()}
    keys = keys_from(named)
    return keys if keys.claude else keys_from(named, _login())


def hide_own_secrets() -> None:
    """Keep other processes of this user from reading our memory or our starting environment."""
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    for name, value in os.environb.items():
        if name.decode(errors="replace").removeprefix("INPUT_") in KEY_NAMES:
            os.unsetenv(name)  # Still in os.environ, but no child inherits it.
        elif name:
            os.putenv(name, value)  # Moves it out of the block that is wiped below.
    fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    block_start, block_end = int(fields[47]), int(fields[48])
    ctypes.memset(block_start, 0, block_end - block_start)


def _checked(name: str, value: str) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", value.strip()):
        raise RunError(f"{name} holds a space or a character that no key has: copy it again.")
    return SecretStr(value.strip())


def _address(name: str, default: str) -> str:
    address = os.environ.get(name, "").strip().rstrip("/") or default
    if not re.fullmatch(r"https?://[!-~]+", address):
        raise RunError(f"{name} is not an address: start it with https://, or unset it.")
    return address


def _dotenv(path: Path) -> dict[str, str]:
    if not path.is_file():  # A virtual environment may be called .env too.
        return {}
    values = dotenv.dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False)
    return {name.upper(): value for name, value in values.items() if value}


def _login() -> SecretStr | None:
    folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    path = folder / ".credentials.json"
    if not os.path.isfile(path):
        return None
    try:
        login = json.loads(read_text(path))["claudeAiOauth"]
        token, expired = login["accessToken"].strip(), login["expiresAt"] / 1000 < time.time()
    except (ValueError, KeyError, TypeError, AttributeError):
        raise RunError(
            f"{path} holds no Claude Code login: set ANTHROPIC_API_KEY, or sign in with `claude`."
        ) from None
    if expired:  # Refresh tokens are single-use, so using one here would sign the user out.
        raise RunError(
            "Your Claude Code login has expired: start `claude` once to renew it, "
            "or set ANTHROPIC_API_KEY."
        )
    return _checked("Your Claude Code login", token)
