"""Whatever the fixer wrote and git does not ignore is in the snapshot, or is named."""

import pytest

import sandbox
from gates.policy import Policy
from gates.runs import CheckRun
from supervisor.checks.files_left import with_rewritten_files
from supervisor.copies.folders import CopyFolder
from supervisor.copies.fresh import FreshCopy
from supervisor.copies.layer import Layer
from supervisor.copies.snapshot import SnapshotLimits
from supervisor.copies.workspace import Workspace
from supervisor.errors import RunError
from supervisor.git.checkout import Checkout
from supervisor.git.diff import changed_entries
from supervisor.git.store import Store, StoreFolder
from supervisor.install.installer import take_layer
from supervisor.scratch import Scratch, jail_folder

MADE_BY_SETUP = {
    "migrations/0001.py": "one\n",
    "deps.lock": "v1\n",
    "generated.py": "same\n",
    "node_modules/a/index.js": "a\n",
    "private.json": "granted\n",
}


async def run_in(folder, command):
    env = {"PATH": "/usr/bin:/bin", "HOME": "/tmp"}
    output = bytearray()
    jail = sandbox.Jail(folder.mounts(writable=True), env, folder.root)
    outcome = await sandbox.run(jail, ["bash", "-ec", command], stdout=output.extend)
    assert outcome.exit_code == 0, output
    return output.decode()


class Rig:
    """A workspace at HEAD, with a layer such as `setup` leaves."""

    async def open(self, project):
        self.scratch, checkout = Scratch(project.tmp), await Checkout.open(project.path)
        head = await checkout.commit("HEAD")
        self.store = await Store.open(StoreFolder(self.scratch, checkout.root), checkout, head)
        self.start = await self.store.revision(head)
        source = self.scratch.folder("layer")
        project.write(MADE_BY_SETUP, source / "tree")
        jail_folder(source / "home")
        parts = {"home", *(f"tree/{name.split('/')[0]}" for name in MADE_BY_SETUP)}
        self.layer = Layer(dict.fromkeys(sorted(parts), source))
        self.folder = CopyFolder(self.scratch, self.store.folder)
        granted = [project.path / "private.json"]
        copy = await FreshCopy.make(self.folder, self.store, self.start, Layer())
        self.workspace = await Workspace.on(copy, self.start, Policy(), granted)
        await self.workspace.take_generated(self.layer)
        await self.workspace.take(self.layer)
        return self

    async def after(self, command, limits=None, typed=None):
        """`typed` is what the fixer typed, where `command` stands for what a tool then did."""
        self.workspace.leftovers.hear(typed or command)
        await run_in(self.folder, command)
        snapshot = await self.workspace.snapshot(limits)
        pairs = await changed_entries(self.store.git, self.start.tree, snapshot.tree)
        return snapshot, {(old or new).path: new for old, new in pairs}


@pytest.fixture
async def rig(project):
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},library")
    project.git("commit", "-qm", "A submodule")
    return await Rig().open(project)


async def test_work_among_what_setup_made_is_committed_and_reaches_the_checks(rig):
    assert await run_in(rig.folder, "git status --porcelain") == ""
    snapshot, edits = await rig.after(
        "echo two >migrations/0002.py; echo v2 >deps.lock; echo same >generated.py"
    )
    assert (sorted(edits), snapshot.left_out) == (["deps.lock", "migrations/0002.py"], [])
    assert await run_in(rig.folder, "git status --porcelain") == "?? migrations/\n"

    folder = CopyFolder(rig.scratch, rig.store.folder)
    copy = await FreshCopy.make(folder, rig.store, rig.start, rig.layer)
    with_the_work = await rig.store.compose(rig.start, edits)
    for revision, expected in [(with_the_work, "v2\none\ntwo\n"), (rig.start, "v1\none\n")] * 2:
        await copy.use(revision)
        assert await run_in(folder, "cat deps.lock migrations/*") == expected
        await copy.refresh(rig.layer)


async def test_an_earlier_runs_version_of_what_setup_makes_is_not_undone(project):
    project.commit({"deps.lock": "v2\n"})
    rig = await Rig().open(project)
    assert (await rig.after("grep v2 deps.lock"))[1] == {}


async def test_what_cannot_be_committed_is_named(rig):
    snapshot, edits = await rig.after(
        "sleep 0.02; echo x | tee library/f node_modules/a/index.js private.json .GIT kept;"
        "mkdir node_modules/.cache; echo x >node_modules/.cache/noise;"
        "mkfifo pipe tests/.gitignore; git init -q nested; echo x >nested/file"
    )
    assert sorted(edits) == ["kept", "nested/file"]
    said = " ".join(snapshot.left_out)
    named = ["library/f", "node_modules/a/index.js", "private.json", ".GIT", "pipe", "nested/.git"]
    assert [name for name in named if f"`{name}`" not in said] == []
    assert "noise" not in said


