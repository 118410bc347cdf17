"""Uninstalls the Python packages that a tree no longer asks for, since pip leaves them.

This file's text runs in a jail, on the project's own Python, which may be an old one. Its input is
JSON: `sites` are folders of packages, `named` are the words in all that `setup` reads of the tree,
`dropped` are the words that it read only of the base, and `outdated` are packages that go whoever
needs them.
"""

from __future__ import annotations

import json
import re
import shutil
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

COME_WITH_A_VENV = {"pip", "setuptools", "wheel"}


def plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _requirements(package: metadata.Distribution) -> list[tuple[str, list[str], list[str]]]:
    """Each one's name, the extras that it asks for, and those of `package` that it is a part of."""
    found = []
    for line in package.requires or ():
        if match := re.match(r"([\w.-]+)\s*(?:\[(.*?)\])?", line):
            asked = re.findall(r"[\w.-]+", match[2] or "")
            part_of = re.findall(r"""extra\s*==\s*['"](.*?)['"]""", line)
            found.append((plain(match[1]), [*map(plain, asked)], [*map(plain, part_of)]))
    return found


def _reached_from(names: set[str], site: dict[str, metadata.Distribution]) -> set[str]:
    """With all that they require. An extra counts if its name is among `names`, or is asked for."""
    reached: set[tuple[str, str]] = set()
    pending = [(name, extra) for name in names.intersection(site) for extra in ("", "named")]
    while pending:
        name, extra = wanted = pending.pop()
        if wanted in reached or name not in site:
            continue
        reached.add(wanted)
        for required, asked, part_of in _requirements(site[name]):
            if (
                not part_of
                or extra in part_of
                or (extra == "named" and names.intersection(part_of))
            ):
                pending += [(required, each) for each in ("", *asked)]
    return {name for name, _ in reached}


def _uninstall(package: metadata.Distribution, site: Path) -> None:
    files = [site / file for file in package.files or ()]
    for file in files:
        file.unlink(missing_ok=True)
    # An empty folder could still be imported.
    folders = {up for file in files for up in file.parents if site in up.parents}
    for folder in sorted(folders, reverse=True):
        if folder.is_dir() and {each.name for each in folder.iterdir()} <= {"__pycache__"}:
            shutil.rmtree(folder)


def uninstall_dropped(
    site: Path, named: set[str], dropped: set[str], outdated: Iterable[str] = ()
) -> list[str]:
    """Those in `dropped` and what they brought, unless any other package has a use for it."""
    found = metadata.distributions(path=[str(site)])
    packages = {plain(each.metadata["Name"] or ""): each for each in found}
    in_doubt = _reached_from(dropped - COME_WITH_A_VENV, packages) - COME_WITH_A_VENV
    unwanted = sorted(in_doubt - _reached_from(named | (packages.keys() - in_doubt), packages))
    unwanted += sorted(set(outdated).intersection(packages).difference(unwanted))
    for name in unwanted:
        _uninstall(packages[name], site)
    return unwanted


if __name__ == "__main__":
    given = json.load(sys.stdin)
    for folder in given["sites"]:
        names = (set(given[key]) for key in ("named", "dropped", "outdated"))
        print(folder, *uninstall_dropped(Path(folder), *names))
