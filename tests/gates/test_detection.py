import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gates.ecosystems.detection import detect
from gates.ecosystems.project import Installed, Project, PythonEnvironment

PYTEST = {"tests/test_a.py": "def test_a():\n    assert True\n"}
UNITTEST = "import unittest\n\nclass T(unittest.TestCase):\n    def test_a(self): ...\n"
APP = {"a/__init__.py": "", "a/tests.py": UNITTEST}
PACKAGE = '[build-system]\n[project]\nname = "a"\n'
VENV, PIP = "python3 -m venv .venv-gate", ".venv-gate/bin/pip install"
IN_VENV = ". .venv-gate/bin/activate && python"
BUILT = ["npm run build", "npm test"]
GO = {"go.mod": "module a\n", "a_test.go": "func TestA(t *testing.T) {}\n"}


def detection(files, setup=None, programs=(), paths=(), environments=(), venv=True):
    installed = Installed(programs.__contains__, paths.__contains__, environments, venv)
    return detect(Project(files, lambda wanted: {p: files[p] for p in wanted}, installed, setup))


def commands(files, **options):
    found = detection(files, **options).found
    return list(dict.fromkeys(each for one in found for each in (*one.setup, one.check)))


def node(scripts, files=(), **package):
    manifest = {"scripts": scripts, "devDependencies": {"x": "1"}, **package}
    return {"package.json": json.dumps(manifest), "test/a.js": "", **dict(files)}


@pytest.mark.parametrize(
    ("files", "installs"),
    [
        ({"pyproject.toml": PACKAGE}, "-e . pytest"),
        (
            {"pyproject.toml": PACKAGE + 'optional-dependencies = {test = ["pytest"], dev = []}'},
            "-e '.[test]'",
        ),
        ({"pyproject.toml": PACKAGE + '[dependency-groups]\ndev = ["pytest"]'}, "-e . --group dev"),
        ({"pyproject.toml": '[project]\ndependencies = ["a>=1"]'}, "'a>=1' pytest"),
        (
            {
                "requirements.txt": "a\n",
                "requirements-dev.txt": "-r more.txt",
                "more.txt": "pytest",
            },
            "-r requirements.txt -r requirements-dev.txt",
        ),
        (
            {"setup.py": "T = ['pytest']\nsetup(extras_require={'testing': T, 'x': f()})"},
            "-e '.[testing]'",
        ),
        (
            {
                "setup.py": "",
                "r/t.txt": "b",
                "tox.ini": "[testenv]\ndeps =\n  pytest<9\n  py27: mock\n  -r{toxinidir}/r/t.txt",
            },
            "-e . -r r/t.txt 'pytest<9'",
        ),
        (
            {
                "pyproject.toml": "[build-system]\n[tool.poetry.group.dev.dependencies]\n"
                'pytest = "^7"\nSphinx = "*"',
                "poetry.lock": '[[package]]\nname = "pytest"\nversion = "7.4.4"',
            },
            "-e . pytest==7.4.4",
        ),
        (
            {
                "setup.py": "",
                "tox.ini": "[tox]\nenvlist = py27-old, py3{11, 12,13,14,15}-{a,b}\n[testenv]\n"
                "deps =\n  a,c: x<2\n  b: x<3\n  old: mock\n  !b: y\n  py27-a: z",
            },
            "-e . 'x<2' y pytest",
        ),
        ({"setup.py": "", "pytest.ini": "[pytest]\naddopts = --cov"}, "-e . pytest pytest-cov"),
    ],
)
def test_python_installs_what_is_declared_for_tests(files, installs):
    found = commands(files | PYTEST)
    assert (found[0], *found[-2:]) == (VENV, f"{PIP} {installs}", f"{IN_VENV} -m pytest")


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({"tests/test_a.py": UNITTEST}, "python3 -m unittest discover -s tests"),
        ({"tests/test_a.py": UNITTEST, "tests/__init__.py": ""}, "python3 -m unittest discover"),
        # unittest would pass without having found these.
        ({"a/test_a.py": UNITTEST, "b/test_b.py": UNITTEST}, "python -m pytest"),
        ({"a_test.py": UNITTEST}, "python -m pytest"),
        ({"tests.py": "def test_a(): ..."}, "python -m pytest ./tests.py"),
        (PYTEST | {"examples/test_b.py": ""}, "python -m pytest ./tests"),
        (PYTEST | {"extra/test_b.py": ""}, "python -m pytest ./tests"),
        (PYTEST | {"a/test_b.py": "", "a/__init__.py": ""}, "python -m pytest"),
        ({"test_a.py": "class TestA(object):\n    def test_a(self): ..."}, "python -m pytest"),
        ({"manage.py": "import django", **APP}, "python manage.py test"),
        ({"manage.py": "import django", "a/test_a.py": UNITTEST}, "discover -s a"),
        (
            {"setup.cfg": "", "b/manage.py": "django", **{f"b/{p}": t for p, t in APP.items()}},
            "python ./b/manage.py test b",
        ),
        (
            {
                "tests/test_a.py": UNITTEST,
                "tox.ini": "[testenv]\nsetenv = DJANGO_SETTINGS_MODULE = t.s\n"
                "commands = coverage run -m django test {posargs:tests}",
            },
            "DJANGO_SETTINGS_MODULE=t.s python -m django test tests",
        ),
    ],
)
def test_python_gets_the_runner_that_reaches_its_tests(files, arguments):
    assert commands(files)[-1].endswith(arguments)