async def test_a_huge_file_is_refused_by_its_size(rig):
    snapshot, edits = await rig.after("truncate -s 40G disk.img calc.py .gitattributes; touch kept")
    assert list(edits) == ["kept"]
    assert {path: bool(entry) for path, entry in snapshot.too_large.items()} == {
        "calc.py": True,
        "disk.img": False,
    }
    await rig.workspace.put_back(snapshot.too_large)
    assert not (await rig.workspace.snapshot()).too_large


async def test_too_many_new_files_are_refused_but_a_file_that_was_only_touched_is_not(rig):
    command = "mkdir junk; touch junk/{1..9} calc.py; echo x >kept"
    snapshot, edits = await rig.after(command, SnapshotLimits(files=5, content_bytes=10))
    assert (list(edits), len(snapshot.too_large)) == (["kept"], 9)


async def test_a_fifo_in_place_of_the_attributes_hides_no_rewritten_file(rig):
    folder = CopyFolder(rig.scratch, rig.store.folder)
    copy = await FreshCopy.make(folder, rig.store, rig.start, rig.layer)
    await copy.use(rig.start)
    await run_in(folder, "sed -i 's/a - b/a + b/' calc.py; mkfifo .gitattributes")
    assert await copy.rewritten() == ["calc.py"]


async def test_a_nested_repository_that_may_not_be_written_loses_no_work(rig):
    assert list((await rig.after("git init -q x; touch x/kept; chmod -R a-w x"))[1]) == ["x/kept"]


async def test_nothing_is_moved_or_copied_through_a_link(project, rig):
    project.write({"private/key": "canary\n"}, project.home)
    source = rig.scratch.folder("layer")
    project.write({"tree/tests/private/key": "installed\n", "tree/tests/config": "x\n"}, source)
    nested = dict.fromkeys(["tree/tests/private", "tree/tests/config"], source)
    layer = Layer({**rig.layer.parts, **nested})

    folder = CopyFolder(rig.scratch, rig.store.folder)
    copy = await FreshCopy.make(folder, rig.store, rig.start, layer)
    await copy.use(rig.start)
    await run_in(folder, f"rm -r tests; ln -s {project.home} tests")
    captured = await take_layer(copy, rig.scratch)
    assert captured.parts.keys() == rig.layer.parts.keys()
    with pytest.raises(RunError, match="link"):
        copy.give_up(["tree/tests/private"], rig.scratch.folder("layer"))
    assert (project.home / "private/key").read_text() == "canary\n"

    config = (rig.folder.path / "git/config").read_text()
    await run_in(rig.folder, "rm -r tests; ln -s ../git tests")
    await rig.workspace.take(layer)
    assert (rig.folder.path / "git/config").read_text() == config


async def test_a_look_for_rewritten_files_that_fails_is_not_nothing_found(rig):
    folder = CopyFolder(rig.scratch, rig.store.folder)
    copy = await FreshCopy.make(folder, rig.store, rig.start, rig.layer)
    await copy.use(rig.start)
    await run_in(folder, "echo fixed >calc.py; chmod 0 .")
    run = await with_rewritten_files(CheckRun("check", rig.start.tree, 0, 1, ""), copy)
    assert run.rewrote is None


async def test_an_edit_that_keeps_a_files_size_and_time_is_in_the_next_snapshot(rig):
    first, _ = await rig.after("echo one >new.txt; echo one >calc.py")
    assert (await rig.after("true"))[0] == first
    trees = {first.tree}
    for name in ("new.txt", "calc.py"):
        edit = f"cp -p {name} /tmp/was; echo two >{name}; touch -r /tmp/was {name}"
        trees.add((await rig.after(edit))[0].tree)
    trees.add((await rig.after("chmod +x new.txt"))[0].tree)
    assert len(trees) == 4


async def test_what_a_tool_leaves_is_not_committed_until_the_fixer_names_it(rig):
    tool = r"""printf 'SQLite\0' | tee .coverage tests/.coverage; echo x | tee coverage.xml go.sum
        mkdir report app tests/__snapshots__
        echo x | tee report/index.html report/sort.py app/0001.py tests/__snapshots__/a.snap"""
    snapshot, edits = await rig.after(tool, typed="pytest --cov --cov-report=xml")
    work = ["app/0001.py", "go.sum", "tests/__snapshots__/a.snap"]
    assert sorted(edits) == work
    (said,) = snapshot.left_out
    assert "`.coverage`, `coverage.xml`, `report/`, `tests/.coverage`." in said
    _, edits = await rig.after("touch coverage.xml report/")
    assert sorted(edits.keys() - work) == ["coverage.xml", "report/index.html", "report/sort.py"]


async def test_work_that_git_ignores_is_named_but_a_cache_is_not(project):
    project.commit({".gitignore": "migrations/\n*.sql\n*.db\n.*_cache/\nnode_modules/\n"})
    rig = await Rig().open(project)
    tool = r"""mkdir -p .a_cache __pycache__; printf '\0' >test.db
        echo x | tee migrations/0002.py up.sql .a_cache/CACHEDIR.TAG .a_cache/a __pycache__/a"""
    snapshot, edits = await rig.after(tool, typed="make")
    (said,) = snapshot.left_out
    assert (edits, "see it: `migrations/0002.py`, `up.sql`." in said) == ({}, True)
