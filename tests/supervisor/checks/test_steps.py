"""When a step of the install runs again."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gates.change import folders_of
from supervisor.install.steps import Contents, Inputs, Step, first_stale

BASE = {"package.json": "1", "README.md": "1", "src/a.js": "1", "src/deep/b.js": "1"}
BASE |= {"src/a.css": "1", "data/seed.txt": "1"}
MODES = {"->": "120000", "#!": "100755"}


def contents(files, commit="base"):
    """A text that starts with `->` is a link, and one with `#!` is executable."""
    entries = {
        f"{MODES.get(text[:2], '100644')} blob {text}\t{path}" for path, text in files.items()
    }
    for folder in {folder for path in files for folder in folders_of(path)}:
        below = sorted(each for each in files.items() if each[0].startswith(f"{folder}/"))
        entries.add(f"040000 tree {hash(tuple(below))}\t{folder}")
    return Contents(commit, "refs", frozenset(entries))


def difference(edits, commit="base"):
    files = {path: text for path, text in (BASE | edits).items() if text}
    return contents(BASE).difference(contents(files, commit))


def read(**seen):
    return Inputs(**{kind: frozenset([each]) for kind, each in seen.items()})


@pytest.mark.parametrize(
    ("inputs", "stale", "current"),
    [
        (read(opened="src/a.js"), {"src/a.js": "2"}, {"src/deep/b.js": "2"}),
        (read(opened="src/a.js"), {"src/a.js": None}, {"src/deep/c.js": "1"}),
        (read(opened="src/deep/b.js"), {"src/deep.js": "1"}, {"src/other.js": "1"}),
        (read(opened="src/deep/b.js"), {"src/package.json": "1"}, {"data/package.json": "1"}),
        (read(opened="src/deep/b.js"), {"src/.toolrc": "1"}, {"data/.toolrc": "1"}),
        (read(listed="src"), {"src/new/c.js": "1"}, {"src/a.js": "2", "src/deep/c.js": "1"}),
        (read(listed="src"), {"src/deep/b.js": None}, {"other.js": "1"}),
        (read(listed="src"), {"src/a.js": "->deep/b.js"}, {}),
        (read(listed="src"), {"src/a.js": None, "src/a.js/x": "1"}, {}),
        (read(listed="src"), {"src/a.js": "#!"}, {"src/deep/b.js": "#!"}),
        (read(listed="src"), {"src/a.css": "22"}, {"data/seed.txt": "22"}),
        (read(words="seed.txt"), {"data/seed.txt": "22"}, {"src/a.css": "22"}),
        (read(listed=""), {"package.json": "2"}, {"README.md": "2"}),
        (read(through_git="contents"), {"README.md": "2"}, {}),
        (read(through_git="names"), {"src/deep/c.js": "1"}, {"src/a.js": "2"}),
        (read(words="local.cfg"), {"src/deep/local.cfg": "1"}, {"src/deep/other.cfg": "1"}),
        (read(opened="package.json"), {"binding.gyp": "1"}, {"NEWS.md": "1", "a.test.js": "1"}),
        (read(), {".npmrc": "1"}, {"new.js": "1", "src/.npmrc": "1", "package.json": "2"}),
    ],
)
def test_what_makes_a_step_stale(inputs, stale, current):
    assert inputs.differ_in(difference(stale))
    assert not inputs.differ_in(difference(current))


def test_only_a_step_that_read_the_history_minds_another_commit():
    later = difference({}, commit="later")
    steps = [Step("a", inputs=read(through_git=kind)) for kind in ("names", "contents", "history")]
    assert [first_stale(steps[:count], later) for count in (2, 3)] == [2, 2]
    assert first_stale(steps, difference({})) == 3


def test_packages_are_removed_only_for_a_step_that_patches_them():
    outputs = {"outputs": ("tree/dist",), "patched": ("tree/node_modules",)}
    patcher, new_patch = Step("a", inputs=read(opened="a.patch"), **outputs), {"b.patch": "1"}
    assert patcher.leftovers(difference(new_patch)) == ("tree/dist", "tree/node_modules")
    assert patcher.leftovers(difference({"src/a.js": "2"})) == ("tree/dist",)
    assert Step("a", **outputs).leftovers(difference(new_patch)) == ("tree/dist",)


FILES = st.dictionaries(st.sampled_from(["a", "d/a", "d/b", "d/e/a", "f/a"]), st.sampled_from("12"))


@settings(derandomize=True)
@given(FILES, FILES, st.sets(st.sampled_from(["a", "d/a", "d/e/a"])), st.sampled_from(["", "d"]))
def test_a_step_that_is_not_stale_would_read_the_same(old, new, wanted, folder):
    def seen(files):
        names = {each for path in files for each in (path, *folders_of(path))}
        listed = {name for name in names if name.rpartition("/")[0] == folder}
        return {path: files.get(path) for path in wanted & old.keys()}, listed

    inputs = Inputs(frozenset(wanted & old.keys()), frozenset([folder]))
    assert inputs.differ_in(contents(old).difference(contents(new))) or seen(old) == seen(new)
