"""Compiled extensions that a check got from the base, though its tree edits compiled code."""

import os
from dataclasses import replace

from gates.globs import matches
from gates.runs import CheckRun
from supervisor.checks.request import CheckTarget
from supervisor.trees.copy import Copy

_COMPILED_CODE = ("*.{c,cc,cpp,cxx,h,hh,hpp,pyx,pxd,pxi,rs,f,f90,zig,cu}",)
_BINARIES = ("*.{so,node}", "*.so.*")


def with_stale_binaries(run: CheckRun, copy: Copy, target: CheckTarget) -> CheckRun:
    """While `copy` is still as the check left it. If any was built anew, the build knows best."""
    binaries = [part for part in copy.layer.parts if matches(part, _BINARIES)]
    if not (binaries and any(matches(path, _COMPILED_CODE) for path in target.edited)):
        return run
    if run.failed_setup or not all(_is_as_it_was_copied(copy, part) for part in binaries):
        return run
    return replace(run, stale_binaries=tuple(part.removeprefix("tree/") for part in binaries))


def _is_as_it_was_copied(copy: Copy, part: str) -> bool:
    try:
        now, first = os.lstat(copy.folder / part), os.lstat(copy.layer.parts[part] / part)
    except OSError:
        return False
    return now.st_mtime_ns == first.st_mtime_ns
