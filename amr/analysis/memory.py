"""Refusing a request that would not fit in memory, before any of it is allocated."""

import os
from contextlib import suppress
from pathlib import Path

from amr.analysis.region import Region
from amr.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_memory(region: Region, arrays: int) -> None:
    """Room for this many float64 arrays over the region, and one more to work in."""
    needed, available = 8 * region.size * (arrays + 1), available_bytes()
    if needed > available:
        raise InputError(
            f"Level {region.level} has {' x '.join(map(str, region.shape))} cells here, which need "
            f"{readable_size(needed)} of memory; {readable_size(available)} is available. "
            "Choose a lower level or a smaller window."
        )


def available_bytes() -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError, IndexError):
        limits.append(1024 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def readable_size(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} PB"
