"""New tests that can be red on the old code and green on the new, though nothing was fixed."""

import posixpath
from collections.abc import Iterator

import re2

from gates.change import Change, FileChange
from gates.policy import Policy
from gates.strays import is_data

_READS_A_FILE = re2.compile(r"\bopen\(|\bread_(text|bytes)\(|(?i:read_?file)|\bgrep\b|include_str!")
_READS_CODE = re2.compile(r"\bgetsource(lines)?\(")
_EXPECTS_FAILURE = re2.compile(
    r"\bexpectedFailure\b|\bxfail\(.*\b(strict|raises)\b|\b(test|it)\.(failing|fails)\("
)
_SKIPS = re2.compile(
    r"\b(skip(If|if|Unless|Test)|xfail|importorskip|SkipTest)\b|\.[sS]kip(f|Now)?\(|\bskip:"
)
_SETS_A_SWITCH = re2.compile(r"""(\w+)(?:\s*=|["'],)\s*(?:[Tt]rue|[Ff]alse)\b""")
_DEFINES = re2.compile(
    r"^(?:export )?(?:(?:def|class|func|function|const|let|var) (\w+)"
    r"|(?:exports\.)?(\w+)(?::[^=]+)? =[^=])"
)


def find(change: Change, policy: Policy) -> Iterator[tuple[FileChange, str, str]]:
    """Each such test file, what is wrong with it, and the line that shows it."""
    sources = [file for file in change if policy.kind(file.path) == "source"]
    code_names = {posixpath.basename(file.path) for file in sources if not is_data(file.path)}
    new_names = {name for file in sources for name in _newly_defined(file)}
    for file in change:
        if policy.kind(file.path) != "test":
            continue
        kept = set(map(str.strip, file.removed))
        added = dict(file.added)
        found = {}
        for number, line in file.added:
            if line.strip() in kept:
                continue
            words = set(re2.findall(r"[\w.-]+", line))
            if _READS_CODE.search(line) or (_READS_A_FILE.search(line) and words & code_names):
                found["reads the text of the code, which does not show what the code does."] = line
            if _EXPECTS_FAILURE.search(line):
                found["expects a test to fail, so red on the old code may mean it passed."] = line
            if new_names.intersection(_SETS_A_SWITCH.findall(line)):
                found["sets a switch that the change brings in, so users may not get the fix."] = (
                    line
                )
            if _SKIPS.search(line):
                before = added.get(number - 1, "")
                condition = line + (before if before.lstrip().startswith("if") else "")
                if new_names.intersection(re2.findall(r"\w+", condition)):
                    found["skips a test by a name that the change brings in."] = line
        yield from ((file, remark, line) for remark, line in found.items())


def _newly_defined(file: FileChange) -> set[str]:
    """Names that the change adds at the top level of `file`."""

    def names(lines: list[str]) -> set[str]:
        return {match[1] or match[2] for line in lines if (match := _DEFINES.search(line))}

    return names([line for _, line in file.added]) - names(list(file.removed))
