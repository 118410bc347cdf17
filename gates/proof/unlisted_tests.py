"""Tests, helpers and fixtures that live outside `test_paths`, and so would pass for source.

They are told by what they hold on the base, and by which files of the base mention them.
"""

import posixpath
import re
from collections.abc import Collection, Mapping

import re2

from gates import default_paths
from gates.change import Change
from gates.globs import matches
from gates.policy import Policy
from gates.wording import printable

_HOLDS_TESTS = re2.compile(
    r"(?m)^\s*(import|from) (unittest|pytest)\b|^\s*(async )?def (test|pytest_)\w*\("
    r"""|["'](node:test|vitest|mocha|chai|tape?|ava|@jest/globals)["']|\*testing\.[TBF]\b"""
    r"|\btesting\.TB\b|^\s*@Test\b|^(describe|it|test)\("
)
_HELPER_NAME = re2.compile(r"(?i)test|spec|helper|support|expect|assert|verif|check")
_IMPORTED_BY_NAME = ("py", "js", "mjs", "cjs", "jsx", "ts", "tsx", "rb", "php")
_ASSERTS = re2.compile(r"\bassert|AssertionError")


def candidates(change: Change, policy: Policy) -> list[str]:
    """The source files of the base that the change edits, moves or deletes."""
    return [f.old.path for f in change if f.old and policy.kind(f.old.path) == "source"]


def names_to_look_up(path: str, old_text: str) -> list[str]:
    """What other files would call `path`. Nothing, if it is plainly source."""
    folder, name = posixpath.split(path)
    if is_data(path):
        return [name, *([posixpath.basename(folder)] if folder else [])]
    if _HOLDS_TESTS.search(old_text) or (
        _HELPER_NAME.search(printable(path)) and _ASSERTS.search(old_text)
    ):
        # Rust and its like keep tests beside the code, and there a file is both.
        return [] if path.endswith(".rs") else [name.partition(".")[0] or name]
    return []


def is_test_file(path: str, mentioned_in: Collection[str], policy: Policy) -> bool:
    kinds = {policy.kind(other) for other in mentioned_in if other != path and not is_data(other)}
    # A runner finds a test by its pattern, but data is of use only to a file that names it.
    return "source" not in kinds and (not is_data(path) or "test" in kinds)


def new_data_of_tests(change: Change, policy: Policy) -> dict[str, list[str]]:
    """Each new data file that the change names in tests alone, with the name to look up."""
    words: dict[str, set[str]] = {"test": set(), "source": set()}
    for file in change:
        if (kind := policy.kind(file.path)) in words and not is_data(file.path):
            words[kind].update(re.findall(r"[\w.-]+", file.added_text))
    new = (f.path for f in change if not f.old and policy.kind(f.path) == "source")
    of_tests = words["test"] - words["source"]
    return {p: [name] for p in new if is_data(p) and (name := posixpath.basename(p)) in of_tests}


def standalone_modules(old_contents: Mapping[str, bytes]) -> dict[str, str]:
    """The edited modules that use none of the others, by name. One that does is the product's."""
    names = {path: name for path in old_contents if (name := _module_name(path))}
    all_names = set(names.values())

    def uses_another(path: str) -> bool:
        words = re.findall(r"[\w-]+", old_contents[path].decode(errors="replace"))
        return bool(all_names.intersection(words) - {names[path]})

    return {path: name for path, name in names.items() if not uses_another(path)}


def _module_name(path: str) -> str | None:
    """What an import would call `path`, in the languages that import by file name."""
    name, _, ending = posixpath.basename(path).rpartition(".")
    is_named = ending in _IMPORTED_BY_NAME and name not in ("__init__", "__main__", "index")
    return name if is_named and name else None


def serves_old_tests_only(
    name: str, mentioned_in: Collection[str], change: Change, policy: Policy
) -> bool:
    """Such a module may be a test's helper, so the old tests must hold with it as it was."""
    new_tests = [file for file in change if policy.kind(file.path) == "test"]
    return {policy.kind(path) for path in mentioned_in} - {"docs"} == {"test"} and not any(
        file.path in mentioned_in or name in file.patch for file in new_tests
    )


def is_data(path: str) -> bool:
    return matches(path, default_paths.DATA, ignore_case=True)
