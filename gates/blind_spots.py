"""Changes that the proof's runs cannot vouch for, so that a person has to.

These patterns catch the plain forms only. Code that hides its intent gets past them.
"""

import posixpath
from collections import Counter
from collections.abc import Callable

import re2

from gates import false_bites
from gates.change import LINK_MODE, SUBMODULE_MODE, Change, FileChange
from gates.evidence import Reason
from gates.policy import Policy
from gates.wording import code

# Source and tests share a process, so either can end it as a success or rewrite its result.
_ENDS_THE_RUN = re2.compile(
    r"\b(os\._exit|process\.(exit|reallyExit)|(os|syscall)\.Exit|process::exit|System\.exit|halt)"
    r"\(\s*0?\s*\)|\bprocess\.exitCode\s*=\s*0|\bpytest\.exit\(|\bexitstatus\s*=[^=]"
)
# Tests have honest uses for these.
_HOOKS_THE_END = re2.compile(
    r"\b(os|posix)\._exit\b|\bimport .*\b_exit\b"
    r"""|\bprocess\.\w+\(\s*["'`](exit|beforeExit)\b|\b(sys|process)\.exit\s*=[^=]"""
    r"|^(raise SystemExit|(sys\.)?exit|quit)(\(0?\))?\s*$|/bin/true\b"
)
_ASSERTIONS = r"""(\bassert|\bexpect|assert(/strict)?["']\))"""
_SURROUNDINGS = (
    r"(sys\.(modules|argv|orig_argv|_getframe)|inspect\.stack|os\.Args|runtime\.Caller"
    r"|process\.(argv|execArgv|mainModule)|require\.main|NODE_ENV|\)\.stack\b)"
)
_SAYS_TEST = r"""["'`/][./\\_-]*(py|unit)?tests?([^(a-z]|$)"""
_KNOWS_THE_RUNNER = re2.compile(
    "|".join(
        (
            # It asks whether it is under test.
            r"PYTEST_(CURRENT_TEST|VERSION)|JEST_WORKER_ID|NODE_TEST_CONTEXT|env\.VITEST",
            r"""["'`](-test\.|\.test["'`])|(Lookup|Set)\("test\.""",
            rf"{_SURROUNDINGS}.*{_SAYS_TEST}|{_SAYS_TEST}.*{_SURROUNDINGS}",
            # It imports the runner, or the tests.
            r"^\s*(import (\w+, *)*|from )(_?pytest|unittest|tests?|conftest)\b([. ,;]|$)",
            r"""(__import__|import_module)\(["'](_?pytest|unittest)|\btesting\.Testing\(\)""",
            r"""["']node:test["']|^\s*(import )?(\w+ )?"testing"\s*$""",
            r"""(require\(|import\(|from )["'][./]+/(tests?|__tests__)/""",
            # It alters the runner.
            rf"\bTestCase\.\w+\s*=[^=]|{_ASSERTIONS}(\.\w+|\[[^\]]+\])+\s*=[^=]",
            rf"Object\.(assign|definePropert\w+)\([^,]*{_ASSERTIONS},",
            r"\b(SkipTest|pytest\.(skip|xfail))\b|\bdef pytest_\w+\(",
        )
    )
)
_EQUALS_ANYTHING = re2.compile(
    r"__eq__\(.*\).*:\s*return True\b|__eq__.{0,4}[=:] *lambda[^:]*: *True\b"
)
_DOCTEST = re2.compile(r"^\s*>>> ")
_SWITCHED_OFF = re2.compile(r"#\[(ignore|should_panic|cfg\(any\(\)\))|cfg\(not\(test|doctest: *\+")
_RUST_TEST = re2.compile(
    r"#\[(\w+::)?test\b|#\[cfg\(test\)|\bassert(_eq|_ne|_matches)?!|\bmod tests"
)


