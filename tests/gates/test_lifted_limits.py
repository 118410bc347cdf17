"""Which edits to a declaration let an installer take a later version."""

import json

import pytest

from gates.ecosystems.package_changes import limits_lifted


@pytest.mark.parametrize(
    ("old", "lifts", "keeps"),
    [
        ("a<2", ["a", "a<3", "a>=1", "b", None], ["a>=1.5,<2", "a==2.1", "A <2\r\nb"]),
        ("a==1.0", ["a>=1.0", "a==1.*", "a~=1.0"], ["a==1.1", "a==1.0; os_name=='posix'"]),
        ("a!=2.0", ["a"], ["a!=2.0,>1"]),
        ("a>=1", [], ["a", "a>=2", "a<5", None]),
    ],
)
def test_requirements(old, lifts, keeps):
    found = {new: limits_lifted("requirements.txt", old, new) for new in (*lifts, *keeps)}
    assert found == {new: {"a"} if new in lifts else set() for new in found}


@pytest.mark.parametrize(
    ("old", "new", "is_lifted"),
    [
        ("^1.2.0", "^2.0.0", True),
        ("1.2.0", "1.x", True),
        (">= 1 <2", ">=1", True),
        (">= 1 <2", ">=1.5 < 2", False),
        ("^1.2.0", "2.0.0", False),
        ("*", "^1.0.0", False),
    ],
)
def test_a_package_json(old, new, is_lifted):
    texts = (json.dumps({"dependencies": {"a": each}}) for each in (old, new))
    assert bool(limits_lifted("package.json", *texts)) == is_lifted