def test_uv_and_poetry_are_used_where_they_are_installed():
    files = {"pyproject.toml": PACKAGE + '[dependency-groups]\ntest = ["pytest"]', **PYTEST}
    assert commands(files | {"uv.lock": ""}, programs=["uv"]) == [
        "uv sync --frozen --group test",
        "uv run --no-sync python -m pytest",
    ]
    assert commands(files | {"poetry.lock": ""}, programs=["poetry"]) == [
        "poetry install",
        "poetry run python -m pytest",
    ]
    assert commands(files | {"uv.lock": ""})[0] == VENV
    assert commands(files, programs=["uv"], venv=False)[:2] == [
        "uv venv .venv-gate",
        "uv pip install --python .venv-gate -e . --group test",
    ]


@pytest.mark.parametrize(
    ("packages", "projects", "is_used"),
    [
        ({"pytest", "b"}, {"": True}, True),
        ({"b"}, {"": True}, False),
        ({"pytest"}, {"": True}, False),
        # The tests would import a copy, or nothing, in place of src/.
        ({"pytest", "b"}, {"": False}, False),
        ({"pytest", "b"}, {}, False),
    ],
)
def test_the_checkouts_own_environment_is_used_if_it_fits(packages, projects, is_used):
    files = {"pyproject.toml": PACKAGE + 'dependencies = ["B>1"]', "src/a.py": "", **PYTEST}
    found = commands(files, environments=[PythonEnvironment(".venv", packages, projects)])
    assert (found == [". .venv/bin/activate && python -m pytest"]) == is_used


@pytest.mark.parametrize(
    ("setup", "python"),
    [
        ("uv sync --all-extras", "uv run --no-sync python"),
        ("python -m venv e && e/bin/pip install .", ". e/bin/activate && python"),
        ("/usr/bin/python3 -m pip install .", "python3"),
    ],
)
def test_the_check_fits_the_users_own_setup(setup, python):
    assert commands({"setup.py": "", **PYTEST}, setup=[setup]) == [f"{python} -m pytest"]


@pytest.mark.parametrize(
    ("scripts", "check"),
    [
        ({"test": "xo && ava"}, "npm test"),
        ({"test": "node --test"}, "npm test"),
        ({"test": "mocha -u exports"}, "npm test"),
        ({"test": "node test/a.js"}, "npm test"),
        ({"test": "node test"}, "npm test"),
        ({"test": "dotenv -e .env -- npm run test:a", "test:a": "mocha"}, "npm test"),
        ({"test": "bun test"}, "npm test"),
        ({"test": "node --run unit", "unit": "mocha"}, "npm test"),
        ({"test": "run-s check:*", "check:a": "mocha"}, "npm test"),
        ({"test": "eslint test", "test:unit": "jest"}, "npm run test:unit"),
        ({"test": "jest --watch", "test:ci": "jest --ci"}, "npm run test:ci"),
        ({"test": "A=1 jest --watchAll --ci"}, "A=1 npx --no-install jest --ci"),
        ({"test": "npm run unit", "unit": "tape t", "posttest": "npm audit"}, "npm run unit"),
        ({"test": "react-scripts test"}, "CI=true npm test"),
    ],
)
def test_node_gets_a_script_that_tests_and_ends(scripts, check):
    assert commands(node(scripts)) == ["npm install --no-package-lock", check]


