"""How a Go module, or a workspace of them, is tested."""

import posixpath
import re
import shlex

from gates.ecosystems.project import NOT_THE_PRODUCT, CannotTellError, Project, ProjectCommands
from gates.shell import Call, joined

# `./...` passes over these folders.
_UNSEEN = re.compile(r"(^|/)(testdata/|vendor/|[._])")
_TEST = re.compile(r"(?m)^func (Test(?!Main\b)|Fuzz)\w*\(|^[ \t]*// (Unordered o|O)utput:")
# A file that is built only with a tag, such as `integration`, or only on another system.
_NEEDS_A_TAG = re.compile(r"(?m)^//go:build (?!.*(!|\blinux\b|\bunix\b|\bgo1\.|\bcgo\b|64\b))")
_USE = re.compile(r"(?m)^[ \t]*use\b[ \t]*(?:\(([^)]*)\)|(.+))")
_DOWNLOADS = re.compile(r"(?m)^[ \t]*(require|toolchain)\b|^go 1\.(2[1-9]|[3-9]\d)")
_MOST_VARIANTS = 3


def detect(project: Project) -> list[ProjectCommands]:
    modules = {posixpath.dirname(p) for p in project.paths if posixpath.basename(p) == "go.mod"}
    if "go.work" in project.paths:
        used = _USE.findall(re.sub(r"//.*", "", project.text("go.work")))
        named = {joined("", word.strip('"`')) for pair in used for word in " ".join(pair).split()}
        return _commands(project, sorted(named & modules), modules, "go.work declares a workspace")
    if "" not in modules:
        return []
    found = _commands(project, [""], modules, "go.mod declares a module")
    # These build on the code of this module as it is in the tree, so a change can break them.
    for inner in sorted(each for each in modules if each and not NOT_THE_PRODUCT.search(each)):
        is_dependent = re.search(r"=>[ \t]*\.\./?", project.text(f"{inner}/go.mod"))
        if is_dependent and _has_tests(project, inner, modules, has_tags=False):
            why = f"{inner}/go.mod declares a module that uses the others"
            own = ProjectCommands(("go mod download",), "go test ./...", why, covers=(f"/{inner}",))
            found.append(own.moved_to(inner, ""))
    return found


def _commands(
    project: Project, members: list[str], modules: set[str], why: str
) -> list[ProjectCommands]:
    variants = {
        _flags(call): job.workflow
        for job in project.ci_jobs
        for member in ("", *members)
        for call in job.calls_in(joined(project.folder, member), ["go test|gotestsum"])
    }
    # Without `-short`, the same tests run and more.
    flags = [
        each for each in variants if each.removesuffix(" -short") not in variants.keys() - {each}
    ]
    has_tags = any("-tags" in each for each in flags)
    tested = [member for member in members if _has_tests(project, member, modules, has_tags)]
    if not tested:
        raise CannotTellError("the Go module has no test that `go test` runs without a build tag")
    manifests = project.sample(joined(member, "go.mod") for member in members).values()
    # The public proxy sends large modules from another host, which only `setup` reaches.
    setup = ("go mod download",) if any(map(_DOWNLOADS.search, manifests)) else ()
    packages = shlex.join(f"./{joined(member, '...')}" for member in members)
    return [
        ProjectCommands(
            setup,
            f"go test{each} {packages}",
            f"{why} with tests" + (f", and {variants[each]} gives the flags" if each else ""),
            covers=tuple(f"/{member}" for member in members if member),
        )
        for each in flags[:_MOST_VARIANTS] or [""]
    ]


def _flags(call: Call) -> str:
    """Those that decide which tests run."""
    tags = call.option("-tags", "--tags") or ""
    chosen = f" -tags {shlex.quote(tags)}" if re.fullmatch(r"[\w,. ]+", tags) else ""
    return chosen + " -short" * ("-short" in call.words)


def _has_tests(project: Project, module: str, modules: set[str], has_tags: bool) -> bool:
    inner = tuple(f"{each}/" for each in modules if len(each) > len(module))
    files = sorted(
        path
        for path in project.paths
        if path.endswith("_test.go") and path.startswith(f"{module}/" if module else "")
        if not path.startswith(inner) and not _UNSEEN.search(path)
    )
    texts = project.sample(files).values()
    return any(_TEST.search(text) and (has_tags or not _NEEDS_A_TAG.search(text)) for text in texts)
