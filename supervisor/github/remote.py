"""Fetches and pushes, from a git folder of our own that shares only the checkout's objects."""

import base64
import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from pydantic import SecretStr

from supervisor.errors import RunError
from supervisor.github.api import GitHubError, with_retries
from supervisor.github.runner import Runner
from supervisor.report.text import span
from supervisor.trees.git import Git, GitError

_NETWORK_SETTINGS = re.compile(r"(?i:(https?|all|no)_proxy)|(GIT_SSL_CA|SSL_CERT_)[A-Z]+")
_PASSING = re.compile(
    r"error: (429|5\d\d)|HTTP (429|5\d\d)|Could not resolve|Failed to connect|timed out|too slow"
    r"|Connection reset|Empty reply|early EOF|Internal Server Error"
)
_CURES = {
    "stale info|fetch first|non-fast-forward|cannot lock ref": (
        "someone else moved the branch during the run, so comment `/agent` to go on from their work"
    ),
    "create or update workflow": "give `github_token` a token that may edit workflows",
    "GH008": "push the branch and its Git LFS files yourself",
    "GH006|GH013|declined": "let the repository's rules accept this push under `agent/`",
    "error: 40[134]|not found|denied|could not read Username|Authentication failed": (
        "give the job, or its token, write access to `contents`"
    ),
}


class Remote:
    def __init__(self, runner: Runner, token: SecretStr, folder: Path, checkout: Path) -> None:
        self.checkout = checkout  # The workspace's git folder.
        self._url = f"{runner.repository_url}.git"
        self._folder = folder
        objects = {"GIT_OBJECT_DIRECTORY": str(checkout / "objects")}
        self.git = Git(folder, objects)
        self._online = Git(folder, objects | _credentials(runner.server_url, token))

    async def branches(self, pattern: str) -> list[str]:
        listed = await self._talk("ls-remote", "--heads", self._url, f"refs/heads/{pattern}")
        return re.findall(r"\trefs/heads/(.+)", listed.decode(errors="replace"))

    async def fetch(self, branch: str, *, whole_history: bool = False) -> str:
        """Brings a branch's commits into the checkout, and returns its tip."""
        shallow = self._folder / "shallow"
        deepen = ["--unshallow"] if whole_history and shallow.exists() else []
        ref = f"refs/heads/{branch}"
        options = ["--quiet", "--no-tags", "--no-recurse-submodules", *deepen]
        await self._talk("fetch", *options, self._url, f"+{ref}:{ref}")
        if shallow.exists():
            shutil.copyfile(shallow, self.checkout / "shallow")
        else:
            (self.checkout / "shallow").unlink(missing_ok=True)
        return await self.git.line("rev-parse", ref)

    async def push(self, commit: str, branch: str, expected: str | None) -> None:
        """Only if the branch is still at `expected`, an ancestor of `commit`, or still absent."""
        ref = f"refs/heads/{branch}"
        if expected:
            await self.git("merge-base", "--is-ancestor", expected, commit)
        lease = f"--force-with-lease={ref}:{expected or ''}"
        try:
            await self._talk("push", "--quiet", lease, self._url, f"{commit}:{ref}")
        except GitHubError:
            # If only its answer was lost, git sends the push again, and that one is refused.
            listed = await self._online.maybe("ls-remote", self._url, ref)
            if listed != f"{commit}\t{ref}":
                raise

    async def _talk(self, *args: str) -> bytes:
        async def attempt() -> bytes:
            try:
                return await self._online(*args)
            except GitError as error:
                raise _explained(args[0], error.stderr) from None

        return await with_retries(attempt)


@contextlib.asynccontextmanager
async def open_remote(runner: Runner, token: SecretStr) -> AsyncIterator[Remote]:
    found = None
    if (runner.workspace / ".git").exists():
        ask = ("rev-parse", "--path-format=absolute", "--git-common-dir", "HEAD")
        found = await Git(None, cwd=runner.workspace).maybe(*ask)
    if found is None:
        raise RunError(
            "The workspace holds no checkout: add `actions/checkout`, without `path`, "
            "before this step."
        )
    checkout, _, head = found.rpartition("\n")
    with tempfile.TemporaryDirectory(prefix="agent-gate-git-", dir=runner.temp) as name:
        folder = Path(name)
        await Git(folder)("init", "--quiet", "--bare", "--template=")
        with contextlib.suppress(FileNotFoundError):
            shutil.copyfile(Path(checkout, "shallow"), folder / "shallow")
        remote = Remote(runner, token, folder, Path(checkout))
        await remote.git("update-ref", "refs/checkout", head)  # So that a fetch brings only news.
        yield remote


def _credentials(server_url: str, token: SecretStr) -> dict[str, str]:
    basic = base64.b64encode(f"x-access-token:{token.get_secret_value()}".encode()).decode()
    config = {
        f"http.{server_url}/.extraheader": f"Authorization: Basic {basic}",
        "http.followRedirects": "false",  # The header would follow too.
        "http.lowSpeedLimit": "1",
        "http.lowSpeedTime": "120",
        "maintenance.auto": "false",  # Seen from our few refs, most of the checkout is garbage.
    }
    env = {name: value for name, value in os.environ.items() if _NETWORK_SETTINGS.fullmatch(name)}
    for number, (key, value) in enumerate(config.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env | {"GIT_CONFIG_COUNT": str(len(config))}


def _explained(action: str, stderr: str) -> GitHubError:
    cause = f"`git {action}` failed ({span(stderr, 500)})"
    if _PASSING.search(stderr):
        return GitHubError(f"{cause}: check GitHub's status page, then run again.", wait=1)
    cures = (cure for sign, cure in _CURES.items() if re.search(sign, stderr))
    return GitHubError(f"{cause}: {next(cures, 'mend that, then run again')}.")
