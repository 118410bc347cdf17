"""Nothing that was built from the base stands in for the change."""

import re
from pathlib import Path

import pytest

from tests.project import CALC, CHECK, GOOD_CHANGE, Project
from tests.toolchains import samples
from tests.toolchains.rig import in_shell, project_for

# Like tsc and setuptools, it leaves the output of a source that is gone.
BUILD = "mkdir -p dist && cp src/* dist/"
SHELL_PROJECT = {
    ".gitignore": "dist/\n",
    "src/add": "echo $(($1 - $2))\n",
    "src/double": "echo $(($1 * 2))\n",
    "tests/old": '[ "$(sh dist/double 2)" = 4 ]\n',
}
SHELL_FIX = {"src/add": "echo $(($1 + $2))\n", "tests/new": '[ "$(sh dist/add 2 3)" = 5 ]\n'}
SHELL_CHECK = "for test in tests/*; do sh $test || exit 1; done"


def test_what_setup_builds_is_built_again(tmp_path):
    project = Project(tmp_path, SHELL_PROJECT)
    project.propose(SHELL_FIX)
    assert project.check("--setup", BUILD, checks=[SHELL_CHECK]).expect("passed").record["proven"]


def test_the_output_of_a_removed_source_is_gone(tmp_path):
    project = Project(tmp_path, SHELL_PROJECT)
    project.propose(SHELL_FIX | {"src/double": None})
    project.check("--setup", BUILD, checks=[SHELL_CHECK]).expect("failed", "dist/double")


def test_build_output_in_the_checkout_is_neither_taken_nor_suggested(project):
    folders = ["build", "dist", "target", "__pycache__"]
    project.commit({".gitignore": "\n".join(folders)})
    project.propose(GOOD_CHANGE)
    project.write({f"{folder}/old": "stale" for folder in folders})
    result = project.check(checks=["cat " + " ".join(f"{folder}/old" for folder in folders)])
    assert result.expect("escalated").why.count("No such file") == len(folders)


def test_bytecode_of_the_base_is_not_kept(project):
    project.propose(GOOD_CHANGE)
    # Python never compares this kind with its source.
    setup = "python -m compileall -q --invalidation-mode unchecked-hash ."
    assert project.check("--setup", setup, checks=[CHECK]).expect("passed").record["proven"]


def test_the_bytecode_of_packages_serves_only_the_short_runs(project):
    folder = "~/site-packages"
    setup = f"mkdir {folder} && cd {folder} && for n in $(seq 60); do touch m$n.py; done"
    check = f"ls {folder} | grep pycache; python -m compileall -q {folder} && {CHECK}"
    project.propose(GOOD_CHANGE)
    record = project.check("--setup", setup, checks=[check]).expect("passed").record
    logs = [log.read_text() for log in Path(record["folder"]).glob("logs/*")]
    had_it = {log.split("\n")[1] for log in logs if "\n__pycache__\n" in log}
    assert "[on the base, with the new tests]" in had_it
    assert "__pycache__" not in record["history"][0]["evidence"]["checks"][0]["output"]


def test_a_plain_pip_install_is_repeated_offline(registry, tmp_path):
    sample = samples.pip(registry, ".")
    project = project_for(sample, tmp_path, registry)
    project.propose(sample.fix)
    assert project.check(*sample.flags, checks=[sample.check]).expect("passed").record["proven"]


@pytest.mark.parametrize(
    "flags",
    [
        ("--setup", "uv sync --no-editable", "--check", f".venv/bin/{samples.UNITTEST}"),
        ("--check", "uv sync --no-editable", "--check", f".venv/bin/{samples.UNITTEST}"),
        ("--check", f"uv run --no-editable {samples.UNITTEST}"),
    ],
    ids=["in setup", "in another check", "in the check"],
)
def test_uv_does_not_keep_its_build_of_the_base(flags, registry, tmp_path):
    sample = samples.uv(registry)
    project = project_for(sample, tmp_path, registry)
    project.propose({"src/calc.py": sample.fix["src/calc.py"].replace("a + b", "0")})
    project.check(*flags, checks=()).expect("failed", "0 != 2")


@pytest.mark.parametrize("rest", ["", " && .venv/bin/python -c 'import calc'"])
def test_a_check_that_installs_is_repeated_for_the_next(rest, registry, tmp_path):
    sample = samples.uv(registry)
    project = project_for(sample, tmp_path, registry)
    in_shell(project, "uv venv")
    project.propose(sample.fix)
    checks = [f"uv pip install --reinstall .{rest}", f".venv/bin/{samples.UNITTEST}"]
    assert project.check(checks=checks).expect("passed").record["proven"]


