"""A small project for each toolchain: a bug, a dependency from the registry, and the fix."""

import json
from dataclasses import dataclass

from tests.toolchains.registry import DEBIANS_MAVEN_REPO


@dataclass
class Sample:
    programs: list
    files: dict
    fix: dict
    check: str
    new_dependency: dict  # Declares one more, which only the registry has.
    setup: str | None = None

    @property
    def flags(self):
        return ["--setup", self.setup] if self.setup else []


# Like setuptools, it packs whatever is in build/, however that came there.
_BACKEND = """
import os, shutil, tomllib, zipfile
from pathlib import Path

def pack(folder, files):
    needs = tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]
    info = "calc-1.0.dist-info/"
    files[info + "METADATA"] = "Metadata-Version: 2.1\\nName: calc\\nVersion: 1.0\\n" + "".join(
        f"Requires-Dist: {name}\\n" for name in needs)
    files[info + "WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files[info + "RECORD"] = "".join(f"{name},,\\n" for name in [*files, info + "RECORD"])
    with zipfile.ZipFile(f"{folder}/calc-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return "calc-1.0-py3-none-any.whl"

def build_wheel(folder, *_, **__):
    shutil.copytree("src", "build", dirs_exist_ok=True)
    return pack(folder, {path.name: path.read_text() for path in Path("build").glob("*.py")})

def build_editable(folder, *_, **__):
    return pack(folder, {"calc.pth": os.path.abspath("src")})
"""
UNITTEST = "python -m unittest discover -s tests"


def python(registry, setup, check, programs=()):
    registry.add_wheel("backend", {"backend.py": _BACKEND})
    for name in ("zero", "extra"):
        registry.add_wheel(name, {f"{name}.py": "VALUE = 0\n"})
    manifest = (
        '[build-system]\nrequires = ["backend"]\nbuild-backend = "backend"\n'
        '[project]\nname = "calc"\nversion = "1.0"\ndependencies = ["zero"]\n'
    )
    source = "import zero\n\ndef add(a, b):\n    return a - b + zero.VALUE\n"
    test = (
        "import unittest, calc\nclass Test(unittest.TestCase):\n"
        "    def test(self):\n        self.assertEqual(calc.add(2, {0}), 2 + {0})\n"
    )
    files = {"pyproject.toml": manifest, "src/calc.py": source, "tests/test_old.py": test.format(0)}
    return Sample(
        ["python3", *programs],
        files | {".gitignore": ".venv/\nbuild/\n__pycache__/\n"},
        {"src/calc.py": source.replace("a - b", "a + b"), "tests/test_new.py": test.format(3)},
        check,
        {"pyproject.toml": manifest.replace('"zero"', '"zero", "extra"')},
        setup,
    )


def pip(registry, how="-e ."):
    # The machine's pip fills the new environment, which saves the seconds that ensurepip takes.
    install = f"PIP_PYTHON=.venv/bin/python pip install {how}"
    setup = f"python3 -m venv --without-pip .venv && {install}"
    return python(registry, setup, f".venv/bin/{UNITTEST}", ["pip"])


def uv(registry):
    return python(registry, None, f"uv run {UNITTEST}", ["uv"])


def npm(registry, manager="npm"):
    for name in ("zero", "extra"):
        registry.add_npm_package(name, {"index.js": "module.exports = 0;\n"})

    def manifest(*names):
        dependencies = dict.fromkeys(names, "1.0.0")
        return json.dumps({"name": "calc", "dependencies": dependencies})

    source = "exports.add = (a, b) => a - b + require('zero');\n"
    test = "require('assert').equal(require('../calc').add(2, {0}), 2 + {0});\n"
    files = {"package.json": manifest("zero"), "calc.js": source, "test/old.js": test.format(0)}
    return Sample(
        ["node", manager],
        files | {".gitignore": "node_modules/\ndist/\n"},
        {"calc.js": source.replace("a - b", "a + b"), "test/new.js": test.format(3)},
        "node --test test/*.js",
        {"package.json": manifest("zero", "extra")},
        f"{manager} install",
    )


