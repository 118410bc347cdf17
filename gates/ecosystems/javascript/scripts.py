"""Reads the scripts of a package.json: which of them run tests, and which would never end."""

import fnmatch
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from gates.ecosystems.ecosystem import ReadFile, Task
from gates.ecosystems.javascript import JavaScript
from gates.ecosystems.project import table
from gates.shell import Call, calls, joined

_RUNNER_NAMES = (
    r"jest|vitest|_?mocha|ava|tap|tape|uvu|jasmine|qunit|lab|borp|bnt|brittle|zora|nodeunit|vows"
    r"|tst|ospec|(?:[\w-]+-scripts|craco|bun|deno|tsdx|vp|hardhat) test|vue-cli-service test:unit"
)
_RUNNER = re.compile(
    rf"(?<![\w.:-])({_RUNNER_NAMES})(\.[cm]?js)?(?![\w.:/-])"
    r"|\b(node|tsx)\b.* --test(?![\w-])"
    # A script of the project's own, such as `node test/index.js`.
    r"|\b(node|tsx|ts-node|babel-node|bun|sh|bash|make)\b.*[ /._-](tests?|specs?)\b"
    r"|^\.?/?\S*\btests?\b\S*\.(sh|[cm]?js)\b"
)
_BROWSER_RUNNER = re.compile(r"\b(karma start|ng test|playwright test|cypress run|wtr)\b")
_OTHER_PACKAGES = re.compile(
    r"\b(turbo|lerna|nx)\b.*\btest\b|\b(npm|pnpm|yarn|bun)\b(?=.*\btest\b)"
    r".* (-r|--recursive|-ws|--workspaces?|workspaces|--filter|-F)\b"
)
_BUILDS = re.compile(r"\b(tsc|build|rollup|tsup|babel|turbo|nx)\b")
_ALL_PACKAGES = re.compile(
    r"\b(turbo|lerna|nx)\b| (-r|--recursive|-ws|--workspaces|workspaces)(?!\S)|packages/\*"
)
_SEARCHING_RUNNERS = ("jest(.js)?", "vitest( run)?", "node --test")
# After any other option, a word is taken for a path.
_TAKES_A_VALUE = re.compile(
    r"-c|--(config|env(ironment)?|pool|mode|import|require|(test-)?reporters?|outputFile)"
)
# These name a runner or a test folder without running a test.
_NO_TEST = re.compile(
    r"(npx )?(echo|printf|exit|true|rm|rimraf|mkdir|cp|cd|eslint|prettier|standard|xo|tsc|tsd|biome"
    r"|jshint)\b|node \S*\b(eslint|prettier|tsc|jshint)\b"
    r"|.*(\bvitest (bench|typecheck|list)|--listTests)\b"
)
_WATCH = re.compile(r" --watch(All)?(=true)?(?!\S)|(?<=vitest) (watch|dev|--ui)(?!\S)")
_SHORT_WATCH = re.compile(r"\b(mocha|ava|vitest|tap)\b.* -w(?!\S)|\b(nodemon|onchange|chokidar)\b")
# A run that rewrites its snapshots agrees with any change. Mocha's -u is something else.
_REWRITES = re.compile(r"^(?!.*mocha).* (-u|--update(Snapshot|-snapshots)?)(?!\S)")
_ONLINE = re.compile(r"\b(audit|aud|coveralls|codecov|snyk|nsp|docker|saucelabs|airtap|zuul)\b")
_CALLS_MANY = "run-[sp]|npm-run-all2?|concurrently"
_FOLDER_OPTIONS = ("--prefix", "-C", "--dir", "--cwd")
_USUAL_NAMES = ("test", "test:ci", "test:run", "tests-only", "test:unit", "unit", "test:node")
_LONGEST_STEP = 1000


@dataclass(frozen=True)
class Script:
    """A script, with every simple command that it runs by way of other scripts."""

    name: str
    text: str
    steps: tuple[str, ...]

    @property
    def test_steps(self) -> list[str]:
        patterns = (_RUNNER, _BROWSER_RUNNER, _OTHER_PACKAGES)
        steps = (step for step in self.steps if not _NO_TEST.match(step))
        return [step for step in steps if any(pattern.search(step) for pattern in patterns)]

    @property
    def watches(self) -> bool:
        return any(_WATCH.search(step) or _SHORT_WATCH.search(step) for step in self.test_steps)

    @property
    def goes_online(self) -> bool:
        return any(map(_ONLINE.search, self.steps))

    @property
    def needs_a_browser(self) -> bool:
        return any(map(_BROWSER_RUNNER.search, self.steps))

    @property
    def builds(self) -> bool:
        return any(_BUILDS.search(step) for step in self.steps)

    @property
    def reaches_other_packages(self) -> bool:
        """In a workspace's root, whether it runs the tests of all its packages."""
        return any(_ALL_PACKAGES.search(s) or _searches_the_tree(s) for s in self.test_steps)

    @property
    def only_calls_some_packages(self) -> bool:
        """In a workspace's root, whether it has no tests of its own, and leaves packages out."""
        return not self.reaches_other_packages and all(map(_OTHER_PACKAGES.search, self.test_steps))

    def runner_alone(self) -> str | None:
        """Its one test step, made to end by itself, for a script that can't be run as it is."""
        steps = [_WATCH.sub("", step) for step in self.test_steps]
        return steps[0] if len(steps) == 1 and not _SHORT_WATCH.search(steps[0]) else None