def test_generated_code_is_made_anew_whatever_its_name(tmp_path):
    files = {"factor": "2\n", "tests/table": '[ "$(cat table)" = 2 ]\n', ".gitignore": "/table"}
    project = Project(tmp_path, files)
    project.propose({"factor": "3\n"})
    project.check("--setup", "cp factor table", checks=["sh tests/table"]).expect("failed")


def test_what_setup_builds_into_the_home_or_the_dependencies_is_made_anew(tmp_path):
    makefile = "install:\n\tcp factor ~/table\n"
    generate = "mkdir -p node_modules/any && cp factor node_modules/any/table"
    project = Project(tmp_path, {"factor": "2\n", "Makefile": makefile})
    project.propose({"factor": "3\n"})
    cases = [("make install", "~/table"), (generate, "node_modules/any/table")]
    for setup, table in [*cases, cases[0]]:  # The last finds its dependencies in the cache.
        project.check("--setup", setup, checks=[f"grep -q 2 {table}"]).expect("failed")


PATCHED = {
    ".gitignore": "node_modules\n",
    "patches/a.patch": "a\n",
    "tests/old": "grep -q a node_modules/lib\n",
    "tests/once": '[ "$(grep -c a node_modules/lib)" = 1 ]\n',
    "npm": "#!/bin/sh\nmkdir -p node_modules && cat patches/*.patch >>node_modules/lib\n",
}


@pytest.mark.parametrize("flag", ["--setup", "--check"])
def test_a_new_patch_reaches_packages_that_are_installed_anew(flag, tmp_path):
    project = Project(tmp_path, PATCHED)
    project.propose({"patches/b.patch": "b\n", "tests/new": "grep -q b node_modules/lib\n"})
    result = project.check(flag, "./npm install", "--check", SHELL_CHECK, checks=())
    assert result.expect("passed").record["proven"]


# It fails on the old code as the suite does, and needs no Python to start.
QUICK_CHECK = "test ! -e tests/test_add.py || grep -q 'a + b' calc.py"


def commands_on(record):
    """Each command that was run, and the tree that it ran on."""
    logs = sorted(Path(record["folder"]).glob("logs/*"))
    heads = (log.read_text().split("\n")[:2] for log in logs)
    return [(command.removeprefix("$ "), tree[len("[on ") : -1]) for command, tree in heads]


def download(registry):
    return f"python3 -c \"import urllib.request as r; r.urlopen('{registry.url}/maven/')\""


@pytest.mark.parametrize(
    ("setup", "change"),
    [
        ("cat $(sed -n 's/^-r //p' requirements.txt) >~/got", {"deps/base.txt": "bad\n"}),
        ("mkdir ~/out && ls deps >~/out/got && cp ~/out/got ~", {"deps/bad.txt": "\n"}),
        ("git archive HEAD deps | tar -xO >~/got", {"deps/base.txt": "bad\n"}),
        ("git ls-files >~/got", {"deps/bad.txt": "\n"}),
        ("sh look.sh >~/got", {"deps/local.cfg": "\n"}),
        ("ln deps/base.txt got && ln -s $PWD/got ~", {"deps/base.txt": "bad\n"}),
    ],
    ids=[
        "an included file",
        "a listed folder",
        "git archive",
        "git's index",
        "a name looked for",
        "a hard link",
    ],
)
def test_setup_runs_again_for_whatever_it_read(setup, change, tmp_path):
    files = {"requirements.txt": "-r deps/base.txt\n", "deps/base.txt": "good\n"}
    project = Project(tmp_path, files | {"look.sh": "test ! -e deps/local.cfg || echo bad\n"})
    project.propose(change)
    project.check("--setup", setup, checks=["! grep bad ~/got"]).expect("failed", "`! grep bad")


@pytest.mark.parametrize(
    ("setup", "check"),
    [
        ("sed -i s/None/1/ version.py", "grep 1 version.py"),
        ("chmod +x version.py", "test -x version.py"),
        ("rm version.py", "test ! -e version.py"),
    ],
)
def test_a_tracked_file_that_setup_alters_is_altered_for_every_tree(tmp_path, setup, check):
    project = Project(tmp_path, CALC | {"version.py": "VERSION = None\n"})
    project.propose(GOOD_CHANGE)
    record = project.check("--setup", setup, checks=[f"{check} && {CHECK}"]).expect("passed").record
    assert (record["proven"], record["baseline"][0]["exit_code"]) == (True, 0)


