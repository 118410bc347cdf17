"""Globs as people write them in .gitignore, plus braces."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import bracex
from wcmatch import glob

_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX


def covers(path: str, patterns: Sequence[str], *, ignore_case: bool = False) -> bool:
    """Whether `path`, or a folder that it lies in, matches: what users mean by their globs."""
    return matches(path, _with_contents(tuple(patterns)), ignore_case=ignore_case)


def matches(path: str, patterns: Sequence[str], *, ignore_case: bool = False) -> bool:
    """A pattern without a slash matches at any depth."""
    wanted, excepted = _parsed(tuple(patterns), ignore_case)
    path = path.lower() if ignore_case else path

    def any_of(globs: list[_Glob]) -> bool:
        return any(each.literal in path and each.compiled.match(path) for each in globs)

    return any_of(wanted) and not any_of(excepted)


def require_valid(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """`patterns`, or a ValueError that completes a sentence about them."""
    try:
        _parsed(patterns, False)
    except bracex.ExpansionLimitException:
        raise ValueError("has a glob whose braces give over 1,000 patterns") from None
    return patterns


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
        form = _from_the_root((pattern.lower() if ignore_case else pattern).removeprefix("!"))
        globs = [_Glob(each) for each in bracex.expand(form, keep_escapes=True)]
        (excepted if pattern.startswith("!") else wanted).extend(globs)
    return wanted or ([_Glob("**")] if excepted else []), excepted


@functools.cache
def _with_contents(patterns: tuple[str, ...]) -> tuple[str, ...]:
    folders = (("!" * p.startswith("!"), _from_the_root(p.removeprefix("!"))) for p in patterns)
    return (*patterns, *(f"{sign}/{body}/**" for sign, body in folders if not body.endswith("**")))


def _from_the_root(pattern: str) -> str:
    anywhere = "" if "/" in pattern.rstrip("/") else "**/"
    return anywhere + pattern.removeprefix("./").lstrip("/") + "**" * pattern.endswith("/")
