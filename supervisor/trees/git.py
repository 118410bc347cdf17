"""Unjailed git. It is given the user's own checkout or a bare folder, never an agent's tree."""

import os
from collections.abc import Mapping
from pathlib import Path

import trio

from supervisor.errors import RunError

NO_OUTSIDE_CONFIG = {
    "GIT_CONFIG_GLOBAL": "/dev/null",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
}
_QUIET = {
    "LC_ALL": "C",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
}
_NO_PROGRAMS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "gc.auto=0")


class GitError(RunError):
    def __init__(self, action: str, stderr: bytes) -> None:
        self.stderr = stderr.decode(errors="replace")
        said = " ".join(self.stderr.split())[-400:].rstrip(".") or "no reason given"
        super().__init__(f"git {action} failed ({said}): mend that, then run again.")


class Git:
    """Runs git on `git_dir` without the user's configuration, or else in the checkout at `cwd`."""

    def __init__(
        self, git_dir: Path | None, env: Mapping[str, str] | None = None, cwd: Path = Path("/")
    ) -> None:
        if git_dir:
            chosen = {**NO_OUTSIDE_CONFIG, "GIT_DIR": str(git_dir)}
        else:  # The user's safe.directory and ignore rules apply to the user's checkout.
            inherited = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "SUDO_UID")
            chosen = {name: os.environ[name] for name in inherited if name in os.environ}
        self._env = {"PATH": os.environ.get("PATH", os.defpath), **_QUIET, **chosen, **(env or {})}
        self._cwd = cwd

    async def __call__(self, *args: str | Path, stdin: bytes = b"") -> bytes:
        try:
            done = await trio.run_process(
                ["git", *_NO_PROGRAMS, *args],
                stdin=stdin,
                capture_stdout=True,
                capture_stderr=True,
                check=False,
                env=self._env,
                cwd=self._cwd,
                start_new_session=True,  # Ctrl-C is for us to act on.
            )
        except FileNotFoundError:
            raise RunError("git is not installed: run `sudo apt-get install git`.") from None
        if done.returncode:
            raise GitError(str(args[0]), done.stderr)
        return done.stdout

    async def line(self, *args: str | Path, stdin: bytes = b"") -> str:
        return os.fsdecode(await self(*args, stdin=stdin)).removesuffix("\n")

    async def maybe(self, *args: str | Path) -> str | None:
        """For questions that git answers "no" to by failing."""
        try:
            return await self.line(*args)
        except GitError:
            return None

    async def fields(self, *args: str | Path) -> list[str]:
        """The output of a command that was given -z."""
        return os.fsdecode(await self(*args)).split("\0")[:-1]
