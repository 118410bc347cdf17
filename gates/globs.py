"""Globs as people write them in .gitignore, plus braces."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import bracex
from wcmatch import glob

_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX


def matches(path: str, patterns: Sequence[str], *, ignore_case: bool = False) -> bool:
    """A pattern without a slash matches at any depth, and a folder's name matches all it holds."""
    wanted, excepted = _parsed(tuple(patterns), ignore_case)
    path = path.lower() if ignore_case else path

    def any_of(globs: list[_Glob]) -> bool:
        return any(each.literal in path and each.compiled.match(path) for each in globs)

    return any_of(wanted) and not any_of(excepted)


@dataclass
class _Glob:
    """There are hundreds by default, so one is compiled only for a path with its plain text."""

    pattern: str

    @functools.cached_property
    def literal(self) -> str:
        return max(re.split(r"[*?/]|[\[\\].*", self.pattern, flags=re.DOTALL), key=len)

    @functools.cached_property
    def compiled(self) -> "glob.WcMatcher[str]":
        return glob.compile(self.pattern, flags=_FLAGS)


@functools.cache
def _parsed(patterns: tuple[str, ...], ignore_case: bool) -> tuple[list[_Glob], list[_Glob]]:
    wanted: list[_Glob] = []
    excepted: list[_Glob] = []
    for pattern in patterns:
        forms = _forms((pattern.lower() if ignore_case else pattern).removeprefix("!"))
        globs = [_Glob(each) for form in forms for each in bracex.expand(form, keep_escapes=True)]
        (excepted if pattern.startswith("!") else wanted).extend(globs)
    return wanted or ([_Glob("**")] if excepted else []), excepted


def _forms(pattern: str) -> list[str]:
    anywhere = "" if "/" in pattern.rstrip("/") else "**/"
    body = anywhere + pattern.removeprefix("./").lstrip("/")
    if body.endswith("/"):
        return [f"{body}**"]
    if any(character in body.rpartition("/")[2] for character in "*?[{"):
        return [body]
    return [body, f"{body}/**"]