def test_a_moved_pin_is_not_tested_with_the_old_package(registry, tmp_path):
    sample = samples.pip(registry, "-r requirements.txt")
    project = project_for(sample, tmp_path, registry)
    project.commit({"requirements.txt": "-r deps/base.txt\n", "deps/base.txt": "zero\n"})
    project.propose(sample.fix | {"deps/base.txt": "zero\nextra\n"})
    check = f"PYTHONPATH=src {sample.check}"
    project.check(*sample.flags, checks=[check]).expect("escalated", "`new_dependencies`")


def test_a_package_that_the_change_no_longer_declares_is_gone(registry, tmp_path):
    sample = samples.pip(registry)
    project = project_for(sample, tmp_path, registry)
    project.propose(
        sample.fix | {"pyproject.toml": sample.files["pyproject.toml"].replace('"zero"', "")}
    )
    project.check(*sample.flags, checks=[sample.check]).expect("failed", "No module named 'zero'")


def test_each_tree_is_built_once_and_only_by_the_steps_that_it_concerns(tmp_path):
    project = Project(tmp_path, CALC | {"ext.c": "int a = 2;\n", ".gitignore": "*.so\n"})
    project.propose(GOOD_CHANGE | {"ext.c": "int a = 3;\n"})
    first, build = "cp .gitignore ~/first", "git describe --always --dirty && cp ext.c ext.so"
    result = project.check(
        "--setup", first, "--setup", build, checks=[f"cmp ext.c ext.so && {CHECK}"]
    )
    assert result.expect("passed").record["proven"]
    ran = commands_on(result.record)
    built = [tree for command, tree in ran if command == build]
    assert [command for command, _ in ran].count(first) == 1
    assert len(built) == len(set(built))
    mutants = {tree for _, tree in ran if "calc.py" in tree}
    assert mutants
    assert mutants.isdisjoint(built)
    assert f"Setting up the change: {build}" in result.stderr


@pytest.mark.parametrize(
    ("setup", "verdict", "why"),
    [
        ("DOWNLOAD && cp factor ~/table", "escalated", "fails a second time on the base too"),
        ("DOWNLOAD|cp factor ~/table", "passed", ""),
        ("mkdir ~/table && cp factor ~/table", "passed", ""),
        ("[ -e data ] || { DOWNLOAD && touch data; } && cp factor table", "passed", ""),
        ("grep 2 factor", "failed", "the `setup` command"),
    ],
    ids=[
        "cannot be repeated",
        "an earlier step is not repeated",
        "it starts from nothing",
        "its download is left to it",
        "the change breaks it",
    ],
)
def test_whose_fault_it_is_if_setup_fails_for_an_edited_input(
    setup, verdict, why, registry, tmp_path
):
    project = Project(tmp_path, CALC | {"factor": "2\n"})
    project.write(registry.settings(), project.home)
    project.propose(GOOD_CHANGE | {"factor": "3\n"})
    steps = re.split(r"\b\|\b", setup)
    flags = (f"--setup={step.replace('DOWNLOAD', download(registry))}" for step in steps)
    project.check(*flags, checks=[QUICK_CHECK]).expect(verdict, why)


def test_a_download_that_read_no_edited_file_is_kept_and_the_report_says_so(registry, tmp_path):
    project = Project(tmp_path, CALC)
    project.write(registry.settings(), project.home)
    project.propose(GOOD_CHANGE)
    setup = f"ls tests && {download(registry)} && touch data"
    result = project.check("--setup", setup, checks=[f"test -e data && {CHECK}"]).expect("passed")
    assert "got what it made for the base" in " ".join(result.record["notes"])


REMEMBERS = """import pathlib

def double(a):
    memo = pathlib.Path.home() / ".cache/shop/double"
    if not memo.exists():
        memo.parent.mkdir(parents=True)
        memo.write_text(str(2 * a))
    return int(memo.read_text())

def add(a, b):
    return a - b
"""
# No hook sees this test, so it runs even where the check is asked only for a listing.
UNSEEN = "python -c 'import calc; assert calc.double(2) == 4'"


def test_no_result_that_the_bases_tests_left_in_the_home_is_kept(registry, tmp_path):
    project = Project(tmp_path, CALC | {"calc.py": REMEMBERS})
    project.write(registry.settings(), project.home)
    broken = REMEMBERS.replace("a - b", "a + b").replace("2 * a", "3 * a")
    project.propose(GOOD_CHANGE | {"calc.py": broken})
    check = f"{download(registry)} 2>/dev/null; {UNSEEN}"
    project.check(checks=[check]).expect("failed", "AssertionError")
    assert registry.requests


