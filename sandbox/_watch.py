"""Notices a jail that outgrows its limits. Polled, since cgroups may be missing."""

import contextlib
import os
from pathlib import Path

import psutil
import trio

from sandbox._jail import MIB, Jail, Limit

_POLL_SECONDS = 0.2
# Enough left for the supervisor to commit the work and write its report.
_DISK_RESERVE = 64 * MIB


async def first_limit_met(jail: Jail, init_pid: int) -> Limit:
    disk = next((mount.source for mount in jail.mounts if mount.writable), None)
    free_at_start = _free(disk) if disk else 0
    # On a disk that is nearly full already, a jail may still use half of what is left.
    floor = min(_DISK_RESERVE, free_at_start // 2)
    while True:
        await trio.sleep(_POLL_SECONDS)
        free = _free(disk) if disk else 0
        if free < floor:
            return "disk"
        if limit := await trio.to_thread.run_sync(_measure, jail, init_pid, free_at_start - free):
            return limit


def _free(path: Path) -> int:
    usage = os.statvfs(path)
    return usage.f_bavail * usage.f_frsize


def _measure(jail: Jail, init_pid: int, disk_growth: int) -> Limit | None:
    try:
        init = psutil.Process(init_pid)
        processes = init.children(recursive=True)
    except psutil.Error:
        return None
    # The disk is shared, and what a jail writes it may delete again: it takes both to be sure.
    most = jail.limits.disk_bytes
    if disk_growth > most and sum(map(_written, (init, *processes))) > most:
        return "disk"
    tasks = 0
    resident: dict[psutil.Process, int] = {}
    for process in processes:
        with contextlib.suppress(psutil.Error):
            tasks += process.num_threads()
            resident[process] = process.memory_info().rss
        if tasks > jail.limits.tasks:
            return "processes"
    allowed = jail.limits.memory_bytes - _in_memory_files(init_pid)
    # RSS counts shared pages many times but is cheap, so PSS is read only to confirm it.
    if sum(resident.values()) > allowed and sum(map(_share, resident.items())) > allowed:
        return "memory"
    return None


def _written(process: psutil.Process) -> int:
    """By it, and by the children that it has waited for."""
    try:
        counters = process.io_counters()
    except psutil.Error:
        return 0
    return max(counters.write_bytes, counters.write_chars)


def _share(entry: tuple[psutil.Process, int]) -> int:
    process, resident = entry
    try:
        return process.memory_full_info().pss
    except psutil.AccessDenied:
        return resident
    except psutil.Error:
        return 0


def _in_memory_files(init_pid: int) -> int:
    used = 0
    for folder in ("tmp", "dev/shm"):
        with contextlib.suppress(OSError):
            usage = os.statvfs(f"/proc/{init_pid}/root/{folder}")
            used += (usage.f_blocks - usage.f_bfree) * usage.f_frsize
    return used