def test_node_is_installed_by_its_own_package_manager():
    def setup(files, programs=(), paths=(), **package):
        return commands(node({"test": "jest"}, files, **package), programs=programs, paths=paths)

    assert setup({"package-lock.json": ""}) == ["npm ci", "npm test"]
    assert setup({"package-lock.json": ""}, paths=["node_modules/x"]) == ["npm test"]
    generating = node({"test": "jest", "postinstall": "prisma generate"}, {"package-lock.json": ""})
    assert commands(generating, paths=["node_modules/x"]) == ["npm ci", "npm test"]
    vendored = setup(
        {"package-lock.json": ""}, paths=["node_modules/x"], devDependencies={"x": "file:x.tgz"}
    )
    assert vendored == ["npm ci", "npm test"]
    assert setup({"yarn.lock": ""}, ["yarn"]) == ["yarn install --frozen-lockfile", "yarn test"]
    assert setup({"yarn.lock": ""}, packageManager="yarn@4.1.0+sha224.ab")[:2] == [
        "npm install --global @yarnpkg/cli-dist@4.1.0",
        "yarn install --immutable",
    ]
    assert "cli-dist@4.1.0" in setup({}, ["yarn"], packageManager="yarn@4.1.0")[0]
    committed = {"yarn.lock": "", ".yarnrc.yml": "yarnPath: .yarn/releases/yarn-4.0.0-rc.2.cjs"}
    assert setup(committed)[:2] == ["npm install --global yarn@1", "yarn install --immutable"]
    assert setup({"pnpm-lock.yaml": "lockfileVersion: '6.0'"}) == [
        "npm install --global pnpm@8",
        "pnpm install --frozen-lockfile",
        "pnpm test",
    ]


def test_node_builds_first_where_the_tests_load_the_build():
    scripts = {"test": "mocha", "build": "tsc"}
    files = {"test/a.js": "require('..')"}
    assert commands(node(scripts, files, main="./dist/a.js"))[1:] == BUILT
    loads_it = node(scripts, files, main="dist/a.js")
    for has_no_install in ({"paths": ["node_modules/x"]}, {"setup": ["npm ci"]}):
        assert commands(loads_it, **has_no_install)[-1] == "npm run build && npm test"
    assert commands(node(scripts, files | {"lib/a.js": ""}, main="lib/a.js"))[-1] == "npm test"
    user = {"test/user/package.json": '{"dependencies": {"a": "file:../.."}}'}
    assert commands(node(scripts, user, main="dist/a.js"))[1:] == BUILT


def test_compiled_languages_and_projects_in_folders():
    assert commands(GO | {"scripts/test_a.py": UNITTEST}) == ["go test ./..."]
    assert commands({"Cargo.toml": "[workspace]", "a/src/lib.rs": "#[test]\nfn a() {}"}) == [
        "cargo test --workspace --no-fail-fast",
    ]
    maven = {"pom.xml": "", "mvnw": "", "src/test/java/ATest.java": ""}
    assert commands(maven, programs=["mvn"]) == ["mvn -B test"]
    assert commands(maven) == ["./mvnw -B test"]
    gradle = {"build.gradle.kts": "", "gradlew": "", "src/test/kotlin/A.kt": ""}
    assert commands(gradle) == [
        "./gradlew --no-daemon test",
    ]
    folders = {f"{name}/{path}": text for name in ("a b", "examples") for path, text in GO.items()}
    assert commands(folders) == ["cd './a b' && go test ./..."]