def pnpm(registry):
    return npm(registry, "pnpm")


def go(registry):
    sums = "".join(
        registry.add_go_module(f"example.test/{name}", {"a.go": f"package {name}\nconst V = 0\n"})
        for name in ("zero", "extra")
    )
    manifest = "module calc\n\ngo 1.18\n\nrequire example.test/zero v1.0.0\n"
    source = (
        'package calc\nimport "example.test/zero"\n'
        "func Add(a, b int) int { return a - b + zero.V }\n"
    )
    test = (
        'package calc\nimport "testing"\n'
        "func TestAdd{0}(t *testing.T) {{ if Add(2, {0}) != 2+{0} {{ t.Fail() }} }}\n"
    )
    return Sample(
        ["go"],
        {"go.mod": manifest, "go.sum": sums, "calc.go": source, "old_test.go": test.format(0)},
        {"calc.go": source.replace("a - b", "a + b"), "new_test.go": test.format(3)},
        "go test -vet=off ./...",
        {"go.mod": manifest + "require example.test/extra v1.0.0\n"},
        "go mod download && go build testing",
    )


def cargo(registry):
    for name in ("zero", "extra"):
        registry.add_crate(name, {"src/lib.rs": "pub const V: i32 = 0;\n"})
    manifest = (
        '[package]\nname = "calc"\nversion = "1.0.0"\nedition = "2021"\n'
        '[lib]\ntest = false\ndoctest = false\n[dependencies]\nzero = "1"\n'
    )
    source = "pub fn add(a: i32, b: i32) -> i32 { a - b + zero::V }\n"
    test = "#[test]\nfn adds() {{ assert_eq!(calc::add(2, {0}), 2 + {0}); }}\n"
    files = {"Cargo.toml": manifest, "src/lib.rs": source, "tests/old.rs": test.format(0)}
    return Sample(
        ["cargo"],
        files | {".gitignore": "target/\nCargo.lock\n"},
        {"src/lib.rs": source.replace("a - b", "a + b"), "tests/new.rs": test.format(3)},
        "cargo test",
        {"Cargo.toml": manifest + 'extra = "1"\n'},
    )


def maven(_registry):
    def plugin(name):
        folder = DEBIANS_MAVEN_REPO / f"org/apache/maven/plugins/maven-{name}-plugin"
        version = max(folder.glob("*/*.jar")).parent.name
        return (
            f"<plugin><artifactId>{folder.name}</artifactId><version>{version}</version></plugin>"
        )

    def manifest(*dependencies):
        entry = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
        listed = "".join(f"<dependency>{entry.format(*d)}</dependency>" for d in dependencies)
        plugins = "".join(map(plugin, ("resources", "compiler", "surefire")))
        return (
            f"<project><modelVersion>4.0.0</modelVersion>{entry.format('test', 'calc', 1)}"
            "<properties><maven.compiler.source>8</maven.compiler.source>"
            "<maven.compiler.target>8</maven.compiler.target><forkCount>0</forkCount></properties>"
            f"<dependencies>{listed}</dependencies><build><plugins>{plugins}</plugins></build>"
            "</project>"
        )

    junit, extra = ("junit", "junit", "4.x"), ("commons-cli", "commons-cli", "debian")
    source = "class Calc { static int add(int a, int b) { return a - b; } }\n"
    test = (
        "public class Add{0}Test {{ @org.junit.Test public void adds() {{\n"
        "org.junit.Assert.assertEquals(2 + {0}, Calc.add(2, {0})); }} }}\n"
    )
    return Sample(
        ["mvn", "javac"],
        {
            "pom.xml": manifest(junit),
            ".mvn/jvm.config": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            ".gitignore": "target/\n",
            "src/main/java/Calc.java": source,
            "src/test/java/Add0Test.java": test.format(0),
        },
        {
            "src/main/java/Calc.java": source.replace("a - b", "a + b"),
            "src/test/java/Add3Test.java": test.format(3),
        },
        "mvn -B -q test",
        {"pom.xml": manifest(junit, extra)},
    )
