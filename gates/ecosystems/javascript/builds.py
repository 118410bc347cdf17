"""Whether a Node package's tests need a build, and which one the project's CI makes for them."""

import itertools
import posixpath
import re
import shlex
from typing import Any

from gates.ecosystems.javascript import JavaScript
from gates.ecosystems.javascript.scripts import scripts_of, scripts_with_tests
from gates.ecosystems.project import Project

TEST_FILE = re.compile(
    r"((^|/)(tests?|specs?|__tests__)/.*|(^|[/._-])(tests?|spec)([._-][\w.-]*)?)"
    r"\.([cm]?[jt]sx?|coffee)$"
)
_IMPORT = re.compile(r"""(?:from|require\(|import\(?)\s*["'](\.[^"'\n]*)["']""")
# A small package among the tests, which depends on the project as its users do.
_TEST_PACKAGE = re.compile(r"tests?/.*package\.json")
_LOCAL_DEPENDENCY = re.compile(r'"(?:file:|link:)?(\.\.[./]*)"')
_OUTPUT_FOLDERS = frozenset({"dist", "build", "lib", "out", "cjs", "esm"})
_BUILD_SCRIPT = re.compile(r"(build|compile)(:[\w:-]+)?")


def tests_need_a_build(project: Project, package: dict[str, Any]) -> bool:
    """Whether they lie in a folder that is not committed, or import it by path or by name."""
    main = posixpath.normpath(str(package.get("main", "index.js")))
    by_name = re.compile(rf"""(from|require\()\s*["']{re.escape(str(package.get("name")))}["']""")
    steps = (s for each in scripts_with_tests(scripts_of(package))[:1] for s in each.test_steps)
    loaded = set(re.findall(r"""(?<=[ "'])(?:\./)?(\w+/)""", " ".join(steps)))
    test_packages = sorted(filter(_TEST_PACKAGE.fullmatch, project.paths))
    test_files = sorted(filter(TEST_FILE.search, project.paths))
    for path, text in project.sample([*test_packages, *test_files]).items():
        folder = posixpath.dirname(path)
        names = (_LOCAL_DEPENDENCY if path in test_packages else _IMPORT).findall(text)
        loaded |= {posixpath.normpath(posixpath.join(folder, name)) for name in names}
        loaded |= {"."} if by_name.search(text) else set()
    folders = {(main if path == "." else path).partition("/")[0] for path in loaded}
    return bool(folders & _OUTPUT_FOLDERS - project.top_folders)


def build_in_ci(project: Project, manager: str) -> str | None:
    """The one before this folder's tests. A script named `build` may well lint and test too."""
    job, here = project.ci_job(JavaScript()), project.folder.rstrip("/")
    tests = JavaScript.test_commands
    for call in itertools.takewhile(lambda call: not call.starts_with(tests), job.calls):
        is_plain = call.program == manager and call.folder == here and "$" not in call.text
        is_a_build = is_plain and any(map(_BUILD_SCRIPT.fullmatch, call.arguments))
        if is_a_build and not call.starts_with(JavaScript.installers):
            return shlex.join(call.words)
    return None