@pytest.mark.parametrize(
    "files",
    [
        node({"test": 'echo "Error: no test specified" && exit 1'}),
        node({"test": "echo jest"}),
        node({"test": "node node_modules/.bin/eslint test"}),
        node({"test": "jest --listTests"}),
        node({"test": "npm run lint", "lint": "eslint test && tsc -p test"}),
        node({"test": "npm test"}),
        node({"test": "jest -u"}),
        node({"test": "nodemon --exec mocha"}),
        {"package.json": '{"scripts": {"test": "node --test"}}'},
        {"package.json": "{"},
        {"setup.py": "", "tests/__init__.py": "", "tests/test_a.py": "# To do."},
        {"go.mod": "", "a_test.go": "func TestMain(m *testing.M) {}\nfunc BenchmarkA(b *B) {}"},
        {"go.mod": "", "a_test.go": "//go:build integration\nfunc TestA(t *T) {}"},
        {"go.mod": "", **{f"examples/{path}": text for path, text in GO.items()}},
        {"Cargo.toml": "[package]", "src/main.rs": "/// ```\n/// a()\n/// ```\nfn main() {}"},
        {"pom.xml": "", "src/test/java/Helper.java": ""},
        {"pom.xml": "<skipTests>true</skipTests>", "src/test/java/ATest.java": ""},
    ],
)
def test_a_command_that_would_test_nothing_is_not_picked(files):
    found = detection(files)
    assert not found.found
    assert found.doubts