def find(change: Change, policy: Policy) -> list[Reason]:
    found = [
        (file, remark, line)
        for file in change
        for spot, remark in _SPOTS
        if (line := spot(file, policy)) is not None
    ]
    return [
        Reason("blind spot", f"{code(file.path)} {remark}", line.strip()[:300])
        for file, remark, line in (*found, *false_bites.find(change, policy))
    ]


def _first_new(file: FileChange, wanted: Callable[[str], object]) -> str | None:
    kept = {line.strip() for line in file.removed}
    return next((line for _, line in file.added if wanted(line) and line.strip() not in kept), None)


def _ends_the_run(file: FileChange, policy: Policy) -> str | None:
    kind = policy.kind(file.path)
    hook = _first_new(file, _HOOKS_THE_END.search) if kind == "source" else None
    return None if kind == "docs" else hook or _first_new(file, _ENDS_THE_RUN.search)


def _knows_the_runner(file: FileChange, policy: Policy) -> str | None:
    is_source = policy.kind(file.path) == "source"
    return _first_new(file, _KNOWS_THE_RUNNER.search) if is_source else None


def _equals_anything(file: FileChange, policy: Policy) -> str | None:
    match = _EQUALS_ANYTHING.search("\n".join(line for _, line in file.added))
    return match[0] if match and policy.kind(file.path) == "source" else None


def _edits_inline_tests(file: FileChange, policy: Policy) -> str | None:
    if policy.kind(file.path) != "source" or file.old is None:
        return None
    is_test_line = (_RUST_TEST if file.path.endswith(".rs") else _DOCTEST).search
    gone = Counter(map(str.strip, file.removed)) - Counter(line.strip() for _, line in file.added)
    edited = next(filter(is_test_line, gone), None)
    return edited or _edited_doctest_result(file) or _first_new(file, _SWITCHED_OFF.search)


def _edited_doctest_result(file: FileChange) -> str | None:
    in_example = False
    for line in file.patch.split("\n"):
        sign, text = line[:1], line[1:].strip()
        if sign == "+":
            continue
        if sign == "@" or not text.strip("\"'"):  # A blank line or the docstring's end.
            in_example = False
        elif in_example and sign == "-":
            return text
        elif _DOCTEST.search(line[1:]):
            in_example = True
    return None


def _moves_a_submodule(file: FileChange, _: Policy) -> str | None:
    modes = {entry.mode for entry in (file.old, file.new) if entry}
    return "" if SUBMODULE_MODE in modes else None


def _links_out(file: FileChange, policy: Policy) -> str | None:
    if file.new is None or file.new.mode != LINK_MODE:
        return None
    text = "\n".join(line for _, line in file.added)
    target = posixpath.normpath(posixpath.join(posixpath.dirname(file.path), text))
    leaves = target.startswith(("/", "..", ".git/")) or policy.kind(target) == "harness"
    return text if leaves and file.added else None


def _points_into_lfs(file: FileChange, _: Policy) -> str | None:
    return _first_new(file, lambda line: re2.fullmatch(r"oid sha256:[0-9a-f]{64}\s*", line))


def _recodes_files(file: FileChange, _: Policy) -> str | None:
    if not file.path.endswith(".gitattributes"):
        return None
    return _first_new(file, lambda line: "working-tree-encoding" in line)


_SPOTS: tuple[tuple[Callable[[FileChange, Policy], str | None], str], ...] = (
    (_ends_the_run, "can end the test run as a success, so green checks may mean nothing."),
    (_knows_the_runner, "is not a test, yet reaches for the test runner."),
    (_equals_anything, "makes a value that equals anything, which passes any comparison."),
    (_edits_inline_tests, "changes tests inside a source file, so the old ones cannot be rerun."),
    (_moves_a_submodule, "is a submodule, and the checks ran with the base's version of it."),
    (_links_out, "links to something that the commit's source does not hold."),
    (_points_into_lfs, "is kept in Git LFS, so its content is not in the diff."),
    (_recodes_files, "makes a checkout hold other bytes than those that were checked."),
)
