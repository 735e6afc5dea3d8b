"""The cores that this process may use, within the limits of its container or its scheduler's job."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MEMBERSHIP, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of its ancestors, whose limits all apply. A container lacks some."""
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                top, group = GROUPS / controller if controllers else GROUPS, Path(name.lstrip("/"))
                yield from (top / folder for folder in (group, *group.parents))


def usable_cores() -> int:
    """The cores that this process may keep busy. Spinning workers are many times slower when they share one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in control_groups("cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # absent, or "max"
                quota, period = map(int, " ".join((group / name).read_text() for name in files).split())
                if quota > 0:
                    cores = min(cores, max(1, quota // period))
    return cores
