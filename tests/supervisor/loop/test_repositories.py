"""Repositories as people have them. The checks look at what a fresh clone would show."""

from tests.project import CALC, CHECK, GOOD_CHANGE, Project, a_round, shell

ODD_FILES = {
    ".gitattributes": "*.bat eol=crlf\n*.big filter=lfs -text\n",
    "run.bat": b"echo one\r\n",
    "bin/tool": "#!/bin/sh\necho tool\n",
    "logo.png": bytes(range(256)),
    "with space/日本語 é.txt": "text\n",
    "model.big": "the real content\n",
}
LOOKS_RIGHT = (
    "grep -q $'one\\r' run.bat && bin/tool && test -L link && test -s 'with space/日本語 é.txt'"
    " && grep -q real model.big && grep -q shared libs/one/one.txt"
    " && grep -q deep libs/one/two/two.txt"
    ' && test -z "$(git status --porcelain)" && git describe --tags | grep -q ^v1'
)


def add_submodule(project, library, path):
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.path, path)
    project.git("-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive")
    project.commit({})


def test_a_repository_with_everything_in_it(any_users_project):
    project = any_users_project
    two = Project(project.folder / "two", {"two.txt": "deep\n"})
    one = Project(project.folder / "one", {"one.txt": "shared\n"})
    add_submodule(one, two, "two")
    add_submodule(project, one, "libs/one")
    project.git("lfs", "install", "--local", "--skip-repo")
    (project.path / "link").symlink_to("calc.py")
    project.commit(ODD_FILES)
    project.git("tag", "-am", "One", "v1")
    project.git("checkout", "-q", "--detach")
    before = project.state()
    edit = shell(
        "printf 'echo two\\r\\n' >>run.bat; printf '\\0\\377' >>logo.png; ln -s logo.png new-link;"
        "mv 'with space' x; cp -r x 'with space'; rm -r x; echo new >'with space/новый.txt';"
        "chmod +x run.bat"
    )
    fixer = [edit, *a_round(GOOD_CHANGE)]
    result = project.run(fixer, "--repo", "bin", checks=[CHECK, LOOKS_RIGHT]).expect("passed")

    branch = result.record["branch"]
    assert all(run["exit_code"] == 0 for run in result.record["baseline"])
    assert project.changed_on(branch) == [
        *("calc.py", "logo.png", "new-link", "run.bat", "tests/test_add.py"),
        "with space/новый.txt",
    ]
    assert project.git("show", f"{branch}:run.bat") == "echo one\necho two"
    modes = project.git("ls-tree", branch, "new-link", "run.bat")
    assert [line[:6] for line in modes.splitlines()] == ["120000", "100755"]
    assert project.git("fsck", "--no-dangling", "--no-progress") == ""
    assert project.state() == before


def test_a_shallow_clones_linked_worktree_and_a_changed_lfs_file(project):
    project.git("lfs", "install", "--local", "--skip-repo")
    project.commit({".gitattributes": "*.big filter=lfs -text\n"})
    clone, worktree = project.folder / "clone", project.folder / "a worktree"
    project.git("clone", "-q", "--depth=1", project.path.as_uri(), clone)
    project.git("lfs", "install", "--local", "--skip-repo", cwd=clone)
    project.git("worktree", "add", "-qb", "mine", worktree, cwd=clone)
    fixer = [shell("git log --oneline"), *a_round(GOOD_CHANGE | {"new.big": "new content"})]
    result = project.run(fixer, cwd=worktree).expect("escalated", "Git LFS")

    assert len(result.api.tool_results("fixer")[0].splitlines()) == 1
    assert "oid sha256" in project.git("show", f"{result.record['branch']}:new.big", cwd=clone)
    project.git("checkout", "-q", result.record["branch"], cwd=worktree)
    assert (worktree / "new.big").read_text() == "new content\n"


def test_files_and_folders_may_trade_places(project):
    project.commit({"a/file": "1\n", "b": "2\n", "c/file": "3\n", "D": "4\n", "M": "5\n"})
    trade = "rm -r a b c M; echo 6 >a; mkdir b; echo 7 >b/file; ln -s b c; echo 8 >D"
    branch = project.run([shell(trade)], "--max-rounds", 1).record["branch"]
    names = project.git("ls-tree", "-r", "--name-only", branch).split()
    assert set(names) - set(CALC) == {"a", "b/file", "c", "D"}
    assert project.git("show", f"{branch}:D") == "8"


def test_other_kinds_of_git_folder(tmp_path):
    project = Project(tmp_path, None)
    project.git("init", "-qb", "master", "--object-format=sha256", "--separate-git-dir=../git")
    project.commit(CALC)
    project.propose(GOOD_CHANGE)
    assert project.check().expect("passed").record["proven"]


def test_what_git_ignores_can_be_asked_of_a_path_in_a_submodule(project):
    project.commit({".gitignore": "*.log\n"})
    project.write({"kept.log": "", "new.log": "", "sub/a.txt": ""})
    project.git("add", "-f", "kept.log")
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},sub")
    project.git("commit", "-qm", "A submodule that was never initialised")
    project.propose(GOOD_CHANGE | {"sub/a.txt": ""})
    result = project.check(checks=["cat kept.log new.log sub/a.txt"]).expect("escalated")
    [run] = result.evidence["checks"]
    assert [need["value"] for need in run["needs"]] == ["new.log"]