def test_a_check_finds_nothing_that_it_left_on_the_base(project):
    project.propose(GOOD_CHANGE)
    check = f"mkdir ~/.shop left && rm ~/.gitconfig && {CHECK}"
    record = project.check(checks=[check]).expect("passed").record
    assert record["proven"]
    assert (check, "the base") not in commands_on(record)  # The install's listing serves.


def test_a_new_folder_or_a_link_among_what_setup_read_counts_as_read(tmp_path):
    project = Project(tmp_path, {"rules/a/x.conf": "good\n", "good": "good\n", "bad": "bad\n"})
    (project.path / "link").symlink_to("good")
    project.commit({})
    flags = ("--setup", "cp -rL rules link ~/", "--check", "! grep -r bad ~/rules ~/link")
    project.propose({"rules/b/y.txt": "bad\n"})
    project.check(*flags, checks=()).expect("failed")
    project.write({"link": None})
    (project.path / "link").symlink_to("bad")
    project.commit({"rules/b/y.txt": None})
    project.check(*flags, checks=()).expect("failed")


def test_an_installer_that_is_sent_to_the_home_is_watched(tmp_path):
    project = Project(tmp_path, {"factor": "2\n", "bin/pip": "#!/bin/sh\ncp factor $3\n"})
    project.propose({"factor": "3\n"})
    setup = "bin/pip install --target ~/table"
    project.check("--setup", setup, checks=["grep 2 ~/table"]).expect("failed", "`grep 2")


@pytest.mark.parametrize(
    ("flags", "verdict"),
    [
        ((), "passed"),
        (("--check", "cat .pre-commit-config.yaml"), "escalated"),
        (("--setup", "cat .pre-commit-config.yaml"), "escalated"),
    ],
    ids=["by nothing", "by a check", "by setup"],
)
def test_a_settings_file_needs_a_test_only_if_it_is_read(flags, verdict, project):
    project.commit({".pre-commit-config.yaml": "repos: []\n"})
    project.propose({".pre-commit-config.yaml": "repos: []\nfail_fast: true\n"})
    project.check(*flags).expect(verdict)


LOADS = f"cat ext.so && {QUICK_CHECK}"
BUILDS = "cmp -s ext.c ext.so || cp ext.c ext.so"


@pytest.mark.parametrize(
    ("flags", "edited", "verdict", "why"),
    [
        (("--check", LOADS), "ext.c", "escalated", "an older build of `ext.so`"),
        (("--check", BUILDS, "--check", LOADS), "ext.c", "escalated", "in `setup`"),
        (("--check", QUICK_CHECK), "ext.c", "passed", ""),
        (("--check", f"{BUILDS}; {LOADS}"), "ext.c", "passed", ""),
        (("--check", f"{BUILDS}; {LOADS}"), "main.c", "passed", ""),
        (("--setup", BUILDS, "--check", LOADS), "ext.c", "passed", ""),
    ],
    ids=["unbuilt", "built by another check", "unused", "built", "up to date", "built in setup"],
)
def test_an_edit_to_compiled_code_needs_a_build(flags, edited, verdict, why, tmp_path):
    project = Project(tmp_path, CALC | {"ext.c": "int a = 2;\n", ".gitignore": "*.so\n"})
    project.propose(GOOD_CHANGE | {edited: "int a = 3;\n"})
    project.write({"ext.so": "int a = 1;\n"})
    project.check(*flags, checks=()).expect(verdict, why)


@pytest.mark.parametrize("has_setup", [True, False])
def test_a_package_that_the_change_stops_asking_for_is_gone(registry, tmp_path, has_setup):
    install = "uv venv -q --allow-existing && uv pip install -q -r needs/all.txt"
    check = ".venv/bin/python -c 'import calc'"
    sample = samples.python(registry, None, check, ["uv"])
    project = project_for(sample, tmp_path, registry)
    needs = {"needs/all.txt": "-r base.txt\n", "needs/base.txt": "zero\nextra\n"}
    project.commit(needs | {"calc.py": "import zero\n", "pyproject.toml": None})
    project.propose({"needs/base.txt": "extra\n"})
    flags, check = (["--setup", install], check) if has_setup else ([], f"{install} && {check}")
    project.check(*flags, checks=[check]).expect("failed", "No module named 'zero'")