def scripts_with_tests(scripts: Mapping[str, str]) -> list[Script]:
    """The scripts that run tests, the likeliest first."""
    others = sorted(n for n in scripts if re.match(r"(tests?|spec|jest|mocha|vitest)\b", n))
    names = [name for name in dict.fromkeys([*_USUAL_NAMES, *others]) if name in scripts]
    found = (Script(n, scripts[n], tuple(_steps(n, scripts, set()))) for n in names[:50])
    return [s for s in found if s.test_steps and not any(map(_REWRITES.search, s.test_steps))]


def _searches_the_tree(step: str) -> bool:
    """Whether it gives no path to a runner that then looks for tests everywhere."""
    for tail in itertools.chain.from_iterable(map(_tails, calls(step))):
        if length := tail.starts_with(_SEARCHING_RUNNERS):
            return all(
                re.fullmatch(r"-.*|\d+%?", word) or _TAKES_A_VALUE.fullmatch(before)
                for before, word in itertools.pairwise(tail.words[length - 1 :])
            )
    return False


def _tails(call: Call) -> Iterator[Call]:
    """The call from each of its words on, since any wrapper may stand before the real one."""
    return (Call(call.words[start:]) for start in range(len(call.words)))


def _steps(name: str, scripts: Mapping[str, str], seen: set[str]) -> list[str]:
    if name in seen or name not in scripts or len(seen) > 100:
        return []
    seen.add(name)
    steps = _steps(f"pre{name}", scripts, seen)
    for call in calls(scripts[name]):
        step = call.text[:_LONGEST_STEP]
        called = [] if _OTHER_PACKAGES.search(step) else _called_by(_inner(call), scripts)
        steps += [s for each in called for s in _steps(each, scripts, seen)] if called else [step]
    return steps + _steps(f"post{name}", scripts, seen)


def _inner(call: Call) -> Call:
    """The call of a script that any wrapper may make, as in `dotenv -e .env -- npm run unit`."""
    if _NO_TEST.match(call.text):
        return call
    tails = itertools.islice(_tails(call), 20)
    return next((tail for tail in tails if tail.starts_with(JavaScript.task_runners)), call)


def task(call: Call, read: ReadFile) -> Task:
    """The scripts that a call of npm, or of one of its like, runs."""
    path = joined(joined(call.folder, call.option(*_FOLDER_OPTIONS) or ""), "package.json")
    try:
        scripts = scripts_of(json.loads(read(path) or "{}"))
    except (ValueError, RecursionError):
        return Task([path])
    if call.starts_with(JavaScript.installers):
        names = ["install", "prepare"]
    elif _OTHER_PACKAGES.search(call.text) or not (names := _called_by(call, scripts)):
        return Task([path])
    with_hooks = (f"{when}{name}" for name in names for when in ("pre", "", "post"))
    return Task([path], [scripts[name] for name in with_hooks if name in scripts])


def scripts_of(package: object) -> dict[str, str]:
    return {name: text for name, text in table(package, "scripts").items() if isinstance(text, str)}


def _called_by(call: Call, scripts: Mapping[str, str]) -> list[str]:
    # `bun test` and `bun build` are Bun's own, whatever the scripts are.
    if not call.starts_with(JavaScript.task_runners) or call.starts_with(["bun (test|build)"]):
        return []
    not_names = ("run", "run-script", call.option(*_FOLDER_OPTIONS))
    words = [word for word in call.arguments if word not in not_names and word[:1] != "-"]
    if not call.starts_with([_CALLS_MANY]):
        return [name for name in words[:1] if name in scripts]
    # An argument of concurrently is a command, such as "npm run lint", or else npm:lint.
    patterns = [re.sub(r"^p?npm:", "", part) for word in words for part in word.split()]
    return [name for pattern in patterns for name in scripts if fnmatch.fnmatchcase(name, pattern)]
