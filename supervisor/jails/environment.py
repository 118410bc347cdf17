"""The variables that commands get: an allow-list of ours, and what `env` adds."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from supervisor.errors import RunError
from supervisor.jails.credentials import cut_credentials
from supervisor.jails.places import HOME

# What a command may reach, besides `allowed_hosts`:
#   setup     public hosts and the package registries, through the proxy;
#   baseline  the package registries, through the proxy. It installs where there is no `setup`;
#   offline   nothing, and package managers are told so, which makes them use their caches;
#   proxy     nothing, but package managers ask the proxy, which records what they want.
Network = Literal["setup", "baseline", "offline", "proxy"]
INSTALLING: tuple[Network, ...] = ("setup", "baseline")

PROXY_PORT = 47_128
_LOOPBACK = "localhost,127.0.0.1,::1,0.0.0.0"
WHEELS = HOME / ".cache/build-wheels"

# Files or folders that hold no secret and are useless unless they are mounted too.
PATH_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT"),
    *("NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"),
)
PREFIX_VARIABLES = ("JAVA_HOME", "GOROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "MAVEN_HOME", "M2_HOME")
_KEPT = re.compile(
    "|".join(
        (
            *PATH_VARIABLES,
            *PREFIX_VARIABLES,
            r"LANG|LANGUAGE|LC_[A-Z]+|TZ|CI|SOURCE_DATE_EPOCH",
            r"CC|CXX|(C|CXX|CPP|LD|MAKE)FLAGS|LD_LIBRARY_PATH|PKG_CONFIG_PATH",
            r"(PY|RB|NOD)ENV_(ROOT|VERSION)|PYTHON(PATH|HASHSEED|WARNINGS|UTF8|DONTWRITEBYTECODE)",
            r"PIP_((EXTRA_)?INDEX_URL|TRUSTED_HOST|(DEFAULT_)?TIMEOUT|BREAK_SYSTEM_PACKAGES)",
            r"UV_((EXTRA_)?INDEX(_URL)?|DEFAULT_INDEX|PYTHON|NATIVE_TLS|SYSTEM_CERTS|FROZEN|LOCKED)",
            r"NODE_(ENV|OPTIONS|PATH)|(?i:npm_config_registry)|COREPACK_(NPM_REGISTRY|INTEGRITY_KEYS)",
            r"GO(FLAGS|PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|TOOLCHAIN|EXPERIMENT|111MODULE)|CGO_ENABLED",
            r"RUST(UP_TOOLCHAIN|FLAGS|DOCFLAGS|_BACKTRACE)|CARGO_REGISTRIES_\w+_(INDEX|PROTOCOL)",
            r"MAVEN_(OPTS|ARGS)|GRADLE_OPTS|JAVA_OPTS|DOTNET_ROOT",
        )
    )
)
_HOST_PROXY = re.compile(r"(?i)(https?|all|no)_proxy")
_OFFLINE = {
    "PIP_NO_INDEX": "1",
    "UV_OFFLINE": "1",
    "npm_config_offline": "true",
    "pnpm_config_offline": "true",
    "YARN_ENABLE_OFFLINE_MODE": "1",
    "COREPACK_ENABLE_NETWORK": "0",
    "GOPROXY": "off",
    "CARGO_NET_OFFLINE": "true",
    "COMPOSER_DISABLE_NETWORK": "1",
}
# A refusal is final, and these would wait minutes to hear it again.
_NO_RETRIES = {
    "npm_config_prefer_offline": "true",
    "npm_config_fetch_retries": "0",
    "PIP_RETRIES": "1",  # It says why it failed only when it retries.
    "UV_HTTP_RETRIES": "0",
    "CARGO_NET_RETRY": "0",
}


def rustup_home() -> Path:
    return Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")


def uv_pythons() -> Path:
    return Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or Path.home() / ".local/share/uv/python")


def granted(entries: Sequence[str], keys: Sequence[str]) -> dict[str, str]:
    """The variables that the `env` setting names."""
    variables = {}
    for entry in entries:
        name, has_value, value = entry.partition("=")
        if not has_value and name not in os.environ:
            raise RunError(f"`env` names {name}, which is not set: set it, or write {name}=value.")
        variables[name] = value if has_value else os.environ[name]
        if any(key in variables[name] for key in keys):
            raise RunError(f"{name} holds one of agent-gate's own keys: take it out of `env`.")
    return variables


def inherited() -> dict[str, str]:
    """Those of our own variables that every command gets, less any credentials in them."""
    return _inherited(_KEPT)


def environment(network: Network, extra: Mapping[str, str], has_proxy: bool) -> dict[str, str]:
    """A command's variables. One that installs without the proxy has the host's network."""
    path = os.environ.get("PATH", os.defpath)
    variables = {"LANG": "C.UTF-8", **inherited()}
    variables |= {
        "HOME": str(HOME),
        "USER": "agent",
        "LOGNAME": "agent",
        "SHELL": "/bin/bash",
        "TERM": "dumb",
        # What `setup` installs for the user comes first, as it would in a login shell.
        "PATH": f"{HOME}/.local/bin:{path}:{HOME}/go/bin:{HOME}/.cargo/bin",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "UV_LINK_MODE": "copy",  # The home and the tree are different mounts.
        "UV_VENV_CLEAR": "1",  # `setup` may run again, over what it left.
        "npm_config_update_notifier": "false",
        "npm_config_prefix": f"{HOME}/.local",  # For `npm install -g`: Node's own is read-only.
        "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
    }
    if rustup_home().is_dir():
        variables["RUSTUP_HOME"] = str(rustup_home())
    if uv_pythons().is_dir():
        variables["UV_PYTHON_INSTALL_DIR"] = str(uv_pythons())
    if network in INSTALLING and not has_proxy:
        return variables | _inherited(_HOST_PROXY) | dict(extra)
    if network in INSTALLING:
        return variables | dict(extra) | _through_proxy({**variables, **extra})
    variables |= extra
    variables["PIP_FIND_LINKS"] = f"{WHEELS} {extra.get('PIP_FIND_LINKS', '')}".strip()
    if has_proxy:
        variables |= _through_proxy(variables) | _NO_RETRIES
    return variables | (_OFFLINE if network == "offline" else {})


def _inherited(names: re.Pattern[str]) -> dict[str, str]:
    return {
        name: harmless
        for name, value in os.environ.items()
        if names.fullmatch(name) and (harmless := cut_credentials(value)) is not None
    }


def _through_proxy(variables: Mapping[str, str]) -> dict[str, str]:
    address = f"http://127.0.0.1:{PROXY_PORT}"
    usual = {"http_proxy": address, "https_proxy": address, "no_proxy": _LOOPBACK}
    java = "".join(
        f" -D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={PROXY_PORT}"
        for scheme in ("http", "https")
    )
    java += " -Daether.connector.http.useSystemProperties=true"
    return {
        **usual,
        **{name.upper(): value for name, value in usual.items()},
        **{name: variables.get(name, "") + java for name in ("MAVEN_OPTS", "GRADLE_OPTS")},
        # These outrank a proxy in the user's settings files, which the jail cannot reach.
        **dict.fromkeys(("PIP_PROXY", "CARGO_HTTP_PROXY"), address),
        **dict.fromkeys(("npm_config_proxy", "npm_config_https_proxy"), address),
        "NODE_USE_ENV_PROXY": "1",
        **dict.fromkeys(("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), address),
        "npm_config_noproxy": _LOOPBACK,
    }