def test_go_compiles_again_for_a_header_in_another_folder(registry, tmp_path):
    files = {
        "go.mod": "module calc\n\ngo 1.18\n",
        "include/limit.h": "#define LIMIT 10\n",
        "lim/lim.go": 'package lim\n// #include "../include/limit.h"\nimport "C"\n'
        "const V = C.LIMIT\n",
        "lim/lim_test.go": 'package lim\nimport "testing"\n'
        "func TestLimit(t *testing.T) { if V != 10 { t.Fail() } }\n",
    }
    project = project_for(samples.Sample(["go"], files, {}, "", {}), tmp_path, registry)
    project.propose({"include/limit.h": "#define LIMIT 20\n"})
    project.check(checks=["go test -vet=off ./..."]).expect("failed", "TestLimit")


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("cp src/double docs.md", "git diff --exit-code"),
        ("cp src/double copied", "! grep -rq --exclude-dir=.git --exclude-dir=src 3 ."),
        (BUILD, "! grep -rqs 3 dist"),
        ("! grep 3 src/double || rm docs.md", "test -e docs.md"),
        ("! grep 3 src/double || mkdir out", "test $(ls | wc -l) = 2"),
    ],
    ids=["a tracked file", "a new file", "an ignored folder", "a removed file", "an empty folder"],
)
def test_a_check_meets_what_an_earlier_one_leaves(tmp_path, earlier, later):
    files = {name: SHELL_PROJECT[name] for name in (".gitignore", "src/double")}
    project = Project(tmp_path, files | {"docs.md": files["src/double"]})
    project.propose({"src/double": "echo $(($1 * 3))\n"})
    project.check(checks=[earlier, later]).expect("failed", "fails when it runs after")


@pytest.mark.parametrize("place", ["~/.config/app/state", ".state", "state.db"])
def test_a_check_meets_a_left_file_whose_name_the_code_spells(tmp_path, place):
    reader = f"import os\nassert not os.path.exists(os.path.expanduser('{place}'))\n"
    project = Project(tmp_path, {".gitignore": "*.db\n", "read.py": reader, "write": ""})
    project.propose({"write": f"mkdir -p ~/.config/app; touch {place}\n"})
    checks = ["sh write", "python3 read.py"]
    project.check(checks=checks).expect("failed", "fails when it runs after")


def test_a_file_that_setup_rewrites_does_not_hide_what_a_check_leaves(tmp_path):
    reader = "import os\nassert not os.path.exists('.state')\n"
    project = Project(tmp_path, {"version": "0\n", "read.py": reader, "write": ""})
    project.propose({"write": "touch .state\n"})
    result = project.check("--setup", "echo 1 >version", checks=["sh write", "python3 read.py"])
    result.expect("failed", "fails when it runs after")


def test_a_check_meets_bytecode_that_is_no_longer_ignored(tmp_path):
    project = Project(tmp_path, {".gitignore": "__pycache__/\n", "calc.py": ""})
    project.propose({".gitignore": "dist/\n"})
    checks = ["python3 -m compileall calc.py", 'test -z "$(git status --porcelain)"']
    project.check(checks=checks).expect("failed", "fails when it runs after")


def test_a_check_meets_the_build_as_an_earlier_one_leaves_it(tmp_path):
    project = Project(tmp_path, SHELL_PROJECT | {"lint": "true\n"})
    project.propose({"lint": "rm dist/double\n"})
    result = project.check("--setup", BUILD, checks=["sh lint", SHELL_CHECK])
    result.expect("failed", "fails when it runs after")


def test_a_step_that_alters_an_earlier_ones_output_finds_it_as_new(tmp_path):
    project = Project(tmp_path, {"migration": "good\n", ".gitignore": "db\n"})
    project.propose({"migration": "bad\n"})
    setup = "--setup=touch db", "--setup=m=$(cat migration); test -s db || echo $m >db"
    project.check(*setup, checks=["grep good db"]).expect("failed", "`grep good db`")


def test_a_new_tag_reaches_a_setup_that_lists_the_tags(project):
    project.git("tag", "v1")
    project.propose({"README.md": "New.\n"})
    flags = "--setup", "git tag >~/tags", "--check", "! grep v2 ~/tags"
    project.check(*flags, checks=()).expect("passed")
    project.wait_for_clean_up()
    project.git("tag", "v2", "main")
    project.check(*flags, checks=()).expect("escalated", "`! grep v2")