def workflow(*steps, on="push", **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    jobs = {"test": {"runs-on": "ubuntu-latest", "steps": steps, **job}}
    return {".github/workflows/ci.yml": json.dumps({"on": on, "jobs": jobs})}


def under(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


CRATE = {"Cargo.toml": "[package]", "src/lib.rs": "#[test]\nfn a() {}"}
ALL = "cargo test --all-features"


@pytest.mark.parametrize(
    ("files", "flags"),
    [
        (workflow("cargo build\ncargo test --verbose --all-features\n"), [" --all-features"]),
        (workflow("cargo test", ALL), [" --all-features", ""]),
        (
            workflow("make test") | {"Makefile": "test:\n\tcargo test -F 'a b'"},
            [" --features 'a b'"],
        ),
        (workflow("cargo test --no-default-features"), ["", " --no-default-features"]),
        (workflow({"run": ALL, "if": "runner.os == 'Linux'"}), [" --all-features"]),
        (workflow("cargo test --features ${{ matrix.features }}"), [""]),
        (workflow({"run": ALL, "if": "matrix.build == 'stable'"}), [" --all-features"]),
        (workflow({"run": ALL, "if": "${{ matrix.rust != '1.60' }}"}), [" --all-features"]),
        (workflow({"run": ALL, "if": "runner.os != 'Linux'"}), [""]),
        (
            workflow(ALL, services={"a": {"image": "redis", "ports": ["6379:6379"]}}),
            [" --all-features"],
        ),
        (workflow(ALL, services={"a": {"image": "redis", "ports": ["7000:6379"]}}), [""]),
        (workflow(ALL, services={"a": {"image": "mongo", "ports": ["27017:27017"]}}), [""]),
        (workflow("cargo +nightly test --all-features"), [""]),
        (workflow({"uses": "dtolnay/rust-toolchain@nightly"}, ALL), [""]),
        (workflow({"run": ALL, "if": "matrix.rust == 'nightly'"}), [""]),
        (workflow({"run": ALL, "working-directory": "other"}), [""]),
        (workflow(ALL, **{"runs-on": "windows-latest"}), [""]),
        (workflow(ALL, on={"push": {"tags": ["v*"]}, "schedule": []}), [""]),
        (workflow("docker compose up -d", ALL), [""]),
        (workflow("sudo systemctl start postgresql", ALL), [""]),
        (workflow(ALL, container="rust"), [""]),
        ({".github/workflows/ci.yml": "a: " + "[" * 100_000}, [""]),
    ],
)
def test_cargo_tests_the_features_that_ci_plainly_does(files, flags):
    assert commands(CRATE | files) == [f"cargo test{each} --no-fail-fast" for each in flags]


def test_features_that_are_left_untested_are_named():
    many = workflow(*(f"cargo test -F {name}" for name in "abcd"))
    for files in (many, workflow("cargo test -F ${{ matrix.features }}")):
        assert detection(CRATE | files).doubts == ["CI tests more choices of Cargo's features"]
    assert detection(CRATE | workflow(ALL)).doubts == []


def test_every_module_of_a_go_workspace_is_tested():
    files = GO | under("x/y/z", GO) | under("unused", GO)
    files["go.work"] = 'go 1.19\nuse (\n\t. // root\n\t"./x/y/z"\n)\n// use ./unused\n'
    assert commands(files) == ["go test ./... ./x/y/z/..."]
    assert "in `unused/`, a project has tests" in detection(files).doubts[0]
    assert commands(under("a", GO) | {"go.work": "use ./a"}) == ["go test ./a/..."]


def test_a_go_module_that_builds_on_the_root_is_tested_too():
    inner = under("sub", GO | {"go.mod": "module b\nrequire a v0.0.0\nreplace a => ../\n"})
    assert commands(GO | inner)[::2] == ["go test ./...", "cd ./sub && go test ./..."]
    assert detection(GO | inner).doubts == []


def test_go_downloads_in_setup_and_takes_its_tags_from_ci():
    files = GO | {"go.mod": "module a\nrequire x.org/b v1.0.0\n"}
    files |= workflow("go test -v -tags=a,b ./...", "go test -short -tags a,b ./...")
    assert commands(files) == ["go mod download", "go test -tags a,b ./..."]


CORE = under("packages/core", node({"build": "tsc"}, name="core", main="dist/index.js"))
USER = under("packages/app", node({"test": "mocha"}, name="app", dependencies={"core": "*"}))


@pytest.mark.parametrize(
    ("root", "npm"),
    [
        ({"package.json": '{"workspaces": ["./packages/*/"]}'}, "npm"),
        (
            {"package.json": '{"workspaces": {"packages": ["packages/**"]}}', "yarn.lock": ""},
            "yarn",
        ),
        (
            {"package.json": "{}", "pnpm-lock.yaml": "", "pnpm-workspace.yaml": "packages: [p*/*]"},
            "pnpm",
        ),
    ],
)
def test_a_workspaces_member_is_tested_after_its_siblings_are_built(root, npm):
    install, *rest = commands(root | CORE | USER, programs=[npm])
    assert install.startswith(f"{npm} install")
    assert rest == [f"cd ./packages/core && {npm} run build", f"cd ./packages/app && {npm} test"]
    check = commands(root | CORE | USER, programs=[npm], setup=["true"])[-1]
    assert check == f"({rest[0]}) && {rest[1]}"


def test_members_get_checks_only_where_the_roots_script_does_not_reach_them():
    def checks(script):
        return commands(node({"test": script}, CORE | USER, workspaces=["packages/*"]))[1:]

    assert checks("npm test --workspaces") == ["cd ./packages/core && npm run build", "npm test"]
    assert checks("npm test --workspace app") == checks("eslint .") == checks("mocha test")[1:]
    assert checks("turbo run test") == ["npm test"]
    assert checks("jest --maxWorkers 2") == checks("npm test --workspaces")
    assert checks("cross-env CI=1 jest --config x.js --ci") == checks("npm test --workspaces")
    assert checks("jest --coverage src") != checks("npm test --workspaces")
    assert checks("mocha test")[::2] == ["npm test", "cd ./packages/app && npm test"]


@pytest.mark.parametrize("entry", [{"main": "dist/index.js"}, {}])
def test_the_root_builds_a_member_that_has_no_build_of_its_own(entry):
    core = under("packages/core", node({}, name="core", **entry) | {"index.ts": ""})
    root = node({"build": "tsc --build", "test": "jest"}, core | USER, workspaces=["packages/*"])
    assert commands(root)[1:] == BUILT


def test_a_member_that_tests_its_own_build_is_built_and_ci_says_how():
    scripts = {"build": "tsc && npm test", "test": 'mocha "out/**/*.spec.js"'}
    root = node({"test": "lerna run test"}, under("p/a", node(scripts)), workspaces=["p/*"])
    assert commands(root)[1:] == ["cd ./p/a && npm run build", "npm test"]
    root |= workflow("npm ci", "npm run compile --workspaces", "npm test", "npm run build")
    assert commands(root)[1:] == ["npm run compile --workspaces", "npm test"]
    assert commands(node({"test": "mocha"}) | workflow("npm run build", "npm test"))[1:] == [
        "npm test"
    ]


def test_a_uv_workspace_installs_every_member():
    root = '[tool.uv.workspace]\nmembers = ["libs/*"]\nexclude = ["libs/old"]\n'
    files = {"pyproject.toml": root + '[dependency-groups]\ndev = ["pytest"]\n', "uv.lock": ""}
    for name in ("a", "old"):
        files |= under(f"libs/{name}", PYTEST | {"pyproject.toml": PACKAGE})
    assert commands(files, programs=["uv"]) == [
        "uv sync --frozen --group dev --all-packages",
        "cd ./libs/a && uv run --no-sync python -m pytest",
    ]
    assert commands(files)[1] == f"{PIP} -e ./libs/a pytest"
    files["pyproject.toml"] += '[tool.pytest.ini_options]\ntestpaths = ["libs/*/tests"]'
    assert commands(files, programs=["uv"])[1:] == ["uv run --no-sync python -m pytest"]
    files["pyproject.toml"] = files["pyproject.toml"].replace("libs/*/tests", "libs/a/tests")
    files["libs/untested/pyproject.toml"] = PACKAGE
    assert commands(files, programs=["uv"])[1:] == ["uv run --no-sync python -m pytest"]


def test_projects_further_down_are_found():
    assert commands(under("apps/a", GO) | under("apps/examples", GO)) == [
        "cd ./apps/a && go test ./..."
    ]
    assert commands(under("a/b/c", GO)) == ["cd ./a/b/c && go test ./..."]
    assert commands(under("a/b/c", GO) | {"a/package.json": "{}"}) == []
    deep, check = under("a/b/c/d", GO), "cd ./a/b/c/d && go test ./..."
    assert commands(deep) == []
    assert commands(deep | workflow(check)) == [check]


def test_a_project_within_another_is_checked_if_ci_does_and_else_named():
    files = CRATE | under("server", GO)
    assert len(commands(files)) == len(detection(files).doubts) == 1
    files |= workflow("go test ./...", defaults={"run": {"working-directory": "./server"}})
    assert commands(files)[1:] == ["cd ./server && go test ./..."]


def test_the_backend_is_tested_and_what_needs_a_browser_is_named():
    files = {"pyproject.toml": "[tool.ruff]"} | under("frontend", node({"test": "playwright test"}))
    found = detection(files | under("backend", PYTEST | {"requirements.txt": "a"}))
    assert [each.check for each in found.found] == [f"cd ./backend && {IN_VENV} -m pytest"]
    assert found.doubts == ["`cd ./frontend && npm test` needs a browser"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(["steps", "env", "defaults", "strategy", "runs-on", "services"]),
    st.recursive(
        st.sampled_from(["", "go test", "${{ a }}"]),
        lambda inner: (
            st.lists(inner, max_size=2)
            | st.dictionaries(st.sampled_from(["run", "env", "if", "shell", "image"]), inner)
        ),
        max_leaves=5,
    ),
)
def test_a_workflow_of_any_shape_leaves_the_usual_commands(key, value):
    job = {"steps": [{"run": "go test"}], key: value}
    text = json.dumps({"on": "push", "jobs": {"a": job, "b": value}})
    assert commands(GO | {".github/workflows/a.yml": text}) == ["go test ./..."]


KEYS = st.sampled_from(
    "scripts test dependencies devDependencies packageManager main name workspaces".split()  # noqa: SIM905
)
VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from(["jest", "", "npm test", "yarn@"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
)
TOML = [
    f"{key} = {value}"
    for key in (
        *("project", "project.dependencies", "project.optional-dependencies.test", "tool.pytest"),
        *("dependency-groups.dev", "tool.poetry.group.test", "tool.poetry.dependencies.a"),
        *("tool.hatch.envs.test", "tool.tox.env_run_base.deps", "tool.tox.env_run_base.commands"),
    )
    for value in ("1", '"a"', "[1, [2], {a = 1}]", "{a = 1}")
]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(VALUES, st.sampled_from(TOML))
def test_a_manifest_of_any_shape_gives_commands_or_a_doubt(package, pyproject):
    files = {"package.json": json.dumps(package), "test/a.js": "", "pyproject.toml": pyproject}
    found = detection(files | PYTEST)
    assert len(found.found) + len(found.doubts) == 2
