"""Globs as people write them in .gitignore, plus braces."""

import functools
from collections.abc import Sequence

from wcmatch import glob

_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.NEGATE | glob.NEGATEALL | glob.FORCEUNIX


def matches(path: str, patterns: Sequence[str], *, ignore_case: bool = False) -> bool:
    """A pattern without a slash matches at any depth, and a folder's name matches all it holds."""
    return bool(patterns) and _compiled(tuple(patterns), ignore_case).match(path)


@functools.cache
def _compiled(patterns: tuple[str, ...], ignore_case: bool) -> "glob.WcMatcher[str]":
    spelled_out = [form for pattern in patterns for form in _forms(pattern)]
    return glob.compile(spelled_out, flags=_FLAGS | (glob.IGNORECASE * ignore_case), limit=0)


def _forms(pattern: str) -> list[str]:
    sign, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    anywhere = "" if "/" in body.rstrip("/") else "**/"
    body = anywhere + body.removeprefix("./").lstrip("/")
    if body.endswith("/"):
        return [f"{sign}{body}**"]
    if any(character in body.rpartition("/")[2] for character in "*?[{"):
        return [sign + body]
    return [sign + body, f"{sign}{body}/**"]
